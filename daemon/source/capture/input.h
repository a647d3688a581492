// SPDX-License-Identifier: GPL-2.0-or-later
/* From whatever was sent to a file that can seek, and holds a trace.dat or text. */
#pragma once

#include "common/base/util.h"

#define TRACE_DAT_MAGIC "\x17\x08\x44tracing"

struct input {
	/* For messages: the path, or "standard input". */
	const char *name;
	/* For a command: the path as a shell reads it, or FILE. To be freed. */
	char *word;
	/* The member that is read, of an archive with several; or NULL. To be freed. */
	char *member;
	int fd;
	uint64_t size;
	bool is_trace_dat;
	/* It is what this machine's perf made of a perf.data. */
	bool is_through_perf;
};

/* "-" is standard input. After a failure there is nothing to free. */
int input_open(const char *path, struct input *ret, struct error *error);
