// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Services of the kernel that are on by default. nohz_full spares a CPU most of their work, so there they are
 * a problem only if the daemon has recorded it.
 */
#include "client/doctor/checks.h"
#include "client/doctor/history.h"
#include "common/base/text.h"

#define RCU_NORMAL "/sys/kernel/rcu_normal"

/* Returns whether it found a problem. `hazard` takes the CPUs that are not in nohz_full. */
static bool find_exposure(const struct host_state *host, struct finding *finding, const char *cause,
			  const char *hazard)
{
	struct cpuset exposed =
		host_state_cpus_outside(host, &host->topology.isolated_by[ISOLATED_BY_NOHZ_FULL]);
	uint64_t hits = history_tally(host, cause, &host->cpus, NULL).hits;

	if (!cpuset_is_empty(&exposed))
		found_problem(finding, "%s %s.", hazard, cpus_phrase(&exposed).text);
	if (hits)
		found_problem(finding, "ipid recorded %" PRIu64 " hit%s of the cause %s.", hits, plural(hits),
			      cause);
	history_credit(host, finding, cause, &host->cpus, NULL);
	return finding->verdict == FINDING_PROBLEM;
}

void check_rcu_expedited(const struct host_state *host, struct finding *finding)
{
	long long normal, always;

	if (!host_state_read_number(host, finding, RCU_NORMAL, &normal) || normal) {
		found_ok(finding, "No RCU grace period is expedited.");
		return;
	}
	if (host_state_read_number(host, finding, "/sys/kernel/rcu_expedited", &always) && always)
		found_problem(finding, "rcu_expedited is set, so every RCU grace period can send IPIs.");
	if (find_exposure(host, finding, "rcu-expedited",
			  "Unmounts and network changes expedite RCU, which interrupts a busy task on")) {
		advise(finding, "Run `echo 1 > " RCU_NORMAL "`, or boot with rcupdate.rcu_normal=1. Unmounts "
				"and network changes then take tens of milliseconds longer.");
		add_fix(finding, FIX_FILE, RCU_NORMAL, "1");
		fix_also_by_boot(finding, "rcupdate.rcu_normal=1");
	}
	found_ok(finding,
		 "Expedited RCU interrupts %s only inside a system call. rcupdate.rcu_normal=1 would end "
		 "that too.",
		 cpus_phrase(&host->cpus).text);
}

void check_pressure(const struct host_state *host, struct finding *finding)
{
	if (!host_state_mode(host, "/proc/pressure")) {
		found_ok(finding, "The kernel keeps no pressure averages.");
		return;
	}
	if (find_exposure(host, finding, "pressure-averages",
			  "A work item updates pressure averages every 2 s while tasks wake and sleep on")) {
		finding->is_risky = host_state_mode(host, "/sys/fs/cgroup/system.slice/systemd-oomd.service");
		advise(finding, "Boot with psi=0. There are then no pressure figures%s.",
		       finding->is_risky ? ", and systemd-oomd, which runs here, stops guarding memory" : "");
		add_fix(finding, FIX_BOOT, "psi", "0");
	}
	found_ok(finding, "nohz_full keeps the work on pressure averages off %s.",
		 cpus_phrase(&host->cpus).text);
}
