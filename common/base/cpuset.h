// SPDX-License-Identifier: GPL-2.0-or-later
/* Sets of CPUs, and the lists that the kernel and people write them as. */
#pragma once

#include "common/base/util.h"

#define CPUS_MAX 8192U
/* As the CPU that a hit was sent from. */
#define CPU_UNKNOWN CPUS_MAX

struct cpuset {
	uint64_t words[CPUS_MAX / 64];
};

static inline bool cpuset_has(const struct cpuset *set, unsigned int cpu)
{
	return cpu < CPUS_MAX && (set->words[cpu / 64] >> cpu % 64 & 1);
}

static inline void cpuset_add(struct cpuset *set, unsigned int cpu)
{
	if (cpu < CPUS_MAX)
		set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

/* The first member that is `from` or above, or CPUS_MAX. */
unsigned int cpuset_next(const struct cpuset *set, unsigned int from);
#define CPUSET_FOREACH(cpu, set)                                                                             \
	for (unsigned int(cpu) = cpuset_next((set), 0); (cpu) < CPUS_MAX;                                    \
	     (cpu) = cpuset_next((set), (cpu) + 1))

/* One more than the highest member; 0 for an empty set. */
unsigned int cpuset_end(const struct cpuset *set);
unsigned int cpuset_count(const struct cpuset *set);
bool cpuset_is_empty(const struct cpuset *set);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);
bool cpuset_includes(const struct cpuset *whole, const struct cpuset *part);
void cpuset_join(struct cpuset *set, const struct cpuset *other);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_subtract(struct cpuset *set, const struct cpuset *other);

/* How the error starts for a CPU past the last. */
#define NO_SUCH_CPU "there is no CPU "

/* `n_cpus` is one more than the machine's last CPU: it gives `N` and `all` their meaning. */
int cpuset_parse(const char *text, unsigned int n_cpus, struct cpuset *ret, struct error *error);
/* As the kernel writes it: "0,2-3". */
char *cpuset_format(const struct cpuset *set);
/* The hexadecimal masks of /proc and sysfs: "1,0000000c" is CPUs 2, 3 and 32. */
bool cpuset_parse_mask(const char *text, struct cpuset *ret);
char *cpuset_format_mask(const struct cpuset *set);
/* For a sentence: "CPU 2", "CPUs 2-3" or "no CPU". */
char *cpuset_describe(const struct cpuset *set);
