// SPDX-License-Identifier: GPL-2.0-or-later
/* Which CPUs exist, which are online, and which are isolated and by what. */
#pragma once

#include "common/base/cpuset.h"

enum isolation_source {
	ISOLATED_BY_ISOLCPUS,
	ISOLATED_BY_NOHZ_FULL,
	ISOLATED_BY_CPUSET,
	ISOLATED_BY_KUBELET,
	ISOLATED_BY_CONFIG,
	N_ISOLATION_SOURCES,
};

/* The words of `isolated_by`: isolcpus, nohz_full, cpuset, kubelet, config. */
extern const char *const isolation_source_names[N_ISOLATION_SOURCES];

/* Plain data: two of them compare with memcmp(). */
struct topology {
	struct cpuset possible;
	struct cpuset online;
	struct cpuset isolated_by[N_ISOLATION_SOURCES];
	/* The union of isolated_by[]. */
	struct cpuset isolated;
	/* Those that a virtual CPU is pinned to. They are watched like isolated ones, but do not count as
	 * such. */
	struct cpuset vcpus;
	/* The CPUs that the program reports on. */
	struct cpuset watched;
	/* Those of them whose local hits are wanted. */
	struct cpuset noise;
};

/*
 * Reads all but ISOLATED_BY_CONFIG, `isolated`, `vcpus`, `watched` and `noise`. `root` goes before every
 * path: "" for this machine. Safe on any thread. `previous` may be NULL.
 *
 * Fails only if the CPUs themselves cannot be read. A source that is there but cannot be read or parsed
 * keeps its CPUs from `previous` and is described in `warning`, whose text is otherwise empty.
 */
int topology_read(const char *root, const struct topology *previous, struct topology *ret,
		  struct error *warning, struct error *error);
/* Fills in ISOLATED_BY_CONFIG, and so `isolated`. */
void topology_set_configured(struct topology *topology, const struct cpuset *isolated);
/*
 * Moves every thread of this process off the isolated CPUs, and off the watched ones where others are
 * left, staying within `allowed` if it can. Returns false if only isolated CPUs are left.
 */
bool topology_avoid_isolated(const struct topology *topology, const struct cpuset *allowed);
/* Whether the calling thread may run on one of them. Before Linux 6.2, any change to a cpuset, such as the
 * kubelet makes, undoes the affinity of its tasks. */
bool topology_may_run_on(const struct cpuset *cpus);
/* The calling thread's affinity. */
void topology_read_affinity(struct cpuset *ret);
