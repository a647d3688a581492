// SPDX-License-Identifier: GPL-2.0-or-later
/* What the source could not see must not read as a zero that can be trusted. Each span of the window is
 * judged by its own features. */
#pragma once

#include "common/query/context.h"

typedef void period_visitor(void *context, uint64_t from_usec, uint64_t to_usec);

/* Gives each period of the window in which the query's filters can miss hits. Periods may overlap. */
int missing_features_find(struct query *query, period_visitor *visit, void *context);
/* After coverage_add(): makes the answer incomplete if there is such a period. */
int missing_features_add_notes(struct query *query);
/* Whether the feature is known to have been on at some time in the window. */
int feature_was_on(struct query *query, enum feature feature, bool *ret);
