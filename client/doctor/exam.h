// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The machine under examination, and the only way that checks read it.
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

struct exam {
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
	uint64_t watched_ns;
};

/* Starts the watch. It examines the online CPUs of `topology->watched`. */
struct exam *exam_begin(const char *root, const struct topology *topology);
void exam_end_watch(struct exam *exam, uint64_t watched_ns);
void exam_free(struct exam *exam);
DEFINE_AUTO(exam, exam_free);

/*
 * These give NULL or false for a file that is not there. Any other failure also makes the finding
 * unknown, with the reason.
 */
char *exam_read(const struct exam *exam, struct finding *finding, const char *path);
bool exam_read_number(const struct exam *exam, struct finding *finding, const char *path, long long *ret);
bool exam_read_list(const struct exam *exam, struct finding *finding, const char *path, struct cpuset *ret);
bool exam_read_mask(const struct exam *exam, struct finding *finding, const char *path, struct cpuset *ret);
/* The file's mode; 0 if it cannot be had. */
mode_t exam_mode(const struct exam *exam, const char *path);
/* The matching paths, without the root. */
json_object *exam_glob(const struct exam *exam, const char *pattern);

/* The examined CPUs that are in `set`, or not in it. */
struct cpuset exam_cpus_in(const struct exam *exam, const struct cpuset *set);
struct cpuset exam_cpus_outside(const struct exam *exam, const struct cpuset *set);
bool exam_overlaps(const struct exam *exam, const struct cpuset *set);
/* Whether `set` has an online CPU that is neither isolated nor examined. */
bool exam_reaches_housekeeping(const struct exam *exam, const struct cpuset *set);
