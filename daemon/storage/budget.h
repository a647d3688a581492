// SPDX-License-Identifier: GPL-2.0-or-later
/* How MaxDatabaseSize= is shared out. docs/database.md explains each share. */
#pragma once

#include "daemon/rollup/seen_senders.h"

/* With their names and their places in pages, and on the high side. */
#define BYTES_PER_ROW 100
#define BYTES_PER_SINGLE 64
#define BYTES_PER_NAME(length) (32 + 2 * (length))

/* The log's index, and the pages that even a small commit touches in the tables of both classes. */
#define FIXED_BYTES (UINT64_C(320) * 1024)

/* Local hits have a quarter of the cap, and of each share that sent hits have. */
#define LOCAL_DIVISOR 4
/* A roll-up, and a query that comes before it, hold this many rows of a class in memory. */
#define UNROLLED_MAX 65536

/* What one class of hits has to itself. */
struct class_budget {
	/* Under pressure, the current buckets keep their senders only while they take less. */
	uint64_t present_bytes;
	/* For new senders, and as much again for new stacks: the most at once, and what an hour adds. */
	uint64_t burst_bytes, hourly_bytes;
	/* In rows. */
	uint64_t losses, seen, rows_per_commit, unrolled;
	/* For sent hits together, and for each local kind. */
	uint64_t last_singles, singles_per_commit;
};

struct budget {
	/* Records past the first are pruned down to the second. The rest is for the log and one commit. */
	uint64_t high_bytes, low_bytes;
	/* Under pressure, local records are cut while they take more, and sent ones only then. */
	uint64_t local_bytes;
	/* The log is checkpointed at the first size. Past the second, nothing is written. */
	uint64_t checkpoint_bytes, log_bytes;
	uint64_t coverage_bytes;
	/* In rows. */
	uint64_t alerts, alerts_per_commit, rows_per_step, names_per_step;
	uint64_t whole_periods, neighbours_per_commit, clocks;
	struct class_budget of[N_CLASSES];
};

static inline struct class_budget class_budget_of(uint64_t cap, uint64_t records_bytes, uint64_t n_groups)
{
	return (struct class_budget){
		.present_bytes = records_bytes / 4,
		.burst_bytes = cap / 32,
		.hourly_bytes = cap / 256,
		.losses = cap / 2048,
		.seen = MIN(cap / 512, SEEN_MAX),
		.rows_per_commit = cap / 8192,
		.unrolled = MIN(cap / 8192, UNROLLED_MAX),
		.last_singles = cap / 16384,
		.singles_per_commit = cap / 4096 / n_groups,
	};
}

/* A cap of 0 is none. */
static inline struct budget budget_of(uint64_t max_bytes)
{
	uint64_t cap = max_bytes ?: UINT64_C(1) << 60;

	return (struct budget){
		.high_bytes = (cap - FIXED_BYTES) / 100 * 70,
		.low_bytes = (cap - FIXED_BYTES) / 100 * 65,
		.local_bytes = (cap - FIXED_BYTES) / LOCAL_DIVISOR,
		.checkpoint_bytes = MIN(cap / 32, UINT64_C(4) << 20),
		.log_bytes = cap / 12,
		.coverage_bytes = cap / 64,
		.alerts = cap / 4096,
		.alerts_per_commit = cap / 16384,
		.rows_per_step = MIN(cap / 4096, 4096),
		.names_per_step = cap / 262144,
		.whole_periods = cap / 8192,
		.neighbours_per_commit = cap / 16384,
		.clocks = cap / 16384,
		.of[CLASS_SENT] = class_budget_of(cap, cap - FIXED_BYTES, 1),
		.of[CLASS_LOCAL] = class_budget_of(cap / LOCAL_DIVISOR, (cap - FIXED_BYTES) / LOCAL_DIVISOR,
						   N_KIND_GROUPS - 1),
	};
}
