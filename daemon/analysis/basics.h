// SPDX-License-Identifier: GPL-2.0-or-later
/* What every part of the analysis may read. Each part keeps the rest of its state to itself. */
#pragma once

#include "common/base/cpuset.h"
#include "daemon/analysis/functions.h"
#include "daemon/analysis/stacks.h"
#include "daemon/analysis/tasks.h"

struct basics {
	struct host host;
	struct names *names;
	struct functions *functions;
	struct stacks *stacks;
	struct tasks *tasks;
	struct nesting *nesting;

	unsigned int n_cpus;
	/* `noise` is as in struct topology. */
	struct cpuset watched, isolated, noise;
	/* Those known to lack nohz_full. If there are any, as on every live machine, all others have it. */
	struct cpuset always_ticking;
};

static inline bool is_watched(const struct basics *basics, uint64_t cpu)
{
	return cpu < basics->n_cpus && cpuset_has(&basics->watched, (unsigned int)cpu);
}

static inline bool records_local_hits(const struct basics *basics, uint64_t cpu)
{
	return cpu < basics->n_cpus && cpuset_has(&basics->noise, (unsigned int)cpu);
}

static inline uint64_t elapsed(uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > from_ns ? to_ns - from_ns : 0;
}
