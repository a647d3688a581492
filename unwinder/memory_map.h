// SPDX-License-Identifier: GPL-2.0-or-later
/* The code in a process's memory, from one reading of /proc/PID/maps to the next. */
#pragma once

#include "common/base/util.h"

struct mapping {
	uint64_t start, end, offset, inode;
	/* As the kernel shows it; empty for anonymous memory. */
	char *path;
	uint64_t serial;
	/* The end of the first reading that had it. */
	uint64_t since_ns;
	/* The reading before that had other code in its place. */
	bool follows_other;
};

struct memory_map {
	/* By address. */
	struct mapping *mappings;
	size_t count;
	/* As in struct user_copy. */
	uint64_t code_pages;
};

void memory_map_update(struct memory_map *map, const char *text, uint64_t now_ns);
void memory_map_clear(struct memory_map *map);
/*
 * The mapping that had the address at a time when there were so many pages of code. NULL if there is none, or
 * a reason to think that it came later.
 */
const struct mapping *memory_map_find(const struct memory_map *map, uint64_t address, uint64_t time_ns,
				      uint64_t code_pages);
