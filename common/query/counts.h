// SPDX-License-Identifier: GPL-2.0-or-later
/* Counters: the daemon's totals at one moment, and the answer that is made from them on another thread. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/json.h"
#include "common/model/durations.h"
#include "common/model/series.h"

struct cpu_losses {
	uint64_t lost_events, untraced_ipis;
};

/* What the daemon has missed since it started. */
struct shortfall {
	uint64_t unwatched_usec, first_unwatched_usec;
	struct cpuset ever_watched, always_watched, ever_isolated;
	/* The CPUs whose local hits were recorded. */
	struct cpuset ever_noise, always_noise;
	struct cpu_losses on_cpu[CPUS_MAX];
};

/* What only a request for every kind gets of a CPU. */
struct cpu_totals {
	/* Of sent and local hits together. */
	struct durations durations;
	/* All rows of /proc/interrupts. */
	uint64_t kernel_interrupts;
	/* Those of them, but for IPIs, that no event explains; and those that came while none was looked for.
	 */
	uint64_t untraced_interrupts, unrecorded_interrupts;
	uint64_t lost_local_events;
};

struct counts {
	uint64_t since_usec, until_usec, elapsed_usec;
	struct series *series;
	size_t n_series;
	/* Of the hits that came from pods, of every kind. */
	struct series *workloads;
	size_t n_workloads;
	struct cpuset possible;
	/* As of now. */
	struct cpuset vcpus;
	struct cpu_totals *cpus;
	unsigned int n_cpus;
	struct shortfall shortfall;
	/* Whether all rows of /proc/interrupts were counted at any moment. */
	bool has_kernel_counts;
	bool paused;
	/* Whether hits were timed at any moment. */
	bool timed;
	/* As the fact `status`. */
	json_object *status;
};

void counts_free(struct counts *counts);
DEFINE_AUTO(counts, counts_free);

bool status_has_feature(json_object *status, const char *name);
/* As query_run() with "Counters", and no database. */
int counts_answer(const struct counts *counts, json_object *request, json_object **ret, struct error *error);

struct query;
/* Puts the rows and the meta into the answer, all but its window and coverage. */
int counts_list(struct query *query, const struct counts *counts);
