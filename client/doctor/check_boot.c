// SPDX-License-Identifier: GPL-2.0-or-later
/* Isolation that is mostly chosen at boot: whether its parts cover the same CPUs. */
#include <ctype.h>

#include "client/doctor/checks.h"
#include "common/machine/cmdline.h"

/* Whether the command line has a parameter, and its CPUs, without the flags that isolcpus= puts first. */
static bool read_parameter(const struct host_state *host, struct finding *finding, const char *parameter,
			   struct cpuset *ret)
{
	AUTO(string) text = host_state_read(host, finding, "/proc/cmdline");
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
			if (cpuset_parse(item, cpuset_end(&host->topology.possible), &cpus, &error) >= 0 ||
			    cpuset_parse(item, CPUS_MAX, &cpus, &error) >= 0)
				cpuset_join(ret, &cpus);
		}
	}
	cpuset_intersect(ret, &host->topology.possible);
	return given;
}

/* /proc/schedstat knows every way of leaving the scheduler's domains, but not every kernel has it. */
static struct cpuset unbalanced_cpus(const struct host_state *host, struct finding *finding)
{
	AUTO(string) text = host_state_read(host, finding, "/proc/schedstat");
	struct cpuset cpus = { 0 };

	host_state_read_list(host, finding, "/sys/devices/system/cpu/isolated", &cpus);
	cpuset_join(&cpus, &host->topology.isolated_by[ISOLATED_BY_CPUSET]);
	for (char *rest = text; rest;) {
		const char *number = after_prefix(strsep(&rest, "\n"), "cpu");

		if (number && isdigit((unsigned char)*number) && !(rest && after_prefix(rest, "domain")))
			cpuset_add(&cpus, (unsigned int)strtoul(number, NULL, 10));
	}
	return cpus;
}

/* A boot parameter replaces the last one, so it must name the CPUs that are isolated already too. */
static char *wanted_list(const struct host_state *host)
{
	struct cpuset wanted = host->cpus;

	cpuset_join(&wanted, &host->topology.isolated);
	cpuset_subtract(&wanted, &host->housekeeping);
	return cpuset_is_empty(&wanted) ? xstrdup("LIST") : cpuset_format(&wanted);
}

static void compare_flags(const struct host_state *host, struct finding *finding)
{
	const struct cpuset *tickless = &host->topology.isolated_by[ISOLATED_BY_NOHZ_FULL];
	struct cpuset unbalanced = unbalanced_cpus(host, finding);
	struct cpuset balanced = host_state_cpus_outside(host, &unbalanced);
	struct cpuset ticking = host_state_cpus_outside(host, tickless);
	struct cpuset isolcpus, nohz_full;

	read_parameter(host, finding, "isolcpus", &isolcpus);
	read_parameter(host, finding, "nohz_full", &nohz_full);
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

void check_isolation(const struct host_state *host, struct finding *finding)
{
	AUTO(string) list = wanted_list(host);

	if (!cpuset_is_empty(&host->cpus))
		compare_flags(host, finding);
	else if (cpuset_is_empty(&host->topology.isolated))
		found_problem(finding, "No CPU is isolated.");
	else
		found_unknown(finding, "None of the chosen CPUs is online and isolated.");
	if (finding->verdict == FINDING_PROBLEM)
		advise(finding,
		       "Boot with isolcpus=managed_irq,domain,%s nohz_full=%s. An isolated cpuset partition "
		       "can stand in for domain. Tasks there must then be pinned, and system calls cost "
		       "more.",
		       list, list);
	found_ok(finding, "nohz_full is in force on %s, and load balancing is off.",
		 cpus_phrase(&host->cpus).text);
}

/*
 * The kernel does not show the set. Once it offloads any CPU it starts a thread for every CPU, so the
 * threads prove only that offloading is in use.
 */
static struct cpuset offloaded_cpus(const struct host_state *host, struct finding *finding)
{
	const struct cpuset *tickless = &host->topology.isolated_by[ISOLATED_BY_NOHZ_FULL];
	const struct tasks *tasks = host->tasks;
	struct cpuset cpus;
	bool asked = read_parameter(host, finding, "rcu_nocbs", &cpus);

	/* Threads that nothing asked for come from CONFIG_RCU_NOCB_CPU_DEFAULT_ALL. */
	if (tasks->has_rcu_offload && !asked && cpuset_is_empty(tickless))
		return host->topology.possible;
	if (tasks->sees_kernel && !tasks->has_rcu_offload)
		cpus = (struct cpuset){ 0 };
	cpuset_join(&cpus, tickless);
	return cpus;
}

void check_rcu_callbacks(const struct host_state *host, struct finding *finding)
{
	struct cpuset offloaded = offloaded_cpus(host, finding);
	struct cpuset burdened = host_state_cpus_outside(host, &offloaded);
	AUTO(string) list = wanted_list(host);

	if (!cpuset_is_empty(&burdened)) {
		found_problem(finding, "RCU callbacks run on %s.", cpus_phrase(&burdened).text);
		advise(finding,
		       "Boot with rcu_nocbs=%s, on a kernel with CONFIG_RCU_NOCB_CPU. The housekeeping CPUs "
		       "then do that work.",
		       list);
	}
	found_ok(finding, "RCU callbacks are offloaded from %s.", cpus_phrase(&host->cpus).text);
}
