// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/prune.h"

#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/storage/dbfile.h"
#include "daemon/storage/histogram_sql.h"

#define UNUSED_AT_ONCE 262144

uint64_t prune_sql(struct pruning *pruning, const char *sql, const uint64_t *numbers)
{
	if (pruning->result < 0)
		return 0;

	sqlite3 *db = pruning->db;
	AUTO(string) text = sql_for_class(CLASS_SENT, sql);
	AUTO(statement) statement = db_prepare(db, text);
	int r = statement && !sqlite3_stmt_readonly(statement) && sqlite3_get_autocommit(db)
			? dbfile_bound_log(db, pruning->budget.log_bytes, pruning->error)
			: 0;

	db_bind(statement, "nnnn", numbers[0], numbers[1], numbers[2], numbers[3]);
	r = r ?: db_step(db, statement, pruning->error);
	pruning->result = MIN(r, 0);
	return r > 0 ? db_number(statement, 0) : r == 0 ? (uint64_t)sqlite3_changes(db) : 0;
}

static void begin(struct pruning *pruning)
{
	(void)PRUNE_SQL(pruning, "BEGIN IMMEDIATE", 0);
}

static void commit(struct pruning *pruning)
{
	(void)PRUNE_SQL(pruning, "COMMIT", 0);
	if (pruning->result < 0)
		db_roll_back(pruning->db);
}

/* The statement takes ?4 as its LIMIT. Returns whether anything was deleted. */
static bool delete_in_steps(struct pruning *pruning, const char *sql, uint64_t first, uint64_t second,
			    uint64_t third)
{
	uint64_t limit = pruning->budget.rows_per_step, rows = limit;
	bool deleted = false;

	while (rows >= limit && pruning_goes_on(pruning) &&
	       (rows = PRUNE_SQL(pruning, sql, first, second, third, limit))) {
		deleted = true;
		pruning->steps_left--;
	}
	return deleted;
}

uint64_t prune_first_bucket(struct pruning *pruning, size_t tier, uint64_t from_usec)
{
#define FIRST_IN(table)                                                                                      \
	"ifnull((SELECT min(start_usec) FROM " table " WHERE span_usec = ?1 AND start_usec >= ?2), ?3)"
	uint64_t first = PRUNE_SQL(pruning, "SELECT min(" FIRST_IN("buckets") ", " FIRST_IN("interrupts") ")",
				   tier_span_usec[tier], from_usec, NEVER);

	return pruning->result < 0 ? NEVER : first;
}

bool prune_singles(struct pruning *pruning, uint64_t keep)
{
	return delete_in_steps(pruning,
			       "DELETE FROM events WHERE id IN (SELECT id FROM events"
			       " WHERE id <= (SELECT max(id) FROM events) - ?1 ORDER BY id LIMIT ?4)",
			       keep, 0, 0);
}

/* Finest first, so that the day tier has every sender of the others at any moment. */
static void delete_buckets(struct pruning *pruning, size_t n_tiers, uint64_t from_usec, uint64_t to_usec)
{
#define IN_RANGE " WHERE span_usec = ?1 AND start_usec >= ?2 AND start_usec < ?3"
#define DELETE_FROM(table)                                                                                   \
	"DELETE FROM " table IN_RANGE                                                                        \
	" AND (start_usec, cpu) <= (SELECT * FROM (SELECT start_usec, cpu FROM " table IN_RANGE              \
	" ORDER BY 1, 2 LIMIT 1 OFFSET ?4) UNION ALL SELECT ?3, 0 LIMIT 1)"
	for (const uint64_t *span = tier_span_usec; span < tier_span_usec + n_tiers; span++) {
		(void)delete_in_steps(pruning, DELETE_FROM("buckets"), *span, from_usec, to_usec);
		(void)delete_in_steps(pruning, DELETE_FROM("interrupts"), *span, from_usec, to_usec);
		if (pruning_goes_on(pruning))
			(void)PRUNE_SQL(pruning, "DELETE FROM thinned" IN_RANGE, *span, from_usec, to_usec);
	}
}

/* Queries stop using the finer buckets before any is deleted. */
void prune_thin(struct pruning *pruning, size_t tier, uint64_t usec)
{
	uint64_t span = tier_span_usec[tier], start = usec - usec % span;

	(void)PRUNE_SQL(pruning, SQL_THIN, span, start);
	delete_buckets(pruning, tier, start, start + span);
}

bool prune_fold(struct pruning *pruning, size_t tier, uint64_t *from_usec, uint64_t to_usec)
{
#define NAMED "(SELECT other FROM senders WHERE id = sender) != 0"
#define IN_BUCKET " WHERE span_usec = ?1 AND start_usec = ?2 AND "
	uint64_t span = tier_span_usec[tier];
	uint64_t start = PRUNE_SQL(pruning,
				   "SELECT ifnull((SELECT start_usec FROM buckets" IN_RANGE " AND " NAMED
				   " ORDER BY start_usec), ?3)",
				   span, *from_usec, to_usec);

	*from_usec = start;
	if (start >= to_usec || pruning->result < 0)
		return false;

	uint64_t last_cpu = PRUNE_SQL(pruning,
				      "SELECT ifnull((SELECT cpu FROM buckets" IN_BUCKET NAMED
				      " ORDER BY cpu LIMIT 1 OFFSET ?3), ?4)",
				      span, start, pruning->budget.rows_per_step, NEVER);

	begin(pruning);
	(void)PRUNE_SQL(
		pruning,
		"INSERT INTO buckets SELECT span_usec, start_usec, cpu,"
		" (SELECT other FROM senders WHERE id = sender), isolated, hits, ipis, first_usec, last_usec,"
		" NULL, NULL, stolen_ns, max_ns, histograms, interrupts FROM buckets" IN_BUCKET
		"cpu <= ?3 AND " NAMED SQL_OR_ADD_TO_BUCKET,
		span, start, last_cpu);
	(void)PRUNE_SQL(pruning, "DELETE FROM buckets" IN_BUCKET "cpu <= ?3 AND " NAMED, span, start,
			last_cpu);
	commit(pruning);
	pruning->steps_left--;
	return true;
}

/* The coverage goes first, so that no answer trusts days that are half gone. */
void prune_days(struct pruning *pruning, uint64_t from_usec, uint64_t to_usec)
{
	begin(pruning);
	(void)PRUNE_SQL(
		pruning,
		"INSERT INTO coverage SELECT ?1, end_usec, watched, isolated, features, noise FROM coverage"
		" WHERE start_usec < ?1 AND end_usec > ?1 ON CONFLICT DO NOTHING",
		to_usec);
	(void)PRUNE_SQL(pruning, "DELETE FROM coverage WHERE start_usec >= ?1 AND start_usec < ?2", from_usec,
			to_usec);
	(void)PRUNE_SQL(pruning, "UPDATE coverage SET end_usec = ?1 WHERE start_usec < ?1 AND end_usec > ?1",
			from_usec);
	commit(pruning);
	(void)PRUNE_SQL(pruning, "DELETE FROM losses WHERE start_usec >= ?1 AND end_usec <= ?2", from_usec,
			to_usec);
	(void)delete_in_steps(pruning,
			      "DELETE FROM alerts WHERE id IN"
			      " (SELECT id FROM alerts WHERE time_usec >= ?1 AND time_usec < ?2 LIMIT ?4)",
			      from_usec, to_usec, 0);
	(void)delete_in_steps(pruning,
			      "DELETE FROM events WHERE id IN"
			      " (SELECT id FROM events WHERE time_ns >= ?1 AND time_ns < ?2 LIMIT ?4)",
			      from_usec * NSEC_PER_USEC, to_usec * NSEC_PER_USEC, 0);
	delete_buckets(pruning, N_TIERS, from_usec, to_usec);
}

static void bound_alerts(struct pruning *pruning)
{
	uint64_t last = PRUNE_SQL(pruning, "SELECT max(max(id) - ?, 0) FROM alerts", pruning->budget.alerts);
	uint64_t until = PRUNE_SQL(pruning, "SELECT max(time_usec) + 1 FROM alerts WHERE id <= ?", last);

	if (!until)
		return;
	(void)PRUNE_SQL(pruning, SQL_DROP_ALERTS_UNTIL, until);
	(void)delete_in_steps(
		pruning, "DELETE FROM alerts WHERE id IN (SELECT id FROM alerts WHERE id <= ?1 LIMIT ?4)",
		last, 0, 0);
}

/* Loss is never forgotten: older rows of a CPU are joined, so that more windows count as touched by it. */
static void bound_losses(struct pruning *pruning)
{
#define LAST_OF_EACH_PERIOD " FROM losses WHERE end_usec <= ?1 GROUP BY cpu, end_usec / ?2"
	uint64_t limit = pruning->budget.losses;

	if (PRUNE_SQL(pruning, "SELECT count(*) FROM losses", 0) <= limit)
		return;

	uint64_t until =
		PRUNE_SQL(pruning, "SELECT end_usec FROM losses ORDER BY 1 DESC LIMIT 1 OFFSET ?", limit / 4);
	uint64_t period = USEC_PER_MINUTE;

	while (period < NEVER && PRUNE_SQL(pruning, "SELECT count(*) FROM (SELECT 1" LAST_OF_EACH_PERIOD ")",
					   until, period) > limit / 2)
		period *= 4;
	begin(pruning);
	(void)PRUNE_SQL(pruning,
			"REPLACE INTO losses SELECT max(end_usec), cpu, min(start_usec), sum(lost_events),"
			" sum(untraced_ipis)" LAST_OF_EACH_PERIOD,
			until, period);
	(void)PRUNE_SQL(pruning,
			"DELETE FROM losses WHERE end_usec <= ?1 AND (end_usec, cpu) NOT IN"
			" (SELECT max(end_usec), cpu" LAST_OF_EACH_PERIOD ")",
			until, period);
	commit(pruning);
}

/* The counts of that time stay, and read as not watched. */
static void bound_coverage(struct pruning *pruning)
{
#define SPAN_BYTES "32 + length(watched) + length(isolated)"
	uint64_t limit = pruning->budget.coverage_bytes;

	if (PRUNE_SQL(pruning, "SELECT sum(" SPAN_BYTES ") FROM coverage", 0) > limit)
		(void)PRUNE_SQL(pruning,
				"DELETE FROM coverage WHERE start_usec < (SELECT max(start_usec) FROM"
				" (SELECT start_usec, sum(" SPAN_BYTES
				") OVER (ORDER BY start_usec DESC) AS bytes"
				" FROM coverage) WHERE bytes > ?)",
				limit / 8 * 7);
}

void prune_lists(struct pruning *pruning)
{
	bound_alerts(pruning);
	bound_losses(pruning);
	bound_coverage(pruning);
	(void)delete_in_steps(pruning,
			      "DELETE FROM seen WHERE id IN"
			      " (SELECT id FROM seen WHERE id <= (SELECT max(id) FROM seen) - ?1 LIMIT ?4)",
			      pruning->budget.seen, 0, 0);
}

/* Each row lies in another page of an index, so few go in one transaction. */
static void delete_unused(struct pruning *pruning, const char *select_sql, const char *delete_sql)
{
	AUTO(statement) select = pruning->result < 0 ? NULL : db_prepare(pruning->db, select_sql);
	uint64_t *ids = NULL;
	size_t count = 0;
	int r = pruning->result;

	while (r >= 0 && count < UNUSED_AT_ONCE && (r = db_step(pruning->db, select, pruning->error)) > 0) {
		ids = grow(ids, count, sizeof(*ids));
		ids[count++] = db_number(select, 0);
	}
	sqlite3_reset(select);
	pruning->result = MIN(r, 0);
	while (count > 0 && pruning->result == 0) {
		begin(pruning);
		for (uint64_t left = pruning->budget.names_per_step; left > 0 && count > 0; left--)
			(void)PRUNE_SQL(pruning, delete_sql, ids[--count]);
		commit(pruning);
	}
	free(ids);
}

void prune_senders(struct pruning *pruning)
{
	delete_unused(pruning,
		      "SELECT id FROM senders WHERE other != 0 AND id NOT IN (SELECT sender FROM buckets"
		      " WHERE span_usec = (SELECT max(span_usec) FROM tiers)"
		      " UNION ALL SELECT sender FROM alerts UNION ALL SELECT sender FROM events)",
		      "DELETE FROM senders WHERE id = ?");
	prune_names(pruning);
}

void prune_names(struct pruning *pruning)
{
#define USED_NAME(constant, key, ...) " UNION ALL SELECT " key " FROM senders"
	delete_unused(pruning,
		      "SELECT id FROM names WHERE id NOT IN (SELECT ifnull(stack, 0) FROM events"
		      " UNION ALL SELECT features FROM coverage" HIT_FIELDS(USED_NAME) ")",
		      "DELETE FROM names WHERE id = ?");
}
