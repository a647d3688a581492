// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A tier loses its oldest buckets by whole buckets of the next tier, which still has their totals. Under
 * the size cap single hits go first, then the tiers from the finest up, and whole days last.
 */
#include "daemon/retention.h"

#include "common/schema.h"
#include "common/times.h"

#define ROWS_PER_STEP "1000"
/* Then the next commit goes on. */
#define STEPS_PER_COMMIT 200
/* The rest of the cap is for the log, and for what one commit adds. */
#define PERCENT_FOR_DATA 70
#define LOG_MAX_BYTES (UINT64_C(4) << 20)
#define DAY_TIER (N_TIERS - 1)

static const uint64_t tier_keep_usec[N_TIERS] = { USEC_PER_HOUR, USEC_PER_DAY, 30 * USEC_PER_DAY,
						  UINT64_MAX };

struct pruning {
	sqlite3 *db;
	uint64_t now_usec;
	int steps_left;
	/* The first failure. Later statements then do nothing. */
	int result;
	struct error *error;
	bool swept;
};

/* Returns the first value of the first row, or else the number of rows changed. */
static uint64_t run(struct pruning *pruning, const char *sql, uint64_t first, uint64_t second)
{
	if (pruning->result < 0)
		return 0;

	AUTO(statement) statement = db_prepare(pruning->db, sql);
	int r = db_step(pruning->db, db_bind(statement, "nn", first, second), pruning->error);

	pruning->result = MIN(r, 0);
	return r > 0 ? db_number(statement, 0) : r == 0 ? (uint64_t)sqlite3_changes(pruning->db) : 0;
}

/* Returns whether anything was deleted. */
static bool delete_in_steps(struct pruning *pruning, const char *sql, uint64_t first, uint64_t second)
{
	bool deleted = false;

	for (; pruning->steps_left > 0 && run(pruning, sql, first, second); pruning->steps_left--)
		deleted = true;
	return deleted;
}

static uint64_t cut_unit(size_t tier)
{
	return tier_span_usec[MIN(tier + 1, DAY_TIER)];
}

static void cut_records(struct pruning *pruning, uint64_t before_usec)
{
	(void)run(pruning, "DELETE FROM coverage WHERE end_usec <= ?", before_usec, 0);
	(void)run(pruning, "DELETE FROM losses WHERE end_usec <= ?", before_usec, 0);
	(void)run(pruning, "DELETE FROM alerts WHERE time_usec < ?", before_usec, 0);
	(void)delete_in_steps(
		pruning,
		"DELETE FROM events WHERE id IN (SELECT id FROM events WHERE time_ns < ? LIMIT " ROWS_PER_STEP
		")",
		before_usec * NSEC_PER_USEC, 0);
}

/* Queries stop using the buckets before any is deleted, so a cut that is half done is never seen. */
static void cut_tier(struct pruning *pruning, size_t tier, uint64_t before_usec)
{
	uint64_t span = tier_span_usec[tier];

	(void)run(pruning,
		  "UPDATE tiers SET kept_since_usec = ?2 WHERE span_usec = ?1 AND kept_since_usec < ?2", span,
		  before_usec);
	(void)delete_in_steps(pruning,
			      "DELETE FROM buckets WHERE (span_usec, start_usec, cpu, sender, isolated) IN"
			      " (SELECT span_usec, start_usec, cpu, sender, isolated FROM buckets"
			      " WHERE span_usec = ? AND start_usec < ? LIMIT " ROWS_PER_STEP ")",
			      span, before_usec);
	(void)run(pruning, "DELETE FROM interrupts WHERE span_usec = ? AND start_usec < ?", span,
		  before_usec);
	if (tier == DAY_TIER)
		cut_records(pruning, before_usec);
}

static void cut_by_age(struct pruning *pruning, uint64_t keep_usec)
{
	for (size_t tier = 0; tier < N_TIERS; tier++) {
		uint64_t unit = cut_unit(tier);
		uint64_t before =
			pruning->now_usec - MIN(pruning->now_usec, MIN(keep_usec, tier_keep_usec[tier]));
		uint64_t next_unit = pruning->now_usec - pruning->now_usec % unit + unit;

		/* The clock was far ahead and has been set right: what comes from now on is whole again. */
		(void)run(
			pruning,
			"UPDATE tiers SET kept_since_usec = ?2 WHERE span_usec = ?1 AND kept_since_usec > ?2",
			tier_span_usec[tier], tier == DAY_TIER ? next_unit - unit : next_unit);
		cut_tier(pruning, tier, before - before % unit);
	}
}

#define SQL_USED_NAME_(constant, key, ...) " UNION ALL SELECT " key " FROM senders"

/* The day tier has every sender that a finer one or a single hit has. */
static void sweep_senders(struct pruning *pruning)
{
	(void)run(pruning,
		  "DELETE FROM senders WHERE id NOT IN (SELECT sender FROM buckets WHERE span_usec = ?"
		  " UNION ALL SELECT sender FROM alerts UNION ALL SELECT sender FROM events)",
		  tier_span_usec[DAY_TIER], 0);
	(void)run(pruning,
		  "DELETE FROM names WHERE id NOT IN (SELECT ifnull(stack, 0) FROM events" HIT_FIELDS(
			  SQL_USED_NAME_) ")",
		  0, 0);
}

/* Drops the least valuable piece. Returns false if only the present is left. */
static bool drop_oldest_detail(struct pruning *pruning)
{
	if (run(pruning,
		"DELETE FROM events WHERE id IN (SELECT id FROM events ORDER BY id LIMIT " ROWS_PER_STEP ")",
		0, 0))
		return true;
	/* Their stacks take room too, and must go before any count does. */
	if (!pruning->swept) {
		sweep_senders(pruning);
		pruning->swept = true;
		return true;
	}
	for (size_t tier = 0; tier < N_TIERS; tier++) {
		uint64_t unit = cut_unit(tier);
		uint64_t oldest =
			run(pruning, "SELECT ifnull(min(start_usec), ?2) FROM buckets WHERE span_usec = ?1",
			    tier_span_usec[tier], pruning->now_usec);
		uint64_t before = oldest - oldest % unit + unit;

		if (before > pruning->now_usec || pruning->result < 0)
			continue;
		cut_tier(pruning, tier, before);
		if (tier == DAY_TIER)
			sweep_senders(pruning);
		return true;
	}
	return false;
}

static uint64_t bytes_in(struct pruning *pruning, bool only_used)
{
	return run(pruning,
		   "SELECT (page_count - ? * freelist_count) * page_size"
		   " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
		   only_used, 0);
}

static void cut_by_size(struct pruning *pruning, uint64_t max_bytes)
{
	uint64_t room = max_bytes / 100 * PERCENT_FOR_DATA;

	while (pruning->steps_left-- > 0 && bytes_in(pruning, true) > room && drop_oldest_detail(pruning))
		continue;
	/* Free pages are used again, so the file has to shrink only after the cap was lowered. */
	if (pruning->result == 0 && bytes_in(pruning, false) > room + max_bytes / 20)
		pruning->result =
			db_exec(pruning->db, "PRAGMA incremental_vacuum(4096); PRAGMA wal_checkpoint",
				pruning->error);
}

static int bound_log(sqlite3 *db, uint64_t max_bytes, struct error *error)
{
	uint64_t log_bytes = MIN(max_bytes / 16, LOG_MAX_BYTES);
	AUTO(string) sql =
		xasprintf("PRAGMA wal_autocheckpoint = %" PRIu64 "; PRAGMA journal_size_limit = %" PRIu64,
			  log_bytes / MAX(db_query_number(db, "PRAGMA page_size"), 1), log_bytes);

	return db_exec(db, sql, error);
}

int retention_apply(sqlite3 *db, const struct retention *retention, struct retention_state *state,
		    struct error *error)
{
	struct pruning pruning = { db, retention->now_usec, STEPS_PER_COMMIT, 0, error, false };

	if (!retention->now_usec)
		return 0;
	if (state->max_bytes != retention->max_bytes)
		pruning.result = bound_log(db, state->max_bytes = retention->max_bytes, error);
	if (state->aged_minute != retention->now_usec / USEC_PER_MINUTE)
		cut_by_age(&pruning, retention->keep_usec);
	if (pruning.steps_left > 0) {
		state->aged_minute = retention->now_usec / USEC_PER_MINUTE;
		if (state->swept_day != retention->now_usec / USEC_PER_DAY)
			sweep_senders(&pruning);
		state->swept_day = retention->now_usec / USEC_PER_DAY;
	}
	pruning.steps_left = STEPS_PER_COMMIT;
	cut_by_size(&pruning, retention->max_bytes);
	return pruning.result;
}
