// SPDX-License-Identifier: GPL-2.0-or-later
/* The work items that wait for their CPU now, as the fact that `why` reads. */
#pragma once

#include "common/base/json.h"
#include "daemon/analysis/analysis.h"
#include "daemon/rollup/stored_clock.h"

/* Those whose senders hang come first. */
#define WAITING_LISTED_MAX 256

/* An object with `time_usec`, `items` and the count of those `omitted`; NULL if none waits. */
json_object *waiting_work_describe(const struct analysis *analysis, const struct stored_clock *clock,
				   uint64_t now_ns);
