// SPDX-License-Identifier: GPL-2.0-or-later
/* What kind of line of a trace's text this is, and the columns that come before an event's own fields. */
#pragma once

#include "daemon/core/event.h"

enum line_kind {
	LINE_OTHER,
	LINE_EVENT,
	/* It stands for an event, and frames follow. */
	LINE_STACK,
	/* `body` starts with a symbol. One of a call chain belongs to the event above, with no LINE_STACK. */
	LINE_FRAME,
	LINE_CHAIN_FRAME,
	/* `count` events of `cpu`, or 0 if that is not known. */
	LINE_LOSS,
	/* These name `n_cpus`. The kernel's also has the `count` of events that its buffers overwrote. */
	LINE_KERNEL_HEADER,
	LINE_REPORT_HEADER,
};

/* For a task that perf could not tell. */
#define TID_UNKNOWN UINT32_MAX

/* It points into the text. */
struct line {
	enum line_kind kind;
	/* Empty where the line has none. */
	struct bytes instance, comm, name;
	/* The event's fields; or all of the line, less a mail's quoting. */
	const char *body;
	uint64_t time_ns, count;
	unsigned int cpu, n_cpus;
	uint32_t tid, pid;
	enum context context;
	bool has_flags, is_from_perf;
	/* The column was too narrow to tell whether the name goes on. */
	bool comm_may_be_cut;
};

void line_parse(const char *text, struct line *line);
