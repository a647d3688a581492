// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether an answer takes in local hits. It does with `all`, and when a filter names a local kind or cause
 * exactly. A glob never brings them in, so a script that knows only sent hits keeps its answers.
 */
#pragma once

#include "common/query/context.h"

bool scope_asks_for_local(const struct query *query);
/* How many patterns of the filter on the cause are the id of a local cause. */
size_t scope_count_local_causes(const struct query *query);
/* For an answer of sent hits: refuses a glob that only local kinds match, which would read as a clean zero.
 */
int scope_check_sent_kinds(const struct query *query);
