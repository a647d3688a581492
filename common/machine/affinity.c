// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a program's own threads off the CPUs that it watches over. */
#include <dirent.h>
#include <sched.h>

#include "common/machine/topology.h"

#define MASK_BYTES CPU_ALLOC_SIZE(CPUS_MAX)

void topology_read_affinity(struct cpuset *ret)
{
	cpu_set_t mask[CPUS_MAX / CPU_SETSIZE];
	bool known = sched_getaffinity(0, MASK_BYTES, mask) == 0;

	*ret = (struct cpuset){ 0 };
	for (unsigned int cpu = 0; cpu < CPUS_MAX; cpu++)
		if (!known || CPU_ISSET_S(cpu, MASK_BYTES, mask))
			cpuset_add(ret, cpu);
}

bool topology_may_run_on(const struct cpuset *cpus)
{
	struct cpuset affinity;

	topology_read_affinity(&affinity);
	cpuset_intersect(&affinity, cpus);
	return !cpuset_is_empty(&affinity);
}

/* The kernel refuses a set that is empty, or wholly outside the process's cgroup. */
static bool move_threads(const struct cpuset *cpus)
{
	cpu_set_t mask[CPUS_MAX / CPU_SETSIZE] = { 0 };

	CPUSET_FOREACH (cpu, cpus)
		CPU_SET_S(cpu, MASK_BYTES, mask);
	/* The caller goes first, so a thread that it starts later inherits the new set. */
	if (sched_setaffinity(0, MASK_BYTES, mask) < 0)
		return false;

	DIR *threads = opendir("/proc/self/task");

	if (!threads)
		return true;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		/* With a set that the kernel just took, this fails only for a thread that has ended. */
		if (tid > 0)
			(void)sched_setaffinity(tid, MASK_BYTES, mask);
	}
	closedir(threads);
	return true;
}

bool topology_avoid_isolated(const struct topology *topology, const struct cpuset *allowed)
{
	const struct cpuset *bounds[] = { allowed, &topology->online };

	FOREACH (bound, bounds) {
		struct cpuset housekeeping = topology->online;

		cpuset_intersect(&housekeeping, *bound);
		cpuset_subtract(&housekeeping, &topology->isolated);

		struct cpuset unwatched = housekeeping;

		struct cpuset without_vcpus = housekeeping;

		cpuset_subtract(&without_vcpus, &topology->vcpus);
		cpuset_subtract(&unwatched, &topology->watched);
		cpuset_subtract(&unwatched, &topology->vcpus);
		if (move_threads(&unwatched) || move_threads(&without_vcpus) || move_threads(&housekeeping))
			return true;
	}
	return false;
}
