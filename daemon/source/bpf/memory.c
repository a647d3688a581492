// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/memory.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

/* For the rings of one sort together, while each can have the least. */
#define SHARE_BYTES (32 * MIB)
#define RING_LEAST_BYTES (128 * KIB)
#define SENT_RING_MOST_BYTES MIB
#define LOCAL_RING_MOST_BYTES (512 * KIB)
/* For a CPU that is offline at the start, and the least that BufferSize= gives. */
#define TINY_RING_BYTES (32 * KIB)
/* The verifier takes no larger offset than 512 MiB. */
#define ALL_RINGS_MOST_BYTES (384 * MIB)

static uint32_t power_of_two_within(uint64_t bytes, uint64_t least, uint64_t most)
{
	return UINT32_C(1) << (63 - __builtin_clzll(MAX(least, MIN(bytes, most))));
}

static size_t rings_offset(unsigned int n_cpus)
{
	return sizeof(struct shared) + n_cpus * sizeof(struct cpu_area);
}

void memory_plan(const struct topology *topology, uint64_t buffer_bytes, struct memory_plan *ret)
{
	struct cpuset senders = topology->online, runners = topology->online;

	cpuset_subtract(&senders, &topology->isolated);
	cpuset_join(&runners, &topology->isolated);

	uint32_t sent = power_of_two_within(SHARE_BYTES / MAX(cpuset_count(&runners), 1), RING_LEAST_BYTES,
					    SENT_RING_MOST_BYTES);
	uint32_t local = power_of_two_within(SHARE_BYTES / MAX(cpuset_count(&topology->noise), 1),
					     RING_LEAST_BYTES, LOCAL_RING_MOST_BYTES);
	uint32_t chosen = power_of_two_within(
		buffer_bytes, TINY_RING_BYTES,
		(ALL_RINGS_MOST_BYTES - 2 * RING_LEAST_BYTES * cpuset_count(&topology->possible)) / 2 /
			MAX(cpuset_count(&senders), 1));

	ret->n_cpus = cpuset_end(&topology->possible);
	ret->bytes = rings_offset(ret->n_cpus);
	for (unsigned int cpu = 0; cpu < ret->n_cpus; cpu++) {
		uint32_t *bytes = ret->ring_bytes[cpu];
		bool may_run = cpuset_has(&runners, cpu);

		bytes[RING_SENT] = buffer_bytes && cpuset_has(&senders, cpu) ? chosen
				   : may_run                                 ? sent
									     : TINY_RING_BYTES;
		bytes[RING_LOCAL] = cpuset_has(&topology->noise, cpu) ? local
				    : may_run                         ? RING_LEAST_BYTES
								      : TINY_RING_BYTES;
		ret->bytes +=
			(size_t)bytes[RING_SENT] + bytes[RING_LOCAL] + (size_t)N_RINGS * RECORD_MAX_BYTES;
	}
}

void memory_lay_out(struct shared *shared, const struct memory_plan *plan)
{
	size_t offset = rings_offset(plan->n_cpus);

	shared->version = LAYOUT_VERSION;
	shared->n_cpus = plan->n_cpus;
	for (unsigned int cpu = 0; cpu < plan->n_cpus; cpu++) {
		shared->cpus[cpu].sent_before_timer = UINT64_MAX;
		for (size_t i = 0; i < N_RINGS; i++) {
			struct ring *ring = &shared->cpus[cpu].rings[i];

			*ring = (struct ring){ .bell = UINT64_MAX,
					       .offset = (uint32_t)offset,
					       .mask = plan->ring_bytes[cpu][i] - 1 };
			ring->limit = ring_room(ring);
			offset += plan->ring_bytes[cpu][i] + RECORD_MAX_BYTES;
		}
	}
}

int memory_map(int fd, struct memory *ret, struct error *error)
{
	struct bpf_map_info info = { 0 };
	uint32_t size = sizeof(info);
	void *start = bpf_obj_get_info_by_fd(fd, &info, &size) < 0
			      ? MAP_FAILED
			      : mmap(NULL, info.value_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return fail(error, -errno, "cannot map the rings: %m");
	*ret = (struct memory){ start, info.value_size, info.id };
	return 0;
}

void memory_unmap(struct memory *memory)
{
	if (memory->shared)
		(void)munmap(TAKE(memory->shared), memory->bytes);
}

bool memory_is_usable(const struct memory *memory, unsigned int n_cpus)
{
	const struct shared *shared = memory->shared;

	if (memory->bytes < rings_offset(n_cpus) || shared->version != LAYOUT_VERSION ||
	    shared->n_cpus != n_cpus)
		return false;
	for (unsigned int cpu = 0; cpu < n_cpus; cpu++)
		FOREACH (ring, shared->cpus[cpu].rings)
			if ((size_t)ring->offset + ring->mask + 1 + RECORD_MAX_BYTES > memory->bytes)
				return false;
	return true;
}

static uint8_t flags_of(const struct watch *watch, unsigned int cpu)
{
	if (!cpuset_has(&watch->watched, cpu))
		return 0;
	return (uint8_t)(WATCH_SENDS | (watch->costs ? WATCH_COST : 0) | (watch->stacks ? WATCH_STACKS : 0) |
			 (cpuset_has(&watch->noise, cpu) ? WATCH_NOISE : 0));
}

void memory_set_watch(struct shared *shared, const struct watch *watch)
{
	uint64_t mask[MASK_WORDS_MAX] = { 0 };
	uint8_t any = 0;

	for (unsigned int cpu = 0; cpu < shared->n_cpus; cpu++) {
		uint8_t flags = flags_of(watch, cpu);

		/* It was set in an interrupt whose end was not watched. */
		if (flags & ~shared->watch[cpu] & WATCH_NOISE)
			shared->cpus[cpu].timer_interrupt = 0;
		__atomic_store_n(&shared->watch[cpu], flags, __ATOMIC_RELEASE);
		mask[cpu / 64] |= (uint64_t)(flags != 0) << cpu % 64;
		any |= flags;
	}
	for (size_t word = 0; word < MASK_WORDS_MAX; word++)
		__atomic_store_n(&shared->watched[word], mask[word], __ATOMIC_RELEASE);
	__atomic_store_n(&shared->watch_of_any, any, __ATOMIC_RELEASE);
}

bool memory_has_watch(const struct shared *shared, const struct watch *watch)
{
	for (unsigned int cpu = 0; cpu < shared->n_cpus; cpu++)
		if (shared->watch[cpu] != flags_of(watch, cpu) ||
		    (shared->watched[cpu / 64] >> cpu % 64 & 1) != !!flags_of(watch, cpu))
			return false;
	return true;
}

struct cpuset memory_cpus_with(const struct shared *shared, unsigned int flags)
{
	struct cpuset cpus = { 0 };

	for (unsigned int cpu = 0; cpu < shared->n_cpus; cpu++)
		if (shared->watch[cpu] & flags)
			cpuset_add(&cpus, cpu);
	return cpus;
}
