// SPDX-License-Identifier: GPL-2.0-or-later
/* What is read from /proc, /sys and kubelet's state, by the daemon and by the doctor. */
#include <unistd.h>

#include "client/doctor/doctor.h"
#include "common/base/times.h"
#include "common/machine/interrupts.h"
#include "daemon/host/interrupt_counts.h"
#include "daemon/host/kallsyms.h"
#include "daemon/host/proc_tasks.h"
#include "tests/fuzz/harness.h"

static struct error error;

/* An input can write these and no others. */
static const char *const paths[] = {
	"proc/7/cgroup",
	"proc/7/comm",
	"proc/7/status",
	"proc/7/task/7/stat",
	"proc/7/task/7/status",
	"proc/cmdline",
	"proc/interrupts",
	"proc/irq/24/effective_affinity_list",
	"proc/irq/24/smp_affinity_list",
	"proc/irq/default_smp_affinity",
	"proc/schedstat",
	"proc/sys/kernel/sched_rt_period_us",
	"proc/sys/kernel/sched_rt_runtime_us",
	"proc/sys/kernel/numa_balancing",
	"proc/sys/kernel/watchdog",
	"proc/sys/kernel/watchdog_cpumask",
	"sys/class/net/eth0/queues/rx-0/rps_cpus",
	"sys/devices/system/cpu/isolated",
	"sys/devices/system/cpu/nohz_full",
	"sys/devices/system/cpu/online",
	"sys/devices/system/cpu/possible",
	"sys/devices/virtual/workqueue/cpumask",
	"sys/fs/cgroup/cgroup.subtree_control",
	"sys/fs/cgroup/rt/cpuset.cpus.effective",
	"sys/fs/cgroup/rt/cpuset.cpus.partition",
	"sys/kernel/mm/ksm/run",
	"sys/kernel/mm/transparent_hugepage/enabled",
	"var/lib/kubelet/cpu_manager_state",
};

/* A line "== PATH" starts each file. Those of the previous input go. */
static void write_files(const char *text)
{
	static bool exists[ARRAY_SIZE(paths)];

	FOREACH (path, paths) {
		AUTO(string) heading = xasprintf("== %s\n", *path);
		const char *start = strstr(text, heading);

		if (start) {
			start += strlen(heading);

			const char *end = strstr(start, "== ");

			scratch_write(*path, start, end ? (size_t)(end - start) : strlen(start));
		} else if (exists[path - paths]) {
			AUTO(string) full = scratch_path(*path);

			require(unlink(full) == 0);
		}
		exists[path - paths] = start;
	}
}

static bool read_topology(const char *text, struct topology *topology)
{
	struct error warning;

	write_files(text);
	if (!accepted(topology_read(scratch(), NULL, topology, &warning, &error), &error))
		return false;
	require_printable(warning.text);
	topology_set_configured(topology, &(struct cpuset){ 0 });

	struct cpuset impossible = topology->isolated;

	cpuset_subtract(&impossible, &topology->possible);
	require(cpuset_is_empty(&impossible) && !cpuset_is_empty(&topology->online));
	return true;
}

static void topology_files(char *text, UNUSED size_t size)
{
	struct topology topology;

	(void)read_topology(text, &topology);
}

static void doctor(char *text, UNUSED size_t size)
{
	struct topology topology;

	if (!read_topology(text, &topology))
		return;
	topology.watched = topology.isolated;

	AUTO(host_state) host = host_state_begin(scratch(), &topology);
	const char *later = strstr(text, "== later\n");

	if (later)
		write_files(later);
	host_state_end_watch(host, NSEC_PER_SEC);

	AUTO(json) answer = doctor_answer(host, NULL);

	require(json_length(json_get(answer, "rows")) > 0);
	require_printable_json(answer);
}

static void task_files(char *text, UNUSED size_t size)
{
	struct task_facts facts = { 0 };

	write_files(text);
	if (proc_describe_task(7, &facts))
		require(strlen(facts.comm) <= 15 && !strchr(facts.cgroup, '\n'));
}

static void interrupt_counts(char *text, UNUSED size_t size)
{
	AUTO(interrupt_counts) counts = interrupt_counts_new(66);

	interrupt_counts_update(counts, text);
	for (unsigned int cpu = 0; cpu < 66; cpu++)
		for (enum hit_class class = 0; class < N_CLASSES; class ++)
			require(interrupt_counts_of(counts, class, cpu) == 0 ||
				interrupt_counts_have(counts, cpu));
}

static void symbols(char *text, size_t size)
{
	AUTO(string) path = scratch_path("kallsyms");
	AUTO(kallsyms) table = NULL;

	scratch_write("kallsyms", text, size);
	if (!accepted(kallsyms_load(path, &table, &error), &error))
		return;
	require(!kallsyms_find(table, 0));
	for (const char *line; (line = strsep(&text, "\n"));) {
		const char *name = kallsyms_find(table, strtoull(line, NULL, 16) + 1);

		require(!name || (kallsyms_address_of(table, name) && !strpbrk(name, " \t\n")));
	}
}

const struct parser parsers[] = {
	{ "topology", topology_files },     { "doctor", doctor },    { "task", task_files },
	{ "interrupts", interrupt_counts }, { "kallsyms", symbols }, { 0 },
};
