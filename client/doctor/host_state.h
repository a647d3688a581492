// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The state of the host that doctor checks: its CPUs, tasks, interrupts and settings. Checks read the host
 * in no other way.
 *
 * Invariant: no read makes another CPU do anything. That rules out /proc/cpuinfo, cpufreq, hwmon and MSR
 * files, which can send IPIs; vm.stat_refresh, which queues work; and /proc/timer_list, which takes each
 * CPU's timer lock.
 */
#pragma once

#include "client/doctor/finding.h"
#include "client/doctor/interrupt_table.h"
#include "client/doctor/tasks.h"
#include "common/base/json.h"
#include "common/machine/topology.h"

/* For GLOB_BRACE. A device's name can start with a dot, and GLOB_PERIOD holds only for a path's last part. */
#define GLOB_ANY_NAME "{*,.[!.]*,..?*}"

struct host_state {
	/* Goes before every path: "" for this machine. */
	const char *root;
	struct topology topology;
	/* The online CPUs that should be quiet. */
	struct cpuset cpus;
	/* Where remedies send the noise. Never empty. */
	struct cpuset housekeeping;
	char *housekeeping_list, *housekeeping_mask;
	/* What arrived on `cpus` during the watch, or NULL and the errno that says why not. */
	struct interrupts *interrupts;
	int interrupts_errno;
	struct tasks *tasks;
	/* `since_usec` is 0 for a machine that is not this one. */
	uint64_t since_usec, watched_ns;
	/* As history.h describes it, or NULL. */
	json_object *history;
};

/* Starts the watch. It examines the online CPUs of `topology->watched`. */
struct host_state *host_state_begin(const char *root, const struct topology *topology);
void host_state_end_watch(struct host_state *host, uint64_t watched_ns);
void host_state_free(struct host_state *host);
DEFINE_AUTO(host_state, host_state_free);

/*
 * These give NULL or false for a file that is not there. Any other failure also makes the finding
 * unknown, with the reason.
 */
char *host_state_read(const struct host_state *host, struct finding *finding, const char *path);
bool host_state_read_number(const struct host_state *host, struct finding *finding, const char *path,
			    long long *ret);
bool host_state_read_list(const struct host_state *host, struct finding *finding, const char *path,
			  struct cpuset *ret);
bool host_state_read_mask(const struct host_state *host, struct finding *finding, const char *path,
			  struct cpuset *ret);
/* The file's mode; 0 if it cannot be had. */
mode_t host_state_mode(const struct host_state *host, const char *path);
/* The matching paths, without the root. */
json_object *host_state_glob(const struct host_state *host, const char *pattern);

/* The examined CPUs that are in `set`, or not in it. */
struct cpuset host_state_cpus_in(const struct host_state *host, const struct cpuset *set);
struct cpuset host_state_cpus_outside(const struct host_state *host, const struct cpuset *set);
bool host_state_overlaps(const struct host_state *host, const struct cpuset *set);
struct phrase host_state_overlap_phrase(const struct host_state *host, const struct cpuset *set);
/* Whether `set` has an online CPU that is neither isolated nor examined. */
bool host_state_reaches_housekeeping(const struct host_state *host, const struct cpuset *set);
