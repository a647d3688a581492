// SPDX-License-Identifier: GPL-2.0-or-later
/* What kind of line of a trace's text this is, and the columns that come before an event's own fields. */
#pragma once

#include "daemon/core/event.h"

enum line_kind {
	LINE_OTHER,
	LINE_EVENT,
	/* It has an event's columns, and then no name: it is another tracer's, or was cut. `body` is the
	 * rest. */
	LINE_NAMELESS,
	/* It stands for an event, and frames follow. */
	LINE_STACK,
	/* `body` starts with a symbol. One of a call chain belongs to the event above, with no LINE_STACK. */
	LINE_FRAME,
	LINE_CHAIN_FRAME,
	/* `count` events of `cpu`, or 0 if that is not known. */
	LINE_LOSS,
	/* Events were overwritten before it, on some CPU. */
	LINE_OVERRUN,
	/* What people put in place of lines that they leave out. */
	LINE_ELLIPSIS,
	/* These name `n_cpus`. The kernel's also has the `count` of events that its buffers overwrote. */
	LINE_KERNEL_HEADER,
	LINE_REPORT_HEADER,
};

/* What comes before an event's name. A text is read in the last of these that it has. */
enum line_form {
	FORM_NONE,
	/* Nothing, or a log's own prefix. */
	FORM_BARE,
	/* The time of the kernel's log. */
	FORM_LOG,
	/* A comment of the function graph tracer: the CPU, without or with a time. */
	FORM_GRAPH,
	FORM_TIMED_GRAPH,
	/* The usual columns, with a clock that counts something else than seconds. */
	FORM_COUNTED,
	FORM_COLUMNS,
};

static inline bool form_has_times(enum line_form form)
{
	return form == FORM_LOG || form == FORM_TIMED_GRAPH || form == FORM_COLUMNS;
}

/* It points into the text. */
struct line {
	enum line_kind kind;
	enum line_form form;
	uint64_t number;
	/* Empty where the line has none. */
	struct bytes instance, comm, name;
	/* The event's fields; or all of the line, less a mail's quoting. */
	const char *body;
	/* With FORM_COUNTED, the first is the clock's reading. */
	uint64_t time_ns, count;
	unsigned int cpu, n_cpus;
	uint32_t tid, pid;
	enum context context;
	bool has_flags, is_from_perf;
	/* The column was too narrow to tell whether the name goes on. */
	bool comm_may_be_cut;
};

/* It may write a NUL after the fields. */
void line_parse(char *text, struct line *line);
/* The next event after these fields, in a line that has lost its newline. False if there is none. */
bool line_find_next(const char *fields, struct line *ret);
/* Without a mail's quoting. */
char *line_unquote(char *text);
/* Whether text that is no event's line has the columns that one starts with. */
bool line_has_columns(const char *text);

/* A text with no times has a microsecond for each line. */
static inline uint64_t line_time_ns(const struct line *line)
{
	return form_has_times(line->form) ? line->time_ns : line->number * 1000;
}
