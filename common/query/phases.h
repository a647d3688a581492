// SPDX-License-Identifier: GPL-2.0-or-later
/* A window, cut wherever the CPUs or the local features of the coverage change. */
#pragma once

#include "common/query/context.h"

struct phase {
	/* The phases fill the window: each lasts until the next starts, also over time that was not watched.
	 */
	uint64_t from_usec, to_usec;
	/* The CPUs that the query asks about and that were watched, and those whose local hits were recorded.
	 */
	struct cpuset watched, recorded;
	/* Whether all rows of /proc/interrupts were counted. */
	bool has_kernel_counts;
	/* The features for local hits that were off, by FEATURE_BIT(). */
	unsigned int features_off;
	bool has_faults;
	/* Why the first of them was off, such as "Cost=no"; or NULL. Interned. */
	const char *cause;
};

/* Page faults stand apart: they are no interruptions, and only one source has them. */
#define LOCAL_FEATURES (FEATURE_BIT(FEATURE_FAULTS) - FEATURE_BIT(FEATURE_TIMERS))

typedef int phase_visitor(void *context, const struct phase *phase);

/* Calls `visit` for each phase in time order, until one call fails. */
int phases_visit(const struct query *query, phase_visitor *visit, void *context);
