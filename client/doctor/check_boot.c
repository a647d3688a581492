// SPDX-License-Identifier: GPL-2.0-or-later
/* Isolation that is mostly chosen at boot: whether its parts cover the same CPUs. */
#include <ctype.h>

#include "client/doctor/boot_line.h"
#include "client/doctor/checks.h"
#include "client/doctor/history.h"

#define NO_LIST "LIST"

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
	return cpuset_is_empty(&wanted) ? xstrdup(NO_LIST) : cpuset_format(&wanted);
}

/* Without a list there is nothing to put on a boot line. */
static void add_boot_fix(struct finding *finding, const char *parameter, const char *flags, const char *list)
{
	AUTO(string) value = xasprintf("%s%s", flags, list);

	if (!streq(list, NO_LIST))
		add_fix(finding, FIX_BOOT, parameter, value);
}

static void compare_flags(const struct host_state *host, struct finding *finding, const char *list)
{
	const struct cpuset *tickless = &host->topology.isolated_by[ISOLATED_BY_NOHZ_FULL];
	struct cpuset unbalanced = unbalanced_cpus(host, finding);
	struct cpuset balanced = host_state_cpus_outside(host, &unbalanced);
	struct cpuset ticking = host_state_cpus_outside(host, tickless);
	AUTO(json) line = boot_line_read(host, finding);
	struct cpuset isolcpus = boot_line_cpus(host, line, "isolcpus");
	struct cpuset nohz_full = boot_line_cpus(host, line, "nohz_full");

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
	if (finding->verdict == FINDING_PROBLEM)
		add_boot_fix(finding, "nohz_full", "", list);
	if (!cpuset_is_empty(&balanced)) {
		found_problem(finding, "The scheduler still balances tasks onto %s.",
			      cpus_phrase(&balanced).text);
		add_boot_fix(finding, "isolcpus", "managed_irq,domain,", list);
	}
	history_credit(host, finding, "tick-not-nohz", &ticking, NULL);
	history_credit(host, finding,
		       "load-balance softirq-sched vmstat-update bh-lru-invalidate memcg-stock-drain",
		       &balanced, NULL);
}

void check_isolation(const struct host_state *host, struct finding *finding)
{
	AUTO(string) list = wanted_list(host);

	if (!cpuset_is_empty(&host->cpus))
		compare_flags(host, finding, list);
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
	AUTO(json) line = boot_line_read(host, finding);
	struct cpuset cpus = boot_line_cpus(host, line, "rcu_nocbs");
	bool asked = json_object_object_get_ex(line, "rcu_nocbs", NULL);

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
		add_boot_fix(finding, "rcu_nocbs", "", list);
		history_credit(host, finding, "softirq-rcu", &burdened, NULL);
	}
	found_ok(finding, "RCU callbacks are offloaded from %s.", cpus_phrase(&host->cpus).text);
}
