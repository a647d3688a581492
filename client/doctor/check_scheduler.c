// SPDX-License-Identifier: GPL-2.0-or-later
/* What else the scheduler may run on a CPU that one task should have to itself. */
#include "client/doctor/checks.h"

#define SCHED_DEBUG "/sys/kernel/debug/sched"

/* Wake-ups tend to stay on the last CPU, so a sleeper that is not pinned counts too. */
static bool is_stray(const struct host_state *host, const struct thread *thread)
{
	return (thread->runnable || !thread->of_kernel) && cpuset_has(&thread->allowed, thread->cpu) &&
	       host_state_reaches_housekeeping(host, &thread->allowed);
}

void check_tasks(const struct host_state *host, struct finding *finding)
{
	const struct tasks *tasks = host->tasks;
	struct examples rivals = { 0 }, strays = { 0 };
	struct cpuset crowded = { 0 };
	bool kernel_waits = false;

	CPUSET_FOREACH (cpu, &host->cpus)
		if (tasks_count_runnable(tasks, cpu) > 1)
			cpuset_add(&crowded, cpu);
	for (size_t i = 0; i < tasks->n_threads; i++) {
		const struct thread *thread = &tasks->threads[i];
		bool competes = thread->runnable && cpuset_has(&crowded, thread->cpu);

		kernel_waits |= competes && thread->of_kernel;
		if (competes || is_stray(host, thread))
			examples_add(competes ? &rivals : &strays, "%s (%u) on CPU %u", thread->name,
				     thread->tid, thread->cpu);
	}
	if (rivals.count)
		found_problem(finding, "Runnable tasks share a CPU: %s.", examples_phrase(&rivals).text);
	if (strays.count)
		found_problem(finding, "Tasks that are not pinned here have strayed in: %s.",
			      examples_phrase(&strays).text);
	if (rivals.count || strays.count)
		advise(finding,
		       "Pin one task to each CPU and move the rest with taskset -pc %s TID. CPUAffinity=%s "
		       "in "
		       "/etc/systemd/system.conf keeps services away.",
		       host->housekeeping_list, host->housekeeping_list);
	if (kernel_waits)
		advise(finding, "A per-CPU kernel thread cannot be moved: 'ipictl top --isolated' shows who "
				"woke it.");
	if (!tasks->sees_kernel)
		found_unknown(finding, "/proc hides other tasks; run as root, outside any container.");
	found_ok(finding, "No stray or competing task is on %s.", cpus_phrase(&host->cpus).text);
}

/* What does the fair server's job before Linux 6.12. */
static void check_throttling(const struct host_state *host, struct finding *finding)
{
	long long runtime, period;

	if (!host_state_read_number(host, finding, "/proc/sys/kernel/sched_rt_runtime_us", &runtime) ||
	    !host_state_read_number(host, finding, "/proc/sys/kernel/sched_rt_period_us", &period)) {
		found_unknown(finding, "This kernel shows neither a fair server nor RT throttling.");
	} else if (runtime >= 0 && runtime < period) {
		found_problem(finding,
			      "This kernel has no fair server, but RT throttling stops a busy real-time task "
			      "for %lld us in every %lld us.",
			      period - runtime, period);
		advise(finding,
		       "Run `sysctl kernel.sched_rt_runtime_us=-1`. A runaway real-time task can then "
		       "hang any CPU.");
	}
	found_ok(finding, "This kernel has no fair server, and RT throttling is off.");
}

void check_fair_server(const struct host_state *host, struct finding *finding)
{
	AUTO(string) numbers = NULL;
	struct cpuset served = { 0 };
	bool has_server = false;

	CPUSET_FOREACH (cpu, &host->cpus) {
		AUTO(string) path = xasprintf(SCHED_DEBUG "/fair_server/cpu%u/runtime", cpu);
		long long runtime;

		if (!host_state_read_number(host, finding, path, &runtime))
			continue;
		has_server = true;
		if (runtime) {
			cpuset_add(&served, cpu);
			append(&numbers, " %u", cpu);
		}
	}
	if (numbers) {
		found_problem(
			finding,
			"The fair server takes %s from a real-time task whenever an ordinary task waits.",
			cpus_phrase(&served).text);
		advise(finding,
		       "Run `for n in%s; do echo 0 > " SCHED_DEBUG
		       "/fair_server/cpu$n/runtime; done`. Kernel "
		       "work there can then starve, and hang whoever waits for it.",
		       numbers);
	} else if (has_server) {
		found_ok(finding, "The fair server is off on %s.", cpus_phrase(&host->cpus).text);
	} else if (finding->verdict == FINDING_OK && host_state_mode(host, SCHED_DEBUG)) {
		check_throttling(host, finding);
	} else {
		found_unknown(finding, "There is no " SCHED_DEBUG "; is debugfs mounted?");
	}
}
