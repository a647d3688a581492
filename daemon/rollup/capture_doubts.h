// SPDX-License-Identifier: GPL-2.0-or-later
/* What a capture cannot tell: which CPUs it has in full, and without a clock how long a hit took. */
#pragma once

#include "daemon/analysis/analysis.h"
#include "daemon/core/capture_traits.h"

/* At its end. `latest_ns` is 0 for a CPU with no event. */
void capture_doubts_record(json_object *facts, const struct analysis *analysis, struct capture_traits traits,
			   const struct cpuset *possible, const uint64_t *latest_ns);
/* Returns what is left of the news. */
unsigned int capture_doubts_mend_hit(struct hit *hit, unsigned int news, struct capture_traits traits,
				     uint64_t start_ns);
