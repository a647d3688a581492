// SPDX-License-Identifier: GPL-2.0-or-later
/* How far local hits can be trusted: where they were recorded, what was lost, and what only the kernel
 * counted. */
#pragma once

#include "common/query/context.h"

/* Its sets hold only CPUs that the query asks about, and that were watched. */
struct local_coverage {
	/* At some time in the window. A CPU can be in both. */
	struct cpuset recorded, unrecorded;
	/* Why the latest of them went unrecorded, or NULL if Noise= left only some CPUs out. */
	const char *unrecorded_cause;
	/* The features that were on, and off, at some time while CPUs were recorded; and why one was off. */
	unsigned int features_on, features_off;
	const char *off_cause;
	/* The features whose lack no count of the kernel would show, and the recorded CPUs that lacked one.
	 */
	unsigned int uncounted_features;
	struct cpuset unchecked;
	struct cpuset lossy, unexplained;
	uint64_t lost_events, unexplained_interrupts;
};

struct local_amounts {
	/* Local hits that an answer of sent ones lacks, and the kernel's count where none were recorded. */
	uint64_t left_out_hits, unrecorded_interrupts;
	/* Whether all rows of /proc/interrupts were counted throughout. */
	bool has_kernel_counts;
};

/* Of the kinds that the query admits, the features of those that are no row of /proc/interrupts. */
unsigned int local_uncounted_features(const struct query *query);
/* After `recorded` is set. */
void local_coverage_add_losses(struct local_coverage *coverage, unsigned int cpu, uint64_t lost_events,
			       uint64_t unexplained_interrupts);
int local_coverage_read(const struct query *query, struct local_coverage *ret);
/* The CPUs whose local hits may be more than were counted. */
struct cpuset local_coverage_lacking(const struct local_coverage *coverage);
/*
 * After coverage_add(): adds the keys about local hits. An answer that takes them in also gets notes, and can
 * become incomplete. Nothing else changes in one that does not.
 */
int local_coverage_add(struct query *query);
/* The same, for a coverage that is not read from a database. */
void local_coverage_describe(struct query *query, const struct local_coverage *coverage,
			     const struct local_amounts *amounts);
