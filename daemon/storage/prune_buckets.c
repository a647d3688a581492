// SPDX-License-Identifier: GPL-2.0-or-later
/* Thins, folds and removes buckets. */
#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/storage/histogram_sql.h"
#include "daemon/storage/prune.h"

uint64_t prune_first_bucket(struct pruning *pruning, size_t tier, uint64_t from_usec)
{
#define FIRST_IN(table)                                                                                      \
	"ifnull((SELECT min(start_usec) FROM " table " WHERE span_usec = ?1 AND start_usec >= ?2), ?3)"
	uint64_t first =
		PRUNE_SQL(pruning, "SELECT min(" FIRST_IN("@buckets") ", " FIRST_IN("@interrupts") ")",
			  tier_span_usec[tier], from_usec, NEVER);

	return pruning->result < 0 ? NEVER : first;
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
		(void)prune_in_steps(pruning, DELETE_FROM("@buckets"), *span, from_usec, to_usec);
		(void)prune_in_steps(pruning, DELETE_FROM("@interrupts"), *span, from_usec, to_usec);
		if (pruning_goes_on(pruning))
			(void)PRUNE_SQL(pruning, "DELETE FROM @thinned" IN_RANGE, *span, from_usec, to_usec);
	}
}

/* Queries stop using the finer buckets before any is deleted. */
void prune_thin(struct pruning *pruning, size_t tier, uint64_t usec)
{
	uint64_t span = tier_span_usec[tier], start = usec - usec % span;

	(void)PRUNE_SQL(pruning, SQL_THIN, span, start);
	prune_demote_maxima(pruning, tier, (struct period){ start, start + span });
	delete_buckets(pruning, tier, start, start + span);
}

bool prune_fold(struct pruning *pruning, size_t tier, uint64_t *from_usec, uint64_t to_usec)
{
#define NAMED "(SELECT other FROM senders WHERE id = sender) != 0"
#define IN_BUCKET " WHERE span_usec = ?1 AND start_usec = ?2 AND "
	uint64_t span = tier_span_usec[tier];
	uint64_t start = PRUNE_SQL(pruning,
				   "SELECT ifnull((SELECT start_usec FROM @buckets" IN_RANGE " AND " NAMED
				   " ORDER BY start_usec), ?3)",
				   span, *from_usec, to_usec);

	*from_usec = start;
	if (start >= to_usec || pruning->result < 0)
		return false;

	uint64_t last_cpu = PRUNE_SQL(pruning,
				      "SELECT ifnull((SELECT cpu FROM @buckets" IN_BUCKET NAMED
				      " ORDER BY cpu LIMIT 1 OFFSET ?3), ?4)",
				      span, start, pruning->budget.rows_per_step, NEVER);

	prune_begin(pruning);
	(void)PRUNE_SQL(
		pruning,
		"INSERT INTO @buckets SELECT span_usec, start_usec, cpu,"
		" (SELECT other FROM senders WHERE id = sender), isolated, hits, ipis, first_usec, last_usec,"
		" NULL, NULL, stolen_ns, max_ns, histograms, interrupts FROM @buckets" IN_BUCKET
		"cpu <= ?3 AND " NAMED SQL_OR_ADD_TO_BUCKET,
		span, start, last_cpu);
	(void)PRUNE_SQL(pruning, "DELETE FROM @buckets" IN_BUCKET "cpu <= ?3 AND " NAMED, span, start,
			last_cpu);
	prune_commit(pruning);
	pruning->steps_left--;
	return true;
}

static void delete_counts(struct pruning *pruning, uint64_t from_usec, uint64_t to_usec)
{
	(void)PRUNE_SQL(pruning, "DELETE FROM @losses WHERE start_usec >= ?1 AND end_usec <= ?2", from_usec,
			to_usec);
	delete_buckets(pruning, N_TIERS, from_usec, to_usec);
}

/* The coverage goes first, so that no answer trusts days that are half gone. */
void prune_days(struct pruning *pruning, uint64_t from_usec, uint64_t to_usec)
{
	prune_begin(pruning);
	(void)PRUNE_SQL(
		pruning,
		"INSERT INTO coverage SELECT ?1, end_usec, watched, isolated, features, noise FROM coverage"
		" WHERE start_usec < ?1 AND end_usec > ?1 ON CONFLICT DO NOTHING",
		to_usec);
	(void)PRUNE_SQL(pruning, "DELETE FROM coverage WHERE start_usec >= ?1 AND start_usec < ?2", from_usec,
			to_usec);
	(void)PRUNE_SQL(pruning, "UPDATE coverage SET end_usec = ?1 WHERE start_usec < ?1 AND end_usec > ?1",
			from_usec);
	prune_commit(pruning);
	(void)prune_in_steps(pruning,
			     "DELETE FROM alerts WHERE id IN"
			     " (SELECT id FROM alerts WHERE time_usec >= ?1 AND time_usec < ?2 LIMIT ?4)",
			     from_usec, to_usec, 0);
	(void)prune_in_steps(pruning,
			     "DELETE FROM events WHERE id IN"
			     " (SELECT id FROM events WHERE time_ns >= ?1 AND time_ns < ?2 LIMIT ?4)",
			     from_usec * NSEC_PER_USEC, to_usec * NSEC_PER_USEC, 0);
	(void)prune_in_steps(
		pruning,
		"DELETE FROM whole_periods WHERE (start_ns, cpu, end_ns) IN (SELECT start_ns, cpu, end_ns "
		"FROM whole_periods WHERE start_ns >= ?1 AND start_ns < ?2 LIMIT ?4)",
		from_usec * NSEC_PER_USEC, to_usec * NSEC_PER_USEC, 0);
	pruning->class = CLASS_LOCAL;
	delete_counts(pruning, from_usec, to_usec);
	pruning->class = CLASS_SENT;
	delete_counts(pruning, from_usec, to_usec);
}

/* Where spans overlap, as after the clock was set back, only the latest is split. */
static void split_span(struct pruning *pruning, uint64_t usec)
{
#define SPAN_ACROSS                                                                                          \
	"start_usec = (SELECT max(start_usec) FROM coverage WHERE start_usec < ?1 AND end_usec > ?1)"
	if (PRUNE_SQL(pruning,
		      "INSERT OR IGNORE INTO coverage SELECT ?1, end_usec, watched, isolated, features, noise"
		      " FROM coverage WHERE " SPAN_ACROSS,
		      usec))
		(void)PRUNE_SQL(pruning, "UPDATE coverage SET end_usec = ?1 WHERE " SPAN_ACROSS, usec);
}

/* Or a long span would become one for each day, and use up the share of the coverage. */
static void join_to_span_before(struct pruning *pruning, uint64_t start_usec)
{
	if (PRUNE_SQL(pruning,
		      "UPDATE coverage SET end_usec = (SELECT end_usec FROM coverage WHERE start_usec = ?1)"
		      " WHERE end_usec = ?1 AND noise IS NULL AND (watched, isolated, features) ="
		      " (SELECT watched, isolated, features FROM coverage WHERE start_usec = ?1)",
		      start_usec))
		(void)PRUNE_SQL(pruning, "DELETE FROM coverage WHERE start_usec = ?", start_usec);
}

void prune_local_days(struct pruning *pruning, uint64_t from_usec, uint64_t to_usec)
{
#define HAD_NOISE " WHERE end_usec > ?1 AND start_usec < ?2 AND noise NOT NULL"
	prune_begin(pruning);
	split_span(pruning, from_usec);
	split_span(pruning, to_usec);

	uint64_t first_usec =
		PRUNE_SQL(pruning, "SELECT min(start_usec) FROM coverage" HAD_NOISE, from_usec, to_usec);

	if (PRUNE_SQL(pruning, "UPDATE coverage SET noise = NULL" HAD_NOISE, from_usec, to_usec))
		join_to_span_before(pruning, first_usec);
	prune_commit(pruning);
	(void)prune_in_steps(pruning,
			     "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE time_ns >= ?1 AND "
			     "time_ns < ?2 AND local LIMIT ?4)",
			     from_usec * NSEC_PER_USEC, to_usec * NSEC_PER_USEC, 0);
	delete_counts(pruning, from_usec, to_usec);
}
