// SPDX-License-Identifier: GPL-2.0-or-later
/* Receive packet steering, which sends packets to other CPUs by IPI. */
#include "client/doctor/checks.h"
#include "client/doctor/history.h"
#include "client/doctor/net_namespaces.h"
#include "common/base/text.h"

#define NET_FOLDER "/sys/class/net/"
#define DEFAULT_MASK "/proc/sys/net/core/rps_default_mask"
#define FLOW_ENTRIES "/proc/sys/net/core/rps_sock_flow_entries"
#define STEERING_OFF "echo 0 | tee " NET_FOLDER "*/queues/rx-*/rps_cpus"

struct foreign_queues {
	const struct host_state *host;
	struct examples examples;
	unsigned int first_pid;
};

static void check_own_queues(const struct host_state *host, struct finding *finding)
{
	AUTO(json) paths = host_state_glob(host, NET_FOLDER GLOB_ANY_NAME "/queues/rx-*/rps_cpus");
	struct examples queues = { 0 };
	struct cpuset mask;

	JSON_FOREACH (item, paths) {
		const char *path = json_object_get_string(item);
		const char *queue = path + strlen(NET_FOLDER);

		if (!host_state_read_mask(host, finding, path, &mask) || !host_state_overlaps(host, &mask))
			continue;
		examples_add(&queues, "%.*s to %s", (int)(strlen(queue) - strlen("/rps_cpus")), queue,
			     host_state_overlap_phrase(host, &mask).text);
		add_fix(finding, FIX_FILE, path, host->housekeeping_mask);
	}
	if (queues.count) {
		found_problem(finding, "RPS steers received packets by IPI: %s.",
			      examples_phrase(&queues).text);
		advise(finding,
		       "Write %s to rps_cpus of those queues, under " NET_FOLDER
		       ". Their packets then have fewer CPUs.",
		       host->housekeeping_mask);
	}
	if (host_state_read_mask(host, finding, DEFAULT_MASK, &mask) && host_state_overlaps(host, &mask)) {
		found_problem(finding, "New network devices will steer packets to %s.",
			      host_state_overlap_phrase(host, &mask).text);
		advise(finding, "Run `sysctl net.core.rps_default_mask=%s`.", host->housekeeping_mask);
		add_fix(finding, FIX_FILE, DEFAULT_MASK, host->housekeeping_mask);
		fix_also_by_boot(finding, "sysctl.net.core.rps_default_mask=%s", host->housekeeping_mask);
	}
}

/* RFS follows the reading thread to any CPU, but only on queues that have a flow table. */
static bool has_flow_table(const struct host_state *host, struct finding *finding)
{
	AUTO(json) paths = host_state_glob(host, NET_FOLDER GLOB_ANY_NAME "/queues/rx-*/rps_flow_cnt");
	long long entries;

	JSON_FOREACH (path, paths)
		if (host_state_read_number(host, finding, json_object_get_string(path), &entries) && entries)
			return true;
	return false;
}

/* The table can also be on a queue of another namespace, and then only the hits show it. */
static void check_flows(const struct host_state *host, struct finding *finding, bool is_hit)
{
	long long entries;

	if (!host_state_read_number(host, finding, FLOW_ENTRIES, &entries) || !entries ||
	    !(has_flow_table(host, finding) || (is_hit && finding->verdict != FINDING_PROBLEM)))
		return;
	found_problem(finding, "RFS sends packets to any CPU that reads their socket.");
	advise(finding, "Run `sysctl net.core.rps_sock_flow_entries=0`. Readers lose cache locality.");
	add_fix(finding, FIX_FILE, FLOW_ENTRIES, "0");
}

static void add_foreign_queue(void *context, unsigned int pid, const char *queue, const struct cpuset *mask)
{
	struct foreign_queues *found = context;

	if (!host_state_overlaps(found->host, mask))
		return;
	found->first_pid = found->first_pid ?: pid;
	examples_add(&found->examples, "%s of process %u to %s", queue, pid,
		     host_state_overlap_phrase(found->host, mask).text);
}

/* The kernel takes the CPUs of isolcpus= and nohz_full= out of every queue's mask. */
static bool can_be_steered_to(const struct host_state *host, struct finding *finding)
{
	struct cpuset spared = { 0 };

	host_state_read_list(host, finding, "/sys/devices/system/cpu/isolated", &spared);
	cpuset_join(&spared, &host->topology.isolated_by[ISOLATED_BY_NOHZ_FULL]);
	return !cpuset_includes(&spared, &host->cpus);
}

/* Returns whether every queue that matters was seen. */
static bool check_foreign_queues(const struct host_state *host, struct finding *finding)
{
	struct foreign_queues found = { .host = host };
	bool all_seen = !can_be_steered_to(host, finding) ||
			net_namespaces_visit(host->root, add_foreign_queue, &found);

	if (found.examples.count) {
		found_problem(finding, "RPS steers packets in other network namespaces: %s.",
			      examples_phrase(&found.examples).text);
		advise(finding,
		       "Run `nsenter -t %u -n unshare -m sh -c 'mount -t sysfs sysfs /sys && " STEERING_OFF
		       "'`, and likewise for any other process named. That lasts as long as the namespace, "
		       "so mend what sets it up too.",
		       found.first_pid);
		add_fix(finding, FIX_BY_HAND, NULL, NULL);
	}
	return all_seen;
}

void check_rps(const struct host_state *host, struct finding *finding)
{
	struct tally_of_hits steered = history_tally(host, "rps-steering", &host->cpus, NULL);
	struct phrase cpus = cpus_phrase(&host->cpus);

	check_own_queues(host, finding);

	bool all_seen = check_foreign_queues(host, finding);

	check_flows(host, finding, steered.recurs);
	if (!all_seen && steered.hits && finding->verdict != FINDING_PROBLEM) {
		found_problem(finding,
			      "ipid recorded %" PRIu64
			      " hit%s from packet steering. No queue that doctor can see "
			      "steers here, but it cannot see into every network namespace.",
			      steered.hits, plural(steered.hits));
		advise(finding,
		       "Run `ip -all netns exec sh -c '" STEERING_OFF "'`, and do the same in those of "
		       "'lsns -t net'. Their packets then have fewer CPUs.");
	}
	if (!all_seen && !host->history)
		found_unknown(
			finding,
			"No queue that doctor can see steers packets to %s, but it cannot see into every "
			"network namespace.",
			cpus.text);
	if (all_seen)
		found_ok(finding, "No receive queue steers packets to %s.", cpus.text);
	else
		found_ok(finding,
			 "No queue that doctor can see steers packets to %s, and ipid recorded no such hit.",
			 cpus.text);
	history_credit(host, finding, "rps-steering", &host->cpus, NULL);
}
