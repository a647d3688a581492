// SPDX-License-Identifier: GPL-2.0-or-later
/* The CPU masks that steer the kernel's own work: workqueues, IRQs and the watchdog. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "client/doctor/checks.h"
#include "client/doctor/history.h"

#define WORKQUEUE_MASK "/sys/devices/virtual/workqueue/cpumask"
#define DEFAULT_IRQ_MASK "/proc/irq/default_smp_affinity"
#define WATCHDOG_CPUS "/proc/sys/kernel/watchdog_cpumask"

void check_workqueues(const struct host_state *host, struct finding *finding)
{
	struct cpuset mask;

	if (!host_state_read_mask(host, finding, WORKQUEUE_MASK, &mask)) {
		found_unknown(finding, "There is no " WORKQUEUE_MASK ".");
	} else if (host_state_overlaps(host, &mask)) {
		found_problem(finding, "Unbound work items may run on %s.",
			      host_state_overlap_phrase(host, &mask).text);
		advise(finding, "Run `echo %s > " WORKQUEUE_MASK "`. That work then has fewer CPUs.",
		       host->housekeeping_mask);
		add_fix(finding, FIX_FILE, WORKQUEUE_MASK, host->housekeeping_mask);
		fix_also_by_boot(finding, "workqueue.unbound_cpus=%s", host->housekeeping_list);
		history_credit(host, finding, "kworker-wakeup", &mask, NULL);
	} else {
		found_ok(finding, "Unbound work items stay on %s.", cpus_phrase(&mask).text);
	}
}

struct aimed_irqs {
	struct examples movable, shared_queues;
	/* Of the movable ones, each after a blank. */
	char *numbers;
	size_t n_own_queues;
};

/* Newer kernels make a managed IRQ's affinity read-only. On older ones, only a write would tell. */
static bool is_managed(const struct host_state *host, const struct interrupt *irq, const char *affinity_path)
{
	return !(host_state_mode(host, affinity_path) & S_IWUSR) ||
	       fnmatch("nvme*q[1-9]*", irq->name, 0) == 0 || fnmatch("virtio*-req.*", irq->name, 0) == 0 ||
	       fnmatch("virtio*-request", irq->name, 0) == 0;
}

/* Each handler has a folder in its IRQ's, unless its name cannot be a file's. */
static void add_irq_fix(const struct host_state *host, struct finding *finding, const struct interrupt *irq,
			const char *affinity_path)
{
	AUTO(string) pattern = xasprintf("/proc/irq/%s/" GLOB_ANY_NAME "/", irq->label);
	AUTO(json) folders = host_state_glob(host, pattern);

	if (!json_length(folders)) {
		add_fix(finding, FIX_FILE, affinity_path, host->housekeeping_list);
	} else {
		AUTO(string) folder = xstrdup(json_object_get_string(json_object_array_get_idx(folders, 0)));

		folder[strlen(folder) - 1] = '\0';
		add_fix(finding, FIX_IRQ, basename(folder), host->housekeeping_list);
	}
	/* Each IRQ starts with that affinity. */
	fix_also_by_boot(finding, "irqaffinity=%s", host->housekeeping_list);
}

static void sort_irq(const struct host_state *host, struct finding *finding, const struct interrupt *irq,
		     struct aimed_irqs *aimed)
{
	AUTO(string) allowed_path = xasprintf("/proc/irq/%s/smp_affinity_list", irq->label);
	AUTO(string) effective_path = xasprintf("/proc/irq/%s/effective_affinity_list", irq->label);
	struct cpuset allowed, target;

	if (!host_state_read_list(host, finding, allowed_path, &allowed))
		return;
	if (!host_state_read_list(host, finding, effective_path, &target))
		target = allowed;
	/* An IRQ without a target is switched off, or is each CPU's own, as arm64's timer is. */
	if (cpuset_is_empty(&target))
		return;
	/* x86 carries out a move only at the next interrupt. Until then, the request counts. */
	cpuset_intersect(&target, &allowed);
	if (cpuset_is_empty(&target))
		target = allowed;
	if (!host_state_overlaps(host, &target))
		return;

	bool managed = is_managed(host, irq, allowed_path);

	if (managed && !host_state_reaches_housekeeping(host, &allowed)) {
		aimed->n_own_queues++;
		return;
	}
	examples_add(managed ? &aimed->shared_queues : &aimed->movable, "%s (%.60s) at %s", irq->label,
		     irq->name, host_state_overlap_phrase(host, &target).text);
	history_credit(host, finding, "device-irq managed-irq irq-thread irq-redirect", &host->cpus,
		       irq->label);
	if (managed)
		return;
	append(&aimed->numbers, " %lu", strtoul(irq->label, NULL, 10));
	add_irq_fix(host, finding, irq, allowed_path);
}

void check_irqs(const struct host_state *host, struct finding *finding)
{
	struct aimed_irqs aimed = { 0 };
	struct cpuset mask;

	if (!host_state_read_mask(host, finding, DEFAULT_IRQ_MASK, &mask)) {
		found_unknown(finding, "There is no " DEFAULT_IRQ_MASK ".");
	} else if (host_state_overlaps(host, &mask)) {
		found_problem(finding, "New IRQs may be aimed at %s.",
			      host_state_overlap_phrase(host, &mask).text);
		advise(finding, "Run `echo %s > " DEFAULT_IRQ_MASK "`, or boot with irqaffinity=%s.",
		       host->housekeeping_mask, host->housekeeping_list);
		add_fix(finding, FIX_FILE, DEFAULT_IRQ_MASK, host->housekeeping_mask);
		fix_also_by_boot(finding, "irqaffinity=%s", host->housekeeping_list);
	}
	if (!host->interrupts) {
		found_unknown(finding, "Cannot read /proc/interrupts: %s.", strerror(host->interrupts_errno));
		return;
	}
	for (size_t i = 0; i < host->interrupts->n_rows; i++)
		if (host->interrupts->rows[i].numbered)
			sort_irq(host, finding, &host->interrupts->rows[i], &aimed);
	if (aimed.movable.count) {
		found_problem(finding, "Device IRQs are aimed here: %s.",
			      examples_phrase(&aimed.movable).text);
		advise(finding,
		       "Run `for n in%s; do echo %s > /proc/irq/$n/smp_affinity_list; done`. If irqbalance "
		       "runs, set IRQBALANCE_BANNED_CPULIST too.",
		       aimed.numbers, host->housekeeping_list);
	}
	if (aimed.shared_queues.count) {
		AUTO(string) cpus = cpuset_format(&host->cpus);
		AUTO(string) isolcpus = xasprintf("managed_irq,%s", cpus);

		add_fix(finding, FIX_BOOT, "isolcpus", isolcpus);
		found_problem(finding, "Managed IRQs bring housekeeping CPUs' I/O here: %s.",
			      examples_phrase(&aimed.shared_queues).text);
		advise(finding, "Managed IRQs cannot be moved: boot with the flag managed_irq in isolcpus=.");
	}
	found_ok(finding, "No movable device IRQ is aimed at %s.", cpus_phrase(&host->cpus).text);
	if (aimed.n_own_queues)
		found_ok(finding, "Managed IRQs there (%zu) fire only for I/O from isolated CPUs.",
			 aimed.n_own_queues);
	free(aimed.numbers);
}

void check_watchdog(const struct host_state *host, struct finding *finding)
{
	struct cpuset cpus;
	long long enabled;

	if (!host_state_read_number(host, finding, "/proc/sys/kernel/watchdog", &enabled) || !enabled) {
		found_ok(finding, "The lockup watchdog is off.");
	} else if (!host_state_read_list(host, finding, WATCHDOG_CPUS, &cpus)) {
		found_unknown(finding, "There is no kernel.watchdog_cpumask.");
	} else if (host_state_overlaps(host, &cpus)) {
		found_problem(finding, "The lockup watchdog's timer runs on %s.",
			      host_state_overlap_phrase(host, &cpus).text);
		advise(finding,
		       "Run `sysctl kernel.watchdog_cpumask=%s`. Lockups elsewhere then go unreported.",
		       host->housekeeping_list);
		add_fix(finding, FIX_FILE, WATCHDOG_CPUS, host->housekeeping_list);
		fix_also_by_boot(finding, "sysctl.kernel.watchdog_cpumask=%s", host->housekeeping_list);
		history_credit(host, finding, "watchdog timer-watchdog", &cpus, NULL);
	} else {
		found_ok(finding, "The lockup watchdog runs only on %s.", cpus_phrase(&cpus).text);
	}
}
