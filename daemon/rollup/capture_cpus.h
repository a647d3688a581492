// SPDX-License-Identifier: GPL-2.0-or-later
/* A capture does not say which CPUs were recorded, so that is judged from its events. */
#pragma once

#include "daemon/analysis/analysis.h"
#include "daemon/core/capture_traits.h"

/* At its end. `latest_ns` is 0 for a CPU with no event. */
void capture_cpus_record(json_object *facts, const struct analysis *analysis, struct capture_traits traits,
			 const struct cpuset *possible, const uint64_t *latest_ns);
