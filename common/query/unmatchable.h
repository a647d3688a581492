// SPDX-License-Identifier: GPL-2.0-or-later
/* A filter that can match nothing, such as a misspelt cause, would read as a clean zero. */
#pragma once

#include "common/query/context.h"

/* Before coverage_add(): says so of the first such filter, in a remark and in the answer's `unmatchable`. */
int unmatchable_add_remark(struct query *query);
/* The same for the filters of the rules that the query is about, in remarks alone. */
void unmatchable_mention_rules(struct query *query);
