// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's view of the memory in layout.h: how large its rings are, and what it tells the programs to
 * record. */
#pragma once

#include "common/machine/topology.h"
#include "daemon/source/bpf/layout.h"

struct memory {
	/* NULL while it is not mapped. */
	struct shared *shared;
	size_t bytes;
	uint32_t map_id;
};

/* Each ring's size, which is a power of two, and the whole map's. */
struct memory_plan {
	unsigned int n_cpus;
	uint32_t ring_bytes[BPF_CPUS_MAX][N_RINGS];
	size_t bytes;
};

/* `buffer_bytes` is BufferSize=. */
void memory_plan(const struct topology *topology, uint64_t buffer_bytes, struct memory_plan *ret);
/* For zeroed memory of the plan's size. Nothing is watched yet. */
void memory_lay_out(struct shared *shared, const struct memory_plan *plan);

int memory_map(int fd, struct memory *ret, struct error *error);
void memory_unmap(struct memory *memory);
/* Whether this daemon can read what an earlier one laid out. */
bool memory_is_usable(const struct memory *memory, unsigned int n_cpus);

/* What the programs are to record. */
struct watch {
	struct cpuset watched, noise;
	bool costs, stacks;
};

void memory_set_watch(struct shared *shared, const struct watch *watch);
bool memory_has_watch(const struct shared *shared, const struct watch *watch);
/* The CPUs that have any of these WATCH_ flags. */
struct cpuset memory_cpus_with(const struct shared *shared, unsigned int flags);
