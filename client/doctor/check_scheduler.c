// SPDX-License-Identifier: GPL-2.0-or-later
/* What else the scheduler may run on a CPU that one task should have to itself. */
#include "client/doctor/checks.h"
#include "client/doctor/history.h"

#define SCHED_DEBUG "/sys/kernel/debug/sched"
#define RT_RUNTIME "/proc/sys/kernel/sched_rt_runtime_us"

/* Wake-ups tend to stay on the last CPU, so a sleeper that is not pinned counts too. */
static bool is_stray(const struct host_state *host, const struct thread *thread)
{
	return (thread->runnable || !thread->of_kernel) && cpuset_has(&thread->allowed, thread->cpu) &&
	       host_state_reaches_housekeeping(host, &thread->allowed);
}

/* A unit with a thread that is pinned here is the workload's. */
static bool has_pinned_thread(const struct host_state *host, const char *service)
{
	for (size_t i = 0; i < host->tasks->n_threads; i++) {
		const struct thread *thread = &host->tasks->threads[i];

		if (streq(thread->service, service) &&
		    !host_state_reaches_housekeeping(host, &thread->allowed))
			return true;
	}
	return false;
}

static void confine_strays(const struct host_state *host, struct finding *finding)
{
	struct cpuset others = host->topology.possible;

	cpuset_subtract(&others, &host->cpus);

	AUTO(string) list = cpuset_format(&others);

	for (size_t i = 0; i < host->tasks->n_threads; i++) {
		const struct thread *thread = &host->tasks->threads[i];

		if (!is_stray(host, thread))
			continue;
		if (*thread->service && !has_pinned_thread(host, thread->service)) {
			add_fix(finding, FIX_UNIT, thread->service, list);
			finding->is_risky = true;
		} else {
			add_fix(finding, FIX_BY_HAND, NULL, NULL);
		}
	}
	if (finding->is_risky)
		advise(finding,
		       "AllowedCPUs=%s confines a stray's service, which then cannot pin a thread here even "
		       "if it should.",
		       list);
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
	confine_strays(host, finding);
	if (rivals.count)
		add_fix(finding, FIX_BY_HAND, NULL, NULL);
	history_credit(host, finding, "stray-task tick-runnable tick-kick-task", &host->cpus, NULL);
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

	if (!host_state_read_number(host, finding, RT_RUNTIME, &runtime) ||
	    !host_state_read_number(host, finding, "/proc/sys/kernel/sched_rt_period_us", &period)) {
		found_unknown(finding, "This kernel shows neither a fair server nor RT throttling.");
	} else if (runtime >= 0 && runtime < period) {
		found_problem(finding,
			      "This kernel has no fair server, but RT throttling stops a busy real-time task "
			      "for %lld us in every %lld us.",
			      period - runtime, period);
		advise(finding,
		       "Run `sysctl kernel.sched_rt_runtime_us=-1`. A runaway real-time task can then "
		       "hang any CPU, and the kernel admits SCHED_DEADLINE tasks whether they fit or not.");
		finding->is_risky = true;
		add_fix(finding, FIX_FILE, RT_RUNTIME, "-1");
		fix_also_by_boot(finding, "sysctl.kernel.sched_rt_runtime_us=-1");
		history_credit(host, finding, "rt-throttle throttled", &host->cpus, NULL);
	}
	found_ok(finding, "This kernel has no fair server, and RT throttling is off.");
}

/* Returns whether the kernel has this server. `commands` gets what switches it off. */
static bool check_server(const struct host_state *host, struct finding *finding, const char *server,
			 const char *waiter, char **commands)
{
	AUTO(string) numbers = NULL;
	struct cpuset served = { 0 };
	bool exists = false;

	CPUSET_FOREACH (cpu, &host->cpus) {
		AUTO(string) path = xasprintf(SCHED_DEBUG "/%s_server/cpu%u/runtime", server, cpu);
		long long runtime;

		if (!host_state_read_number(host, finding, path, &runtime))
			continue;
		exists = true;
		if (runtime) {
			cpuset_add(&served, cpu);
			append(&numbers, " %u", cpu);
			add_fix(finding, FIX_FILE, path, "0");
		}
	}
	if (numbers) {
		found_problem(finding, "The %s server takes %s from a real-time task whenever %s waits.",
			      server, cpus_phrase(&served).text, waiter);
		append(commands, "%sfor n in%s; do echo 0 > " SCHED_DEBUG "/%s_server/cpu$n/runtime; done",
		       *commands ? "; " : "", numbers, server);
	}
	return exists;
}

void check_fair_server(const struct host_state *host, struct finding *finding)
{
	AUTO(string) commands = NULL;
	bool has_server = check_server(host, finding, "fair", "an ordinary task", &commands);

	check_server(host, finding, "ext", "a task of sched_ext", &commands);
	if (commands) {
		advise(finding,
		       "Run `%s`. Kernel work there then waits for as long as a real-time task runs, and so "
		       "does whoever needs it: even 'sysctl -a' hangs.",
		       commands);
		finding->is_risky = true;
		history_credit(host, finding, "deadline-timer", &host->cpus, NULL);
	} else if (has_server) {
		found_ok(finding, "The fair server is off on %s.", cpus_phrase(&host->cpus).text);
	} else if (finding->verdict == FINDING_OK && host_state_mode(host, SCHED_DEBUG)) {
		check_throttling(host, finding);
	} else {
		found_unknown(finding, "There is no " SCHED_DEBUG "; is debugfs mounted?");
	}
}
