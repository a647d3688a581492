// SPDX-License-Identifier: GPL-2.0-or-later
/* Which CPU a virtual CPU was on at some moment, going by the hits just before and just after. */
#pragma once

#include "common/query/context.h"

struct vcpu_places {
	/* Where one was hit last before the moment, or first after it. */
	struct cpuset cpus;
	/* Those of them whose nearest hits on both sides were on such a one, and did not send it away. */
	struct cpuset certain;
};

/* Of the virtual CPUs that pass the query's filters. It fails if none was hit. */
int vcpu_places_find(const struct query *query, uint64_t at_usec, struct vcpu_places *ret);
