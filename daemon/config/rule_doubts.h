// SPDX-License-Identifier: GPL-2.0-or-later
/* A rule with a filter that can match nothing still loads, but its silence must not pass for quiet. */
#pragma once

#include "daemon/config/rule.h"

/* An array with a sentence for each such glob. `causes` may be NULL. */
json_object *rule_find_doubts(const struct rule *rule, const struct causes *causes);
