// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ways to make the database smaller; retention.c chooses among them. Each works in transactions that
 * are small enough for the log, and leaves true answers wherever it is cut short.
 */
#pragma once

#include "common/db/db.h"
#include "daemon/storage/budget.h"

/* Stands for no bucket, and for the end of time. */
#define NEVER ((uint64_t)INT64_MAX / 1000)

struct pruning {
	sqlite3 *db;
	struct budget budget;
	/* When they are used up, the next commit goes on. */
	int steps_left;
	/* The first failure. Later statements then do nothing. */
	int result;
	struct error *error;
};

static inline bool pruning_goes_on(const struct pruning *pruning)
{
	return pruning->result == 0 && pruning->steps_left > 0;
}

/* Binds up to four numbers. Returns the first value of the first row, or else the number of rows changed. */
#define PRUNE_SQL(pruning, sql, ...) prune_sql((pruning), (sql), (const uint64_t[4]){ __VA_ARGS__ })
uint64_t prune_sql(struct pruning *pruning, const char *sql, const uint64_t *numbers);

/* The start of the tier's first bucket from this time on, or NEVER. */
uint64_t prune_first_bucket(struct pruning *pruning, size_t tier, uint64_t from_usec);

/* Leaves this many of the newest single hits. Returns whether any went. */
bool prune_singles(struct pruning *pruning, uint64_t keep);
/* Removes the finer buckets inside the tier's bucket at this time. */
void prune_thin(struct pruning *pruning, size_t tier, uint64_t usec);
/*
 * Adds some of the tier's oldest named rows in [*from_usec, to_usec) to those of [other], and moves
 * `*from_usec` up to them. Returns false if there are none.
 */
bool prune_fold(struct pruning *pruning, size_t tier, uint64_t *from_usec, uint64_t to_usec);
/* Removes all that is known of these whole days, which then read as not watched. */
void prune_days(struct pruning *pruning, uint64_t from_usec, uint64_t to_usec);
/* Holds alerts, losses, coverage and seen senders to their shares. */
void prune_lists(struct pruning *pruning);
/* These remove what nothing refers to. */
void prune_senders(struct pruning *pruning);
void prune_names(struct pruning *pruning);
