// SPDX-License-Identifier: GPL-2.0-or-later
/* Counters: the daemon's totals at one moment, and the answer that is made from them on another thread. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/json.h"
#include "common/model/series.h"

struct cpu_losses {
	uint64_t lost_events, untraced_ipis;
};

/* What the daemon has missed since it started. */
struct shortfall {
	uint64_t unwatched_usec, first_unwatched_usec;
	struct cpuset ever_watched, always_watched, ever_isolated;
	struct cpu_losses on_cpu[CPUS_MAX];
};

struct counts {
	uint64_t since_usec, until_usec, elapsed_usec;
	struct series *series;
	size_t n_series;
	struct cpuset possible;
	struct shortfall shortfall;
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
/* The same series, from what a file holds. */
int query_counters(struct query *query);
