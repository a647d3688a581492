// SPDX-License-Identifier: GPL-2.0-or-later
/* The processes that copies have lately come from, and whether each is still the one that was copied. */
#pragma once

#include "common/base/table.h"
#include "common/model/user_copy.h"
#include "unwinder/memory_map.h"

struct process {
	struct process_key {
		uint64_t pid;
		struct program_image image;
	} key;
	uint64_t serial;
	/* "/proc/PID". */
	char folder[32];
	struct memory_map map;
	/* When the latest reading of the map began. */
	uint64_t read_ns;
};

struct table *processes_new(void);
void processes_free(struct table *processes);
/* With a map that holds for the copy; else NULL. Valid until the next call. */
const struct process *processes_find(struct table *processes, const struct user_copy *copy);
