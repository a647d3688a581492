// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether single hits tell all of a window, so that it can be answered to the microsecond. */
#pragma once

#include "common/query/context.h"

/* 1 if the flight recorder or a stored neighbourhood has every hit that reaches into the period. */
int kept_is_whole(struct query *query, const struct cpu_period *period);

/* Of the hits that pass the query's filters, in the window that was asked for. */
struct kept {
	uint64_t missing;
	/* Then fewer may be missing: the counts are of a wider window, or of a range of lengths. */
	bool is_upper_bound;
	/* Those that `min_stolen_ns` left out as their length is unknown. */
	uint64_t untimed;
};

/* It takes the window as window_resolve() left it. */
int kept_count(struct query *query, struct kept *ret);
/* Makes the window the one that was asked for. If none is missing, scans of buckets then read single hits. */
void kept_narrow_window(struct query *query, const struct kept *kept);
/* For an answer of totals: narrows the window where that is exact, and always for a request that needs single
 * hits. */
int kept_choose_source(struct query *query);
/* As scan_count_local(), but exact where single hits allow. */
int kept_count_local(const struct query *query, uint64_t *ret);
