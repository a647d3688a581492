// SPDX-License-Identifier: GPL-2.0-or-later
/* How far an answer can be trusted: what was watched, what was lost and what no event explains. */
#pragma once

#include "common/query/context.h"

/* Puts the coverage of the query's window, and its remarks, into the answer. */
int coverage_add(struct query *query);

struct coverage {
	uint64_t observed_usec;
	/* Of the CPUs asked about: those watched in some span, and in every span. */
	struct cpuset sometimes, always;
	/* When the daemon was not tracing at all. */
	uint64_t absent_usec;
	uint64_t first_absence_usec;
	/* Watched more than once, as the clock was set back. */
	uint64_t repeated_usec;
	uint64_t lost_events, untraced_ipis;
	struct cpuset asked, unwatched, lossy, unexplained;
};

void coverage_add_losses(struct coverage *coverage, unsigned int cpu, uint64_t lost_events,
			 uint64_t untraced_ipis);
/* Puts it into the answer, and returns its notes. */
json_object *coverage_describe(const struct query *query, const struct coverage *coverage);

/* Of a part of the window, such as one interval of a timeline. */
struct part_coverage {
	/* Whether any CPU that the query asks about was watched at all. */
	bool any;
	/* As in an answer's coverage. */
	bool complete;
	uint64_t observed_usec;
	/* The CPUs asked about, and those of them for which `any` and `complete` hold. */
	struct cpuset asked_cpus, any_cpus, complete_cpus;
};

int coverage_of_part(const struct query *query, uint64_t since_usec, uint64_t until_usec,
		     struct part_coverage *ret);
/* The CPUs that one of a capture's facts lists. None if there is no such fact. */
struct cpuset coverage_cpus_of_capture(const struct query *query, const char *fact);
