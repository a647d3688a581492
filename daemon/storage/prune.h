// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ways to make the database smaller; retention.c and size_cap.c choose among them. Each works in
 * transactions that are small enough for the log, and leaves true answers wherever it is cut short.
 */
#pragma once

#include "common/base/times.h"
#include "common/db/db.h"
#include "common/db/schema.h"
#include "common/model/single_hit.h"
#include "daemon/storage/budget.h"

/* Stands for no bucket, and for the end of time. */
#define NEVER ((uint64_t)INT64_MAX / 1000)

#define DAY_TIER (N_TIERS - 1)
#define STEPS_PER_COMMIT 256

/* The piece by which a tier is cut: the next tier's bucket, which still has its totals, or a day. */
static inline struct period piece_at(size_t tier, uint64_t usec)
{
	uint64_t span = tier_span_usec[MIN(tier + 1, DAY_TIER)];

	return (struct period){ usec - usec % span, usec - usec % span + span };
}

struct pruning {
	sqlite3 *db;
	struct budget budget;
	/* When they are used up, the next commit goes on. */
	int steps_left;
	/* The first failure. Later statements then do nothing. */
	int result;
	struct error *error;
	/* Whose tables are pruned. What works on both classes may change it. */
	enum hit_class class;
};

static inline const struct class_budget *class_budget(const struct pruning *pruning)
{
	return &pruning->budget.of[pruning->class];
}

static inline bool pruning_goes_on(const struct pruning *pruning)
{
	return pruning->result == 0 && pruning->steps_left > 0;
}

/*
 * Takes SQL for sql_for_class(), and binds up to four numbers. Returns the first value of the first row, or
 * else the number of rows changed.
 */
#define PRUNE_SQL(pruning, sql, ...) prune_sql((pruning), (sql), (const uint64_t[4]){ __VA_ARGS__ })
uint64_t prune_sql(struct pruning *pruning, const char *sql, const uint64_t *numbers);
/* The statement takes ?4 as its LIMIT. Returns whether anything was deleted. */
bool prune_in_steps(struct pruning *pruning, const char *sql, uint64_t first, uint64_t second,
		    uint64_t third);
/* The size of the file, or of its pages that are in use. */
uint64_t prune_file_bytes(struct pruning *pruning, bool only_used);
void prune_begin(struct pruning *pruning);
void prune_commit(struct pruning *pruning);

/* A class's single hits up to a worth: the sent ones as one group, or a group for each local kind. */
struct stored_singles {
	enum single_worth worth;
	struct singles_group {
		/* The id of a local kind's name, or 0. No row of the group lies before `next_id`. */
		uint64_t kind, count, next_id;
	} groups[N_KIND_GROUPS];
};

/* Reads the whole table. */
struct stored_singles prune_count_singles(struct pruning *pruning, enum single_worth worth);
/* Removes some of the largest group's oldest hits. Returns how many: 0 once no group has over `keep`. */
uint64_t prune_singles(struct pruning *pruning, struct stored_singles *singles, uint64_t keep);

/* Single hits of this period stay WORTH_MAXIMUM only if they are the slowest of a bucket of this tier. */
void prune_demote_maxima(struct pruning *pruning, size_t tier, struct period period);

/* The start of the tier's first bucket from this time on, or NEVER. */
uint64_t prune_first_bucket(struct pruning *pruning, size_t tier, uint64_t from_usec);

/* Removes the finer buckets inside the tier's bucket at this time. */
void prune_thin(struct pruning *pruning, size_t tier, uint64_t usec);
/*
 * Adds some of the tier's oldest named rows in [*from_usec, to_usec) to those of [other], and moves
 * `*from_usec` up to them. Returns false if there are none.
 */
bool prune_fold(struct pruning *pruning, size_t tier, uint64_t *from_usec, uint64_t to_usec);
/* Removes all that is known of these whole days, which then read as not watched. Leaves the class at sent. */
void prune_days(struct pruning *pruning, uint64_t from_usec, uint64_t to_usec);
/* For the local class: removes only its own records. The days then read as watched for sent hits alone. */
void prune_local_days(struct pruning *pruning, uint64_t from_usec, uint64_t to_usec);
/* Holds the tables that are neither counts nor single hits to their shares, in both classes. */
void prune_lists(struct pruning *pruning);
/* These remove what nothing refers to. */
void prune_senders(struct pruning *pruning);
void prune_names(struct pruning *pruning);
