// SPDX-License-Identifier: GPL-2.0-or-later
/* What the source could not see must not read as a zero that can be trusted. Each span of the window is
 * judged by its own features. */
#pragma once

#include "common/query/scan.h"

typedef void period_visitor(void *context, uint64_t from_usec, uint64_t to_usec);

/* Gives each period of the window in which the query's filters can miss hits. Periods may overlap. */
int missing_features_find(struct query *query, period_visitor *visit, void *context);
/* After coverage_add(): makes the answer incomplete if there is such a period. */
int missing_features_add_notes(struct query *query);
/* Whether the feature is known to have been on at some time in the window. */
int feature_was_on(struct query *query, enum feature feature, bool *ret);

/* What the hits of an answer show, for spans that do not tell whether hits were timed. */
struct cost_evidence {
	bool some_timed;
	struct period untimed;
};

void cost_evidence_add(struct cost_evidence *evidence, const struct bucket *bucket);
/* For an answer that sums stolen time: says so if that was measured in only a part of the window. */
int missing_features_remark_on_cost(struct query *query, const struct cost_evidence *evidence);
