// SPDX-License-Identifier: GPL-2.0-or-later
/* A first reading of a trace's text, for what has to be known before its first event is handed over. */
#pragma once

#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/text/lines.h"
#include "daemon/source/capture/text/mask.h"
#include "daemon/source/capture/text/tasks.h"

struct survey {
	enum line_form form;
	unsigned int n_cpus;
	/* What a header says, or 0. The kernel's counts only those that are online. */
	unsigned int stated_cpus;
	bool is_from_report;
	uint64_t first_ns, last_ns;
	/* Of the masks that do not show their own. */
	enum notation notation;
	/*
	 * Events that the kernel's header counts and the text lacks: overwritten, or cut out by hand. It does
	 * not say where, so they go to the CPU with most lines.
	 */
	uint64_t missing;
	unsigned int busiest_cpu;
	/* The numbers of the first and the last line with an event. */
	uint64_t first_line, last_line;
	bool is_from_perf, has_renames, cuts_names, has_coarse_clock, masks_name_queue_handler;
};

/* It adds the events that have a line to those that the capture's dialect has present. */
int survey_take(struct capture *capture, struct text_file *file, struct text_lines *lines,
		const struct grammar *grammar, struct text_tasks *tasks, struct survey *ret,
		struct error *error);

/* Whether the line is in the form of its text, and on a CPU that there is. */
static inline bool survey_takes_line(const struct survey *survey, const struct line *line)
{
	return line->form == survey->form && (!survey->is_from_report || line->cpu < survey->stated_cpus);
}

/* What an event says of the CPU that it happens on is of no use without that. */
static inline bool survey_can_use(const struct survey *survey, const struct event_spec *spec)
{
	return survey->form >= FORM_GRAPH || event_spec_makes_hits(spec);
}
