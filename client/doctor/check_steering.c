// SPDX-License-Identifier: GPL-2.0-or-later
/* The CPU masks that steer the kernel's own work: workqueues, IRQs, received packets, the watchdog. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "client/doctor/checks.h"

#define WORKQUEUE_MASK "/sys/devices/virtual/workqueue/cpumask"
#define DEFAULT_IRQ_MASK "/proc/irq/default_smp_affinity"
#define NET_FOLDER "/sys/class/net/"

static struct phrase overlap_phrase(const struct host_state *host, const struct cpuset *set)
{
	struct cpuset both = host_state_cpus_in(host, set);

	return cpus_phrase(&both);
}

void check_workqueues(const struct host_state *host, struct finding *finding)
{
	struct cpuset mask;

	if (!host_state_read_mask(host, finding, WORKQUEUE_MASK, &mask)) {
		found_unknown(finding, "There is no " WORKQUEUE_MASK ".");
	} else if (host_state_overlaps(host, &mask)) {
		found_problem(finding, "Unbound work items may run on %s.", overlap_phrase(host, &mask).text);
		advise(finding, "Run `echo %s > " WORKQUEUE_MASK "`. That work then has fewer CPUs.",
		       host->housekeeping_mask);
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
		     irq->name, overlap_phrase(host, &target).text);
	if (!managed)
		append(&aimed->numbers, " %lu", strtoul(irq->label, NULL, 10));
}

void check_irqs(const struct host_state *host, struct finding *finding)
{
	struct aimed_irqs aimed = { 0 };
	struct cpuset mask;

	if (!host_state_read_mask(host, finding, DEFAULT_IRQ_MASK, &mask)) {
		found_unknown(finding, "There is no " DEFAULT_IRQ_MASK ".");
	} else if (host_state_overlaps(host, &mask)) {
		found_problem(finding, "New IRQs may be aimed at %s.", overlap_phrase(host, &mask).text);
		advise(finding, "Run `echo %s > " DEFAULT_IRQ_MASK "`, or boot with irqaffinity=%s.",
		       host->housekeeping_mask, host->housekeeping_list);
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

/* RFS follows the reading thread to any CPU, but only on queues that have a flow table. */
static bool steers_by_flow(const struct host_state *host, struct finding *finding)
{
	AUTO(json) paths = host_state_glob(host, NET_FOLDER "*/queues/rx-*/rps_flow_cnt");
	long long entries;

	if (!host_state_read_number(host, finding, "/proc/sys/net/core/rps_sock_flow_entries", &entries) ||
	    !entries)
		return false;
	JSON_FOREACH (path, paths)
		if (host_state_read_number(host, finding, json_object_get_string(path), &entries) && entries)
			return true;
	return false;
}

void check_rps(const struct host_state *host, struct finding *finding)
{
	AUTO(json) paths = host_state_glob(host, NET_FOLDER "*/queues/rx-*/rps_cpus");
	struct examples queues = { 0 };
	struct cpuset mask;

	JSON_FOREACH (item, paths) {
		const char *path = json_object_get_string(item);
		const char *queue = path + strlen(NET_FOLDER);

		if (host_state_read_mask(host, finding, path, &mask) && host_state_overlaps(host, &mask))
			examples_add(&queues, "%.*s to %s", (int)(strlen(queue) - strlen("/rps_cpus")), queue,
				     overlap_phrase(host, &mask).text);
	}
	if (queues.count) {
		found_problem(finding, "RPS steers received packets by IPI: %s.",
			      examples_phrase(&queues).text);
		advise(finding,
		       "Write %s to rps_cpus of those queues, under " NET_FOLDER
		       ". Their packets then have fewer CPUs.",
		       host->housekeeping_mask);
	}
	if (host_state_read_mask(host, finding, "/proc/sys/net/core/rps_default_mask", &mask) &&
	    host_state_overlaps(host, &mask)) {
		found_problem(finding, "New network devices will steer packets to %s.",
			      overlap_phrase(host, &mask).text);
		advise(finding, "Run `sysctl net.core.rps_default_mask=%s`.", host->housekeeping_mask);
	}
	if (steers_by_flow(host, finding)) {
		found_problem(finding, "RFS sends packets to any CPU that reads their socket.");
		advise(finding,
		       "Run `sysctl net.core.rps_sock_flow_entries=0`. Readers lose cache locality.");
	}
	found_ok(finding, "No receive queue steers packets to %s.", cpus_phrase(&host->cpus).text);
}

void check_watchdog(const struct host_state *host, struct finding *finding)
{
	struct cpuset cpus;
	long long enabled;

	if (!host_state_read_number(host, finding, "/proc/sys/kernel/watchdog", &enabled) || !enabled) {
		found_ok(finding, "The lockup watchdog is off.");
	} else if (!host_state_read_list(host, finding, "/proc/sys/kernel/watchdog_cpumask", &cpus)) {
		found_unknown(finding, "There is no kernel.watchdog_cpumask.");
	} else if (host_state_overlaps(host, &cpus)) {
		found_problem(finding, "The lockup watchdog's timer runs on %s.",
			      overlap_phrase(host, &cpus).text);
		advise(finding,
		       "Run `sysctl kernel.watchdog_cpumask=%s`. Lockups elsewhere then go unreported.",
		       host->housekeeping_list);
	} else {
		found_ok(finding, "The lockup watchdog runs only on %s.", cpus_phrase(&cpus).text);
	}
}
