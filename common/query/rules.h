// SPDX-License-Identifier: GPL-2.0-or-later
/* Rules: those in force, as the daemon last recorded them. */
#pragma once

#include "common/query/context.h"

int query_rules(struct query *query);
