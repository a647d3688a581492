// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/gaps.h"

struct cpu_gaps {
	bool has_previous;
	uint64_t previous_ns;
	/* The breaks that the hits have not yet passed, taken as one. None if the last is 0. */
	uint64_t first_break_ns, last_break_ns;
};

struct gaps {
	enum hit_class class;
	unsigned int n_cpus;
	struct cpu_gaps *cpus;
};

struct gaps *gaps_new(enum hit_class class, unsigned int n_cpus)
{
	struct gaps *gaps = NEW(struct gaps, 1);

	gaps->class = class;
	gaps->n_cpus = n_cpus;
	gaps->cpus = NEW(struct cpu_gaps, n_cpus);
	return gaps;
}

void gaps_free(struct gaps *gaps)
{
	if (gaps)
		free(gaps->cpus);
	free(gaps);
}

void gaps_break(struct gaps *gaps, const struct cpuset *cpus, uint64_t time_ns)
{
	for (unsigned int i = 0; i < gaps->n_cpus; i++) {
		struct cpu_gaps *cpu = &gaps->cpus[i];

		if (!cpuset_has(cpus, i))
			continue;
		cpu->first_break_ns = cpu->last_break_ns ? MIN(cpu->first_break_ns, time_ns) : time_ns;
		cpu->last_break_ns = MAX(cpu->last_break_ns, time_ns);
	}
}

bool gaps_measure(struct gaps *gaps, unsigned int cpu, uint64_t time_ns, uint64_t *ret_ns)
{
	if (cpu >= gaps->n_cpus)
		return false;

	struct cpu_gaps *state = &gaps->cpus[cpu];

	/* A hit that nested in this one was reported first, and the next gap starts there. */
	if (gaps->class == CLASS_LOCAL && time_ns < state->previous_ns)
		return false;

	bool is_broken = state->last_break_ns && time_ns >= state->first_break_ns;
	/* A capture's clocks can disagree between CPUs. */
	bool is_known = state->has_previous && !is_broken && time_ns >= state->previous_ns;

	if (is_known)
		*ret_ns = time_ns - state->previous_ns;
	if (time_ns >= state->last_break_ns)
		state->last_break_ns = 0;
	state->has_previous = true;
	state->previous_ns = time_ns;
	return is_known;
}
