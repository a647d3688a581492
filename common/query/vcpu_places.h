// SPDX-License-Identifier: GPL-2.0-or-later
/* Which CPU a virtual CPU was on at some moment, going by the hits on it just before and just after. */
#pragma once

#include "common/query/context.h"

struct vcpu_places {
	struct cpuset cpus;
	/* One of the virtual CPUs was on one CPU before, and on another after. */
	bool has_moved;
};

bool request_names_vcpus(const struct request *request);
/* Of those that pass the query's filters. It fails if none was ever hit. */
int vcpu_places_find(const struct query *query, uint64_t at_usec, struct vcpu_places *ret);
