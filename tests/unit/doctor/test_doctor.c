// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>
#include <unistd.h>

#include "client/doctor/doctor.h"
#include "client/doctor/emit.h"
#include "common/base/times.h"
#include "tests/unit/support/support.h"

#define CPU "sys/devices/system/cpu/"
#define WORKQUEUE "sys/devices/virtual/workqueue/cpumask"
#define THP "sys/kernel/mm/transparent_hugepage/"
#define FAIR "sys/kernel/debug/sched/fair_server/"
#define EXT "sys/kernel/debug/sched/ext_server/"
#define QUEUE "sys/class/net/eth0/queues/rx-0/"
#define KERNEL_THREAD 0x00200040U

#define HEADER "      CPU0 CPU1 CPU2 CPU3\n"
#define INTERRUPTS(eth, timer, calls)                                                                        \
	HEADER " 24: 9 9 " #eth " 0  PCI-MSI 1-edge      eth0-rx\n"                                          \
	       "LOC: 9 9 " #timer " 7   Local timer interrupts\n"                                            \
	       "CAL: 9 9 " #calls " 7   Function call interrupts\n"                                          \
	       "TLB: 9 9 " #calls " 7   TLB shootdowns\n"                                                    \
	       "ERR: 3\n"

static const struct file {
	const char *path, *text;
} tuned[] = {
	{ CPU "possible", "0-3\n" },
	{ CPU "online", "0-3\n" },
	{ CPU "isolated", "2-3\n" },
	{ CPU "nohz_full", "2-3\n" },
	{ "proc/cmdline", "ro isolcpus=managed_irq,domain,2-3 nohz_full=2,3 -- nohz_full=1\n" },
	{ "proc/interrupts", INTERRUPTS(0, 0, 0) },
	{ "proc/irq/default_smp_affinity", "3\n" },
	{ "proc/irq/24/smp_affinity_list", "0-3\n" },
	{ "proc/irq/24/effective_affinity_list", "1\n" },
	{ "proc/sys/kernel/watchdog", "1\n" },
	{ "proc/sys/kernel/watchdog_cpumask", "0-1\n" },
	{ "proc/sys/kernel/numa_balancing", "0\n" },
	{ "proc/sys/net/core/rps_default_mask", "0\n" },
	{ "proc/sys/net/core/rps_sock_flow_entries", "0\n" },
	{ QUEUE "rps_cpus", "00000000,00000003\n" },
	{ QUEUE "rps_flow_cnt", "256\n" },
	{ WORKQUEUE, "3\n" },
	{ THP "enabled", "always [madvise] never\n" },
	{ THP "hugepages-2048kB/enabled", "always [inherit] madvise never\n" },
	{ "sys/kernel/mm/ksm/run", "2\n" },
	{ FAIR "cpu2/runtime", "0\n" },
	{ FAIR "cpu3/runtime", "0\n" },
	{ EXT "cpu2/runtime", "0\n" },
};

static void put_task(unsigned int tid, const char *name, char state, unsigned int flags, unsigned int cpu,
		     const char *allowed)
{
	AUTO(string) stat_path = xasprintf("proc/%u/task/%u/stat", tid, tid);
	AUTO(string) status_path = xasprintf("proc/%u/task/%u/status", tid, tid);
	AUTO(string) stat = xasprintf("%u (%s) %c 1 1 1 0 -1 %u", tid, name, state, flags);
	AUTO(string) status = xasprintf("Name:\tx\nCpus_allowed_list:\t%s\nMems_allowed:\t1\n", allowed);

	for (int field = 10; field <= 52; field++)
		append(&stat, " %u", field == 39 ? cpu : 77);
	put_file(stat_path, stat);
	put_file(status_path, status);
}

static void plant_tuned_machine(void)
{
	FOREACH (file, tuned)
		put_file(file->path, file->text);
	put_task(2, "kthreadd", 'S', KERNEL_THREAD, 0, "0-1");
	put_task(30, "kworker/2:1", 'I', KERNEL_THREAD, 2, "2");
	put_task(100, "trader", 'R', 0, 2, "2");
}

/* NULL for `cpus` examines the isolated ones. */
static struct host_state *begin(const char *cpus)
{
	struct topology topology;
	struct error warning, error;

	assert_int_equal(topology_read(".", NULL, &topology, &warning, &error), 0);
	topology_set_configured(&topology, &(struct cpuset){ 0 });
	topology.watched = cpus ? cpus_of(cpus) : topology.isolated;
	return host_state_begin(".", &topology);
}

static json_object *finish(struct host_state *host)
{
	host_state_end_watch(host, NSEC_PER_SEC);

	json_object *answer = doctor_answer(host, NULL);

	host_state_free(host);
	return answer;
}

static json_object *after_interrupts(const char *text)
{
	struct host_state *host = begin(NULL);

	put_file("proc/interrupts", text);
	return finish(host);
}

/* `expected` names every check that is not ok, with ? after one that cannot tell. */
static void assert_verdicts(json_object *answer, const char *expected)
{
	AUTO(string) found = xstrdup("");

	JSON_FOREACH (row, json_get(answer, "rows")) {
		bool known = json_get(row, "ok");

		assert_non_null(json_text(row, "detail"));
		assert_int_equal(json_text(row, "remedy") != NULL, known && !json_flag(row, "ok"));
		if (!json_flag(row, "ok"))
			append(&found, "%s%s%s", *found ? " " : "", json_text(row, "check"),
			       known ? "" : "?");
	}
	assert_string_equal(found, expected);
}

static void assert_says(json_object *answer, const char *words)
{
	AUTO(string) all = xstrdup("");

	JSON_FOREACH (row, json_get(answer, "rows"))
		append(&all, "%s %s\n", json_text(row, "detail"), json_text(row, "remedy") ?: "");
	assert_contains(all, words);
}

static void assert_finds(const char *cpus, const char *verdicts, const char *words)
{
	AUTO(json) answer = finish(begin(cpus));

	assert_verdicts(answer, verdicts);
	assert_says(answer, words);
}

TEST(a_tuned_machine_passes)
{
	plant_tuned_machine();

	AUTO(json) answer = finish(begin(NULL));

	assert_verdicts(answer, "");
	assert_true(json_flag(json_get(answer, "coverage"), "complete"));
	assert_string_equal(json_text(json_get(answer, "coverage"), "cpus"), "2-3");
}

TEST(each_setting_trips_its_own_check_alone)
{
	static const struct {
		const char *path, *text, *verdicts, *words;
	} faults[] = {
		{ "proc/cmdline", "isolcpus=future,domain,2-N nohz-full=3", "isolation",
		  "nohz_full= names CPU 3" },
		{ CPU "isolated", "3\n", "isolation", "balances tasks onto CPU 2" },
		{ CPU "nohz_full", "(null)\n", "isolation rcu-callbacks", "ignored nohz_full= for CPUs 2-3" },
		{ WORKQUEUE, "7\n", "workqueues", "`echo 3 > /" WORKQUEUE "`" },
		{ WORKQUEUE, "many\n", "workqueues?", "'many'" },
		{ "proc/irq/default_smp_affinity", "f\n", "irqs", "irqaffinity=0-1" },
		{ "proc/irq/24/effective_affinity_list", "3\n", "irqs", "24 (eth0-rx) at CPU 3" },
		{ "proc/irq/24/effective_affinity_list", "\n", "", "No movable device IRQ" },
		{ "proc/irq/24/smp_affinity_list", "2\n", "irqs", "for n in 24; do echo 0-1 >" },
		{ QUEUE "rps_cpus", "00000000,0000000A\n", "rps", "eth0/queues/rx-0 to CPU 3" },
		{ "proc/sys/net/core/rps_default_mask", "f\n", "rps", "rps_default_mask=3" },
		{ "proc/sys/net/core/rps_sock_flow_entries", "4096\n", "rps", "RFS" },
		{ "proc/sys/kernel/watchdog_cpumask", "0-2\n", "watchdog", "runs on CPU 2" },
		{ "proc/sys/kernel/watchdog", "0\n", "", "watchdog is off" },
		{ FAIR "cpu3/runtime", "50000000\n", "fair-server", "for n in 3;" },
		{ "proc/sys/kernel/numa_balancing", "2\n", "numa-balancing", "numa_balancing=0" },
		{ "proc/sys/kernel/numa_balancing", "\n", "numa-balancing?", "Cannot make sense" },
		{ THP "enabled", "[always] madvise never\n", "thp", "madvise > /" THP "enabled" },
		{ THP "hugepages-2048kB/enabled", "[always] inherit\n", "thp", "2048kB/enabled" },
		{ "sys/kernel/mm/ksm/run", "1\n", "ksm", "KSM merges" },
		{ EXT "cpu2/runtime", "50000000\n", "fair-server", "ext_server/cpu$n" },
	};

	FOREACH (fault, faults) {
		plant_tuned_machine();
		put_file(fault->path, fault->text);
		assert_finds(NULL, fault->verdicts, fault->words);
	}
}

TEST(a_cpu_without_scheduler_domains_is_not_balanced)
{
	plant_tuned_machine();
	put_file(CPU "isolated", "\n");
	put_file("proc/schedstat", "version 15\ncpu1 0\ndomain0 6 0\ncpu2 0\ndomain0 6 0\ncpu3 0\n");
	assert_finds(NULL, "isolation", "balances tasks onto CPU 2.");
}

TEST(rcu_offloading_needs_both_the_request_and_the_threads)
{
	plant_tuned_machine();
	put_file(CPU "nohz_full", "\n");
	put_file("proc/cmdline", "isolcpus=2-3 rcu_nocbs=3");
	put_task(41, "rcuop/3", 'S', 0, 0, "0-1");
	assert_finds(NULL, "isolation rcu-callbacks", "RCU callbacks run on CPUs 2-3.");
	put_task(40, "rcuop/2", 'S', KERNEL_THREAD, 0, "0-1");
	assert_finds(NULL, "isolation rcu-callbacks", "RCU callbacks run on CPU 2.");
	put_file("proc/cmdline", "isolcpus=2-3 rcu_nocbs");
	assert_finds(NULL, "isolation rcu-callbacks", "RCU callbacks run on CPUs 2-3.");
	put_file("proc/cmdline", "isolcpus=2-3");
	assert_finds(NULL, "isolation", "offloaded from CPUs 2-3");

	put_file("proc/cmdline", "isolcpus=2-3 rcu_nocbs=all");
	assert_int_equal(rename("proc/2", "2") || rename("proc/30", "30") || rename("proc/40", "40"), 0);
	assert_finds(NULL, "isolation tasks?", "offloaded from CPUs 2-3");
}

TEST(a_managed_irq_counts_only_if_housekeeping_cpus_use_it)
{
	plant_tuned_machine();
	put_file("proc/irq/24/effective_affinity_list", "2\n");
	assert_int_equal(chmod("proc/irq/24/smp_affinity_list", 0444), 0);
	assert_finds(NULL, "irqs", "cannot be moved");

	assert_int_equal(chmod("proc/irq/24/smp_affinity_list", 0644), 0);
	put_file("proc/irq/24/smp_affinity_list", "2-3\n");
	put_file("proc/interrupts",
		 HEADER "24: 0 0 0 0  PCI-MSI 1-edge  nvme0q3\nLOC: 0 0 0 0  Local timer interrupts\n");
	assert_finds(NULL, "", "Managed IRQs there (1)");
}

TEST(rivals_and_strays_are_named_safely)
{
	plant_tuned_machine();
	put_task(101, "a) S \033[2J\n\xc3", 'R', 0, 2, "2");
	put_task(102, "cron", 'S', 0, 3, "0-3");
	put_task(103, "moved", 'S', 0, 3, "0-1");
	put_task(104, "zombie", 'Z', 0, 3, "0-3");
	assert_finds(NULL, "tasks", "a CPU: trader (100) on CPU 2; a) S \\x1b[2J\\x0a\\xc3 (101) on CPU 2.");
	assert_finds(NULL, "tasks", "strayed in: cron (102) on CPU 3.");
	for (unsigned int tid = 200; tid < 210; tid++)
		put_task(tid, "crowd", 'R', 0, 2, "2");
	assert_finds(NULL, "tasks", "; and 6 more.");
}

TEST(a_task_that_runs_for_a_moment_is_no_rival)
{
	plant_tuned_machine();
	put_task(30, "kworker/2:1", 'R', KERNEL_THREAD, 2, "2");
	assert_finds(NULL, "tasks", "kernel thread cannot be moved");

	struct host_state *host = begin(NULL);

	put_task(30, "kworker/2:1", 'I', KERNEL_THREAD, 2, "2");

	AUTO(json) answer = finish(host);

	assert_verdicts(answer, "");
}

TEST(an_older_kernel_is_judged_by_rt_throttling)
{
	plant_tuned_machine();
	assert_int_equal(rename(FAIR, "gone") || rename(EXT, "gone too"), 0);
	put_file("proc/sys/kernel/sched_rt_period_us", "1000000\n");
	put_file("proc/sys/kernel/sched_rt_runtime_us", "950000\n");
	assert_finds(NULL, "fair-server", "50000 us in every 1000000 us");
	put_file("proc/sys/kernel/sched_rt_runtime_us", "-1\n");
	assert_finds(NULL, "", "RT throttling is off");
	assert_int_equal(rmdir("sys/kernel/debug/sched"), 0);
	assert_finds(NULL, "fair-server?", "is debugfs mounted?");
}

TEST(a_cpu_without_ipis_can_still_be_noisy)
{
	plant_tuned_machine();

	AUTO(json) ticking = after_interrupts(INTERRUPTS(0, 250, 0));
	AUTO(json) device = after_interrupts(INTERRUPTS(5, 251, 0));
	AUTO(json) called = after_interrupts(INTERRUPTS(5, 251, 4294967295));
	AUTO(json) wrapped = after_interrupts(INTERRUPTS(5, 251, 2));

	assert_verdicts(ticking, "tick quiet");
	assert_says(ticking, "CPU 2 takes 250 timer interrupts a second");
	assert_verdicts(device, "quiet");
	assert_says(device,
		    "still not quiet: in 1 s, CPU 2 took 6 other interrupts, 5 from IRQ 24 (eth0-rx).");
	assert_verdicts(called, "quiet");
	assert_says(wrapped, "CPU 2 took 3 IPIs.");
}

TEST(arm64_rows_are_understood)
{
	plant_tuned_machine();
	put_file("proc/interrupts", HEADER " 11: 0 0 0 0  GICv3  27 Level     arch_timer\n"
					   "IPI1: 0 0 0 0       Function call interrupts\n");

	AUTO(json) answer = after_interrupts(HEADER " 10: 0 0 0 0  GICv3  25 Level     new\n"
						    " 11: 0 0 0 100  GICv3  27 Level     arch_timer\n"
						    "IPI1: 0 0 1 0       Function call interrupts\n");

	assert_verdicts(answer, "tick quiet");
	assert_says(answer, "CPU 3 takes 100 timer");
	assert_says(answer, "CPU 2 took 1 IPI.");
}

TEST(missing_counts_are_not_silence)
{
	plant_tuned_machine();

	AUTO(json) unplugged = after_interrupts("CPU0 CPU1 CPU3\nLOC: 9 9 7  Local timer interrupts\n");

	assert_verdicts(unplugged, "tick? quiet?");
	assert_false(json_flag(json_get(unplugged, "coverage"), "complete"));
	assert_int_equal(unlink("proc/interrupts"), 0);
	assert_finds(NULL, "irqs? tick? quiet?", "Cannot read /proc/interrupts: No such file");
}

TEST(chosen_cpus_replace_the_isolated_ones)
{
	plant_tuned_machine();
	put_file(FAIR "cpu1/runtime", "0\n");
	assert_finds("1", "isolation rcu-callbacks workqueues irqs rps watchdog", "nohz_full=1-3.");

	put_file(CPU "online", "0-2\n");

	AUTO(json) answer = finish(begin("2-3"));

	assert_verdicts(answer, "");
	assert_contains(json_serialize(json_get(answer, "coverage")), "not examined: CPU 3");
}

TEST(without_isolation_only_machine_wide_checks_run)
{
	put_file(CPU "possible", "0-3\n");
	put_file(CPU "online", "0-3\n");
	assert_finds(
		NULL,
		"isolation rcu-callbacks? workqueues? irqs? rps? watchdog? tasks? fair-server? tick? quiet? "
		"rcu-expedited? pressure?",
		"No CPU is isolated.");
}

TEST(default_services_are_a_problem_without_nohz_full)
{
	plant_tuned_machine();
	put_file("sys/kernel/rcu_normal", "0\n");
	put_file("proc/pressure/cpu", "");
	assert_finds(NULL, "", "only inside a system call");
	put_file(CPU "nohz_full", "3\n");
	assert_finds(NULL, "isolation rcu-callbacks rcu-expedited pressure", "a busy task on CPU 2.");
	put_file("sys/kernel/rcu_normal", "1\n");
	assert_finds(NULL, "isolation rcu-callbacks pressure", "Boot with psi=0.");
}

/* The history ends at 1,000 s. */
static json_object *with_history(const char *rows)
{
	AUTO(string) text = xasprintf("{ 'until_usec': 1000000000, 'rows': [ %s ] }", rows);
	struct host_state *host = begin(NULL);

	host->history = json_tokener_parse(text);
	return finish(host);
}

TEST(fixes_are_ranked_by_the_time_that_they_would_have_saved)
{
	plant_tuned_machine();
	put_file(WORKQUEUE, "f\n");
	put_file("proc/irq/24/effective_affinity_list", "3\n");
	put_file("proc/sys/kernel/watchdog_cpumask", "0-2\n");
	put_file("sys/kernel/mm/ksm/run", "1\n");

	AUTO(json) answer =
		with_history("{ 'cpu': 3, 'cause': 'device-irq', 'irq': 24, 'hits': 90, 'stolen_ns': 5 },"
			     "{ 'cpu': 3, 'cause': 'device-irq', 'irq': 25, 'hits': 7, 'stolen_ns': 99 },"
			     "{ 'cpu': 2, 'cause': 'ksm', 'hits': 1, 'stolen_ns': 4 },"
			     "{ 'cpu': 3, 'cause': 'ksm', 'hits': 2, 'stolen_ns': 4 },"
			     "{ 'cpu': 2, 'cause': 'timer-watchdog', 'hits': 500 },"
			     "{ 'cpu': 2, 'cause': 'numa-balancing', 'hits': 9, 'stolen_ns': 99 }");
	AUTO(json) problems = doctor_problems(answer);
	AUTO(string) ranking = NULL;

	JSON_FOREACH (row, problems)
		append(&ranking, "%s %s %s; ", json_text(row, "check"), json_text(row, "saved_hits"),
		       json_text(row, "saved_ns") ?: "-");
	assert_string_equal(ranking, "ksm 3 8; irqs 90 5; watchdog 500 -; workqueues 0 0; ");
}

TEST(only_what_keeps_coming_makes_a_quiet_second_a_problem)
{
	static const struct {
		unsigned int hits, first_s, last_s;
		const char *verdicts;
	} cases[] = {
		{ 3, 987, 997, "quiet" }, { 3, 200, 800, "quiet" }, { 1, 997, 997, "" },
		{ 50, 997, 997, "" },     { 50, 200, 800, "" },
	};

	plant_tuned_machine();
	FOREACH (known, cases) {
		AUTO(string) row = xasprintf("{ 'cpu': 2, 'cause': 'timer-mce', 'hits': %u, "
					     "'first_usec': %u000000, 'last_usec': %u000000 }",
					     known->hits, known->first_s, known->last_s);
		AUTO(json) answer = with_history(row);

		assert_verdicts(answer, known->verdicts);
	}
}

static char *run_emit(const char *format_name, bool with_risky, bool with_notes)
{
	AUTO(host_state) host = begin("2-3");

	host_state_end_watch(host, NSEC_PER_SEC);

	AUTO(json) fixes = json_new_object();
	AUTO(json) notes = json_new_array();
	AUTO(json) answer = doctor_answer(host, fixes);
	const struct emit_format *format;
	struct error error;
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	assert_int_equal(emit_format_find(format_name, &format, &error), 0);
	emit(format, &(struct emission){ host, answer, fixes, with_risky, out, notes });
	if (with_notes)
		(void)fputs(json_serialize(notes), out);
	assert_int_equal(fclose(out), 0);
	return text;
}

static char *emitted(const char *format_name, bool with_risky)
{
	return run_emit(format_name, with_risky, false);
}

static void assert_emits(const char *format, bool with_risky, const char *part)
{
	AUTO(string) text = emitted(format, with_risky);

	assert_contains(text, part);
	assert_null(strchr(text, '\033'));
}

TEST(the_boot_line_merges_what_is_there_with_every_fix)
{
	static const char *const cases[][2] = {
		{ "ro", "nohz_full=2-3 isolcpus=managed_irq,domain,2-3 rcu_nocbs=2-3" },
		{ "isolcpus=3 root=x rcu-nocbs=0",
		  "isolcpus=domain,managed_irq,2-3 rcu_nocbs=0,2-3 nohz_full=2-3" },
		{ "isolcpus=nohz,future,3 psi=1 nohz_full=0-3 numa_balancing=$(x)",
		  "isolcpus=nohz,future,managed_irq,domain,2-3 psi=1 nohz_full=2-3 rcu_nocbs=2-3" },
	};

	plant_tuned_machine();
	put_file(CPU "isolated", "3\n");
	put_file(CPU "nohz_full", "\n");
	put_file("proc/irq/default_smp_affinity", "f\n");
	put_file("proc/irq/24/effective_affinity_list", "3\n");
	FOREACH (known, cases) {
		put_file("proc/cmdline", (*known)[0]);

		AUTO(string) line = emitted("cmdline", false);
		AUTO(string) expected = xasprintf("%s irqaffinity=0-1\n", (*known)[1]);

		assert_string_equal(line, expected);
	}
}

TEST(a_boot_line_that_is_undone_later_is_no_fix)
{
	plant_tuned_machine();
	put_file("proc/cmdline", "isolcpus=2-3 nohz_full=2-3 transparent_hugepage=never");
	put_file(THP "enabled", "[always] madvise never\n");

	AUTO(string) text = run_emit("cmdline", false, true);

	assert_contains(text, " transparent_hugepage=never\n");
	assert_contains(text, "Left out thp: the boot line has the fix already");
}

TEST(a_risky_fix_is_written_only_if_asked_for)
{
	static const char *const steps[][2] = { { "sh", "\nput 0 /" FAIR "cpu3/runtime\n" },
						{ "systemd", "\"/" FAIR "cpu3/runtime\" 0\n" },
						{ "tuned", "\n[sysfs]\n/" FAIR "cpu3/runtime=0\n" } };

	plant_tuned_machine();
	put_file(FAIR "cpu3/runtime", "50000000\n");
	FOREACH (step, steps) {
		AUTO(string) text = emitted((*step)[0], false);

		assert_null(strstr(text, (*step)[1]));
		assert_contains(text, "# Left out: the fix is risky");
		assert_emits((*step)[0], true, (*step)[1]);
	}
}

TEST(names_stay_text_in_every_format)
{
	plant_tuned_machine();
	put_file("sys/class/net/a'$(b)%n=*\033\\/queues/rx-0/rps_cpus", "4\n");
	put_file("proc/irq/24/effective_affinity_list", "3\n");
	put_file("proc/irq/24/\"x\"\n`y`/handler", "");
	put_task(101, "cron", 'S', 0, 3, "0-3");
	put_file("proc/101/task/101/cgroup", "1:cpu:/\n0::/system.slice/-a\\x2d$b.service/child\n");

	assert_emits("sh", true,
		     "put 3 '/sys/class/net/a'\\''$(b)%n=*'\"$(printf '\\033')\"'\\/queues/rx-0/rps_cpus'\n");
	assert_emits("sh", true,
		     "put 0-1 /proc/irq/*/'\"x\"'\"$(printf '\\012')\"'`y`'/../smp_affinity_list\n");
	assert_emits("sh", true, " -- '-a\\x2d$b.service' AllowedCPUs=0-1 ");
	assert_emits("systemd", true, " \"/sys/class/net/a'$$(b)%%n=*\\x1b\\x5c/queues/rx-0/rps_cpus\" 3\n");
	assert_emits("systemd", true, " sh \"\\x22x\\x22\\x0a`y`\" 0-1\n");
	assert_emits("systemd", true, " -- \"-a\\x5cx2d$$b.service\" AllowedCPUs=0-1\n");
	assert_emits("tuned", true,
		     "\n/sys/class/net/a'[$](b)%n[!!-<>-~][*][!!-<>-~]\\/queues/rx-0/rps_cpus=3\n");
}

TEST(a_name_can_start_with_a_dot)
{
	plant_tuned_machine();
	put_file("sys/class/net/.a/queues/rx-0/rps_cpus", "4\n");
	put_file("sys/class/net/..b/queues/rx-0/rps_cpus", "4\n");
	put_file("proc/irq/24/effective_affinity_list", "3\n");
	put_file("proc/irq/24/.c/handler", "");

	assert_emits("sh", false, "put 3 /sys/class/net/.a/queues/rx-0/rps_cpus\n");
	assert_emits("sh", false, "put 3 /sys/class/net/..b/queues/rx-0/rps_cpus\n");
	assert_emits("sh", false, "put 0-1 /proc/irq/*/.c/../smp_affinity_list\n");
}

TEST(the_workloads_own_service_is_not_confined)
{
	plant_tuned_machine();
	put_task(101, "helper", 'S', 0, 3, "0-3");
	put_file("proc/100/task/100/cgroup", "0::/system.slice/trader.service\n");
	put_file("proc/101/task/101/cgroup", "0::/system.slice/trader.service\n");

	AUTO(string) text = emitted("sh", true);

	assert_null(strstr(text, "systemctl"));
	assert_contains(text, "by hand");
}

TEST(masks_are_read_and_written_as_the_kernel_does)
{
	struct cpuset wide = cpus_of("2-3,32,64"), read = { 0 };
	AUTO(string) text = cpuset_format_mask(&wide);
	AUTO(string) none = cpuset_format_mask(&read);

	assert_string_equal(text, "1,00000001,0000000c");
	assert_string_equal(none, "0");
	assert_true(cpuset_parse_mask(text, &read));
	assert_cpus(&read, "2-3,32,64");
	assert_false(cpuset_parse_mask("", &read) || cpuset_parse_mask("0-3", &read));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_tuned_machine_passes),
		scratch_test(each_setting_trips_its_own_check_alone),
		scratch_test(a_cpu_without_scheduler_domains_is_not_balanced),
		scratch_test(rcu_offloading_needs_both_the_request_and_the_threads),
		scratch_test(a_managed_irq_counts_only_if_housekeeping_cpus_use_it),
		scratch_test(rivals_and_strays_are_named_safely),
		scratch_test(a_task_that_runs_for_a_moment_is_no_rival),
		scratch_test(an_older_kernel_is_judged_by_rt_throttling),
		scratch_test(a_cpu_without_ipis_can_still_be_noisy),
		scratch_test(arm64_rows_are_understood),
		scratch_test(missing_counts_are_not_silence),
		scratch_test(chosen_cpus_replace_the_isolated_ones),
		scratch_test(without_isolation_only_machine_wide_checks_run),
		scratch_test(default_services_are_a_problem_without_nohz_full),
		scratch_test(fixes_are_ranked_by_the_time_that_they_would_have_saved),
		scratch_test(only_what_keeps_coming_makes_a_quiet_second_a_problem),
		scratch_test(the_boot_line_merges_what_is_there_with_every_fix),
		scratch_test(a_risky_fix_is_written_only_if_asked_for),
		scratch_test(names_stay_text_in_every_format),
		scratch_test(a_name_can_start_with_a_dot),
		scratch_test(a_boot_line_that_is_undone_later_is_no_fix),
		scratch_test(the_workloads_own_service_is_not_confined),
		cmocka_unit_test(masks_are_read_and_written_as_the_kernel_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
