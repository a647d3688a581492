// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether an answer takes in local hits. It does with `all`, and when a filter names a local kind or cause
 * exactly. A glob never brings them in, so a script that knows only sent hits keeps its answers.
 */
#pragma once

#include "common/query/context.h"

bool scope_asks_for_local(const struct query *query);

/* The patterns of the filter on the cause that are the id of a local cause. */
struct local_causes {
	size_t count;
	/* Those of the kinds that they are for, by FEATURE_BIT(). */
	unsigned int features;
};

struct local_causes scope_find_local_causes(const struct query *query);
/* For an answer of sent hits: refuses a glob that only local kinds match, which would read as a clean zero.
 */
int scope_check_sent_kinds(const struct query *query);
