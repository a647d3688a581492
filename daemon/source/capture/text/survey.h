// SPDX-License-Identifier: GPL-2.0-or-later
/* A first reading of a trace's text, for what has to be known before its first event is handed over. */
#pragma once

#include "common/base/text_file.h"
#include "daemon/source/capture/text/event.h"
#include "daemon/source/capture/text/mask.h"
#include "daemon/source/capture/text/tasks.h"

struct survey {
	unsigned int n_cpus;
	uint64_t first_ns, last_ns;
	/* Of the masks that do not show their own. */
	enum notation notation;
	/*
	 * Events that the kernel's header counts and the text lacks: overwritten, or cut out by hand. It does
	 * not say where, so they go to the CPU with most lines.
	 */
	uint64_t missing;
	unsigned int busiest_cpu;
	/* The number of the last line with an event. */
	uint64_t last_line;
	bool is_from_perf, has_renames, sends_have_offsets;
};

/* It adds the events that have a line to those that `dialect` has present. */
int survey_take(const char *path, struct text_file *file, uint64_t size, const struct grammar *grammar,
		struct text_tasks *tasks, struct dialect *dialect, struct survey *ret, struct error *error);

/* Whether a line ends in a symbol with its offset, or in that and a module. */
bool ends_with_offset(const char *fields);
