// SPDX-License-Identifier: GPL-2.0-or-later
/* Isolation that is mostly chosen at boot: whether its parts cover the same CPUs. */
#include <ctype.h>

#include "client/doctor/checks.h"
#include "common/machine/cmdline.h"

/* Whether the command line has a parameter, and its CPUs, without the flags that isolcpus= puts first. */
static bool read_parameter(const struct exam *exam, struct finding *finding, const char *parameter,
			   struct cpuset *ret)
{
	AUTO(string) text = exam_read(exam, finding, "/proc/cmdline");
	bool given = false;

	*ret = (struct cpuset){ 0 };
	for (char *cursor = text, *name, *value; text && cmdline_next(&cursor, &name, &value);) {
		/* The kernel takes - for _ in a name. */
		for (char *dash; (dash = strchr(name, '-'));)
			*dash = '_';
		given |= streq(name, parameter);
		while (value && streq(name, parameter)) {
			const char *item = strsep(&value, ",");
			struct cpuset cpus;
			struct error error;

			/* A list may have been written for a larger machine. */
			if (cpuset_parse(item, cpuset_end(&exam->topology.possible), &cpus, &error) >= 0 ||
			    cpuset_parse(item, CPUS_MAX, &cpus, &error) >= 0)
				cpuset_join(ret, &cpus);
		}
	}
	cpuset_intersect(ret, &exam->topology.possible);
	return given;
}

/* /proc/schedstat knows every way of leaving the scheduler's domains, but not every kernel has it. */
static struct cpuset unbalanced_cpus(const struct exam *exam, struct finding *finding)
{
	AUTO(string) text = exam_read(exam, finding, "/proc/schedstat");
	struct cpuset cpus = { 0 };

	exam_read_list(exam, finding, "/sys/devices/system/cpu/isolated", &cpus);
	cpuset_join(&cpus, &exam->topology.isolated_by[ISOLATED_BY_CPUSET]);
	for (char *rest = text; rest;) {
		const char *number = after_prefix(strsep(&rest, "\n"), "cpu");

		if (number && isdigit((unsigned char)*number) && !(rest && after_prefix(rest, "domain")))
			cpuset_add(&cpus, (unsigned int)strtoul(number, NULL, 10));
	}
	return cpus;
}

/* A boot parameter replaces the last one, so it must name the CPUs that are isolated already too. */
static char *wanted_list(const struct exam *exam)
{
	struct cpuset wanted = exam->cpus;

	cpuset_join(&wanted, &exam->topology.isolated);
	cpuset_subtract(&wanted, &exam->housekeeping);
	return cpuset_is_empty(&wanted) ? xstrdup("LIST") : cpuset_format(&wanted);
}

static void compare_flags(const struct exam *exam, struct finding *finding)
{
	const struct cpuset *tickless = &exam->topology.isolated_by[ISOLATED_BY_NOHZ_FULL];
	struct cpuset unbalanced = unbalanced_cpus(exam, finding);
	struct cpuset balanced = exam_cpus_outside(exam, &unbalanced);
	struct cpuset ticking = exam_cpus_outside(exam, tickless);
	struct cpuset isolcpus, nohz_full;

	read_parameter(exam, finding, "isolcpus", &isolcpus);
	read_parameter(exam, finding, "nohz_full", &nohz_full);
	if (!cpuset_is_empty(&isolcpus) && !cpuset_is_empty(&nohz_full) &&
	    !cpuset_equal(&isolcpus, &nohz_full))
		found_problem(finding, "isolcpus= names %s, but nohz_full= names %s.",
			      cpus_phrase(&isolcpus).text, cpus_phrase(&nohz_full).text);
	if (!cpuset_is_empty(&ticking))
		found_problem(finding,
			      "nohz_full is not in force on %s, so a busy task there keeps the tick.",
			      cpus_phrase(&ticking).text);
	cpuset_intersect(&nohz_full, &ticking);
	if (!cpuset_is_empty(&nohz_full))
		found_problem(
			finding,
			"The kernel ignored nohz_full= for %s: it needs CONFIG_NO_HZ_FULL, and keeps the "
			"boot CPU out.",
			cpus_phrase(&nohz_full).text);
	if (!cpuset_is_empty(&balanced))
		found_problem(finding, "The scheduler still balances tasks onto %s.",
			      cpus_phrase(&balanced).text);
}

void check_isolation(const struct exam *exam, struct finding *finding)
{
	AUTO(string) list = wanted_list(exam);

	if (!cpuset_is_empty(&exam->cpus))
		compare_flags(exam, finding);
	else if (cpuset_is_empty(&exam->topology.isolated))
		found_problem(finding, "No CPU is isolated.");
	else
		found_unknown(finding, "None of the chosen CPUs is online and isolated.");
	if (finding->verdict == VERDICT_PROBLEM)
		advise(finding,
		       "Boot with isolcpus=managed_irq,domain,%s nohz_full=%s. An isolated cpuset partition "
		       "can stand in for domain. Tasks there must then be pinned, and system calls cost "
		       "more.",
		       list, list);
	found_ok(finding, "nohz_full is in force on %s, and load balancing is off.",
		 cpus_phrase(&exam->cpus).text);
}

/*
 * The kernel does not show the set. Once it offloads any CPU it starts a thread for every CPU, so the
 * threads prove only that offloading is in use.
 */
static struct cpuset offloaded_cpus(const struct exam *exam, struct finding *finding)
{
	const struct cpuset *tickless = &exam->topology.isolated_by[ISOLATED_BY_NOHZ_FULL];
	const struct tasks *tasks = exam->tasks;
	struct cpuset cpus;
	bool asked = read_parameter(exam, finding, "rcu_nocbs", &cpus);

	/* Threads that nothing asked for come from CONFIG_RCU_NOCB_CPU_DEFAULT_ALL. */
	if (tasks->has_rcu_offload && !asked && cpuset_is_empty(tickless))
		return exam->topology.possible;
	if (tasks->sees_kernel && !tasks->has_rcu_offload)
		cpus = (struct cpuset){ 0 };
	cpuset_join(&cpus, tickless);
	return cpus;
}

void check_rcu_callbacks(const struct exam *exam, struct finding *finding)
{
	struct cpuset offloaded = offloaded_cpus(exam, finding);
	struct cpuset burdened = exam_cpus_outside(exam, &offloaded);
	AUTO(string) list = wanted_list(exam);

	if (!cpuset_is_empty(&burdened)) {
		found_problem(finding, "RCU callbacks run on %s.", cpus_phrase(&burdened).text);
		advise(finding,
		       "Boot with rcu_nocbs=%s, on a kernel with CONFIG_RCU_NOCB_CPU. The housekeeping CPUs "
		       "then do that work.",
		       list);
	}
	found_ok(finding, "RCU callbacks are offloaded from %s.", cpus_phrase(&exam->cpus).text);
}
