// SPDX-License-Identifier: GPL-2.0-or-later
/* Explain: all that had the CPU during each stall. */
#pragma once

#include "common/query/context.h"

/* It sets the window and the coverage itself. The stalls that the flight recorder has go into its `wanted`.
 */
int query_explain(struct query *query);
