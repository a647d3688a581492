// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What goes when the records are too large. Each class of hits is cut in its own steps, the least valuable
 * first, and a step does nothing once there is room. "The present" is each tier's part of the next tier's
 * current bucket, and today.
 */
#include "daemon/storage/size_cap.h"

#include "common/base/times.h"

/* The cutting of `pruning->class`, until the records take no more than the goal. */
struct cut {
	struct pruning *pruning;
	uint64_t now_usec, goal_bytes;
};

static bool needs_room(const struct cut *cut)
{
	return pruning_goes_on(cut->pruning) && prune_file_bytes(cut->pruning, true) > cut->goal_bytes;
}

/* An estimate, for the buckets that start in this period. */
static uint64_t bucket_bytes(struct pruning *pruning, struct period period)
{
#define BYTES_IN(table, row_bytes)                                                                           \
	"(SELECT total(" row_bytes ") FROM " table                                                           \
	" WHERE span_usec IN tiers AND start_usec >= ?1 AND start_usec < ?2)"
	return PRUNE_SQL(pruning,
			 "SELECT " BYTES_IN("@buckets", "?3 + ifnull(length(histograms), 0)") " + " BYTES_IN(
				 "@interrupts", "?3 / 4"),
			 period.from_usec, period.to_usec, BYTES_PER_ROW);
}

/* An estimate, for the class's senders and their names. */
static uint64_t sender_bytes(struct pruning *pruning)
{
#define KIND_TEXT(constant, name, ...) ", '" name "'"
#define NAME_OF_SENDER(constant, key, ...) " UNION ALL SELECT " key " FROM own"
	return PRUNE_SQL(pruning,
			 "WITH own AS (SELECT * FROM senders WHERE ?1 = (kind IN"
			 " (SELECT id FROM names WHERE text IN (''" LOCAL_KINDS(
				 KIND_TEXT) "))))"
					    " SELECT (SELECT count(*) * ?2 FROM own) + (SELECT total(32 + 2 "
					    "* length(text)) FROM names"
					    " WHERE id IN (SELECT 0" HIT_FIELDS(NAME_OF_SENDER) "))",
			 pruning->class == CLASS_LOCAL, BYTES_PER_ROW);
}

/* An estimate that reads them all. */
static uint64_t local_bytes(struct pruning *pruning)
{
	return bucket_bytes(pruning, (struct period){ 0, NEVER }) + sender_bytes(pruning) +
	       PRUNE_SQL(pruning,
			 "SELECT (SELECT count(*) * ?1 FROM events WHERE local) + ?2 / 4 * ((SELECT count(*) "
			 "FROM local_losses)"
			 " + (SELECT count(*) FROM local_seen) + (SELECT count(*) FROM local_thinned))",
			 BYTES_PER_SINGLE, BYTES_PER_ROW);
}

/* After the clock was set back, some buckets lie ahead of the present. They go last. */
static uint64_t first_but_present(const struct cut *cut, size_t tier)
{
	struct period present = piece_at(tier, cut->now_usec);
	uint64_t first = prune_first_bucket(cut->pruning, tier, 0);

	return first < present.from_usec ? first : prune_first_bucket(cut->pruning, tier, present.to_usec);
}

/* Stops once about `most` have gone. Returns whether any did. */
static bool drop_some_singles(const struct cut *cut, enum single_worth worth, uint64_t keep, uint64_t most)
{
	if (!needs_room(cut))
		return false;

	struct stored_singles singles = prune_count_singles(cut->pruning, worth);
	uint64_t dropped = 0, in_step;

	while (dropped < most && needs_room(cut) && (in_step = prune_singles(cut->pruning, &singles, keep)))
		dropped += in_step;
	return dropped > 0;
}

static void drop_singles(const struct cut *cut, enum single_worth worth, uint64_t keep)
{
	/* Their stacks. */
	if (drop_some_singles(cut, worth, keep, UINT64_MAX) && cut->pruning->class == CLASS_SENT)
		prune_names(cut->pruning);
}

/* The newest are spared, whatever their worth. */
static void drop_older_singles(const struct cut *cut)
{
	drop_singles(cut, WORTH_ORDINARY, class_budget(cut->pruning)->last_singles);
	drop_singles(cut, WORTH_NOTABLE, 2 * class_budget(cut->pruning)->last_singles);
}

static void drop_all_but_maxima(const struct cut *cut)
{
	drop_singles(cut, WORTH_ORDINARY, 0);
	drop_singles(cut, WORTH_NOTABLE, 0);
}

static void drop_fine_tiers(const struct cut *cut)
{
	uint64_t first;

	for (size_t tier = 0; tier < DAY_TIER; tier++)
		while (needs_room(cut) && (first = first_but_present(cut, tier)) != NEVER)
			prune_thin(cut->pruning, tier + 1, first);
}

static void drop_unused_senders(const struct cut *cut)
{
	if (needs_room(cut))
		prune_senders(cut->pruning);
}

/* Only where no finer tier has named rows: prune_senders() looks at the day tier alone. */
static void fold_days(const struct cut *cut, struct period days)
{
	/* Finding the senders that are no longer used takes a scan, so it is done between rounds. */
	for (int round = 1; needs_room(cut); round *= 2) {
		uint64_t from_usec = days.from_usec;
		int steps = 0;

		while (steps < round && needs_room(cut) &&
		       prune_fold(cut->pruning, DAY_TIER, &days.from_usec, days.to_usec))
			steps++;
		if (steps == 0)
			return;
		/* A sender stays as long as a hit names it. */
		prune_demote_maxima(
			cut->pruning, DAY_TIER,
			(struct period){ from_usec, MIN(days.from_usec + USEC_PER_DAY, days.to_usec) });
		drop_singles(cut, WORTH_NOTABLE,
			     cut->pruning->class == CLASS_LOCAL ? 2 * class_budget(cut->pruning)->last_singles
								: 0);
		prune_senders(cut->pruning);
	}
}

static void fold_other_days(const struct cut *cut)
{
	struct period today = piece_at(DAY_TIER, cut->now_usec);

	drop_unused_senders(cut);
	fold_days(cut, (struct period){ 0, today.from_usec });
	fold_days(cut, (struct period){ today.to_usec, NEVER });
}

static bool present_must_shrink(const struct cut *cut, bool regardless)
{
	return needs_room(cut) &&
	       (regardless || bucket_bytes(cut->pruning, piece_at(DAY_TIER, cut->now_usec)) >
				      class_budget(cut->pruning)->present_bytes);
}

/* What is left of today's detail: the senders of its fine tiers, those tiers, and its own senders. */
static void shrink_present(const struct cut *cut, bool regardless)
{
	for (size_t tier = DAY_TIER; tier-- > 0;) {
		uint64_t from = 0;

		while (present_must_shrink(cut, regardless) && prune_fold(cut->pruning, tier, &from, NEVER))
			continue;
	}
	for (size_t tier = 1; tier < N_TIERS; tier++)
		if (present_must_shrink(cut, regardless))
			prune_thin(cut->pruning, tier, cut->now_usec);
	if (present_must_shrink(cut, regardless))
		fold_days(cut, piece_at(DAY_TIER, cut->now_usec));
}

/* A flood today leaves senders and names behind that only folding today can free. */
static void shrink_large_present(const struct cut *cut)
{
	shrink_present(cut, needs_room(cut) &&
				    sender_bytes(cut->pruning) > class_budget(cut->pruning)->present_bytes);
}

static void drop_days(const struct cut *cut, void (*prune)(struct pruning *, uint64_t, uint64_t))
{
	uint64_t first;

	while (needs_room(cut) && (first = first_but_present(cut, DAY_TIER)) != NEVER)
		prune(cut->pruning, first < cut->now_usec ? 0 : first, first + USEC_PER_DAY);
}

static void cut_sent(const struct cut *cut)
{
	cut->pruning->class = CLASS_SENT;
	drop_older_singles(cut);
	drop_fine_tiers(cut);
	drop_all_but_maxima(cut);
	fold_other_days(cut);
	shrink_large_present(cut);
	drop_days(cut, prune_days);
	shrink_present(cut, true);
	drop_singles(cut, WORTH_MAXIMUM, 0);
}

/* Ticks alone can keep the share full, so each kind's newest single hits outlast the senders of past days. */
static void cut_local(const struct cut *cut)
{
	cut->pruning->class = CLASS_LOCAL;
	drop_older_singles(cut);
	drop_fine_tiers(cut);
	fold_other_days(cut);
	shrink_large_present(cut);
	drop_all_but_maxima(cut);
	drop_unused_senders(cut);
	drop_days(cut, prune_local_days);
	shrink_present(cut, true);
	drop_singles(cut, WORTH_MAXIMUM, 0);
}

/* Their size is an estimate, so a round takes no more than a third of it, and then they are measured again.
 */
static void cut_local_to_share(const struct cut *whole)
{
	struct pruning *pruning = whole->pruning;
	uint64_t share = pruning->budget.local_bytes, bytes;

	pruning->class = CLASS_LOCAL;
	while (needs_room(whole) && (bytes = local_bytes(pruning)) > share) {
		/* A little past the share, so that one round is usually enough. */
		uint64_t excess = MIN(bytes - share + share / 32, bytes / 3);
		uint64_t used = prune_file_bytes(pruning, true), last = class_budget(pruning)->last_singles;

		/* These go by their number: they share their pages with sent hits, and may free none. */
		if (drop_some_singles(whole, WORTH_ORDINARY, last, excess / BYTES_PER_SINGLE) ||
		    drop_some_singles(whole, WORTH_NOTABLE, 2 * last, excess / BYTES_PER_SINGLE))
			continue;
		cut_local(&(struct cut){ pruning, whole->now_usec,
					 MAX(whole->goal_bytes, used - MIN(used, excess)) });
		if (prune_file_bytes(pruning, true) >= used)
			return;
	}
}

static void shrink(struct pruning *pruning, uint64_t now_usec)
{
	struct cut cut = { pruning, now_usec, pruning->budget.low_bytes };

	prune_lists(pruning);
	cut_local_to_share(&cut);
	cut_sent(&cut);
	/* Only if the cap is too small for the share beside today's sent totals. */
	cut_local(&cut);
}

/* Free pages are used again, so this is needed only after a burst, or when the cap was lowered. */
static void give_back_pages(struct pruning *pruning)
{
	AUTO(string) sql =
		xasprintf("PRAGMA incremental_vacuum(%" PRIu64 ")", pruning->budget.rows_per_step / 32);
	uint64_t bytes;

	while (pruning_goes_on(pruning) &&
	       (bytes = prune_file_bytes(pruning, false)) > pruning->budget.high_bytes &&
	       bytes > prune_file_bytes(pruning, true)) {
		(void)PRUNE_SQL(pruning, "BEGIN IMMEDIATE", 0);
		if (pruning->result == 0)
			pruning->result = db_exec(pruning->db, sql, pruning->error);
		if (pruning->result == 0)
			pruning->result =
				db_exec(pruning->db, "COMMIT; PRAGMA wal_checkpoint", pruning->error);
		pruning->steps_left--;
	}
	db_roll_back(pruning->db);
}

void size_cap_apply(struct pruning *pruning, uint64_t now_usec, bool *shrinking)
{
	*shrinking |= prune_file_bytes(pruning, true) > pruning->budget.high_bytes;
	if (*shrinking) {
		shrink(pruning, now_usec);
		*shrinking = !pruning_goes_on(pruning);
	}
	pruning->steps_left = STEPS_PER_COMMIT;
	give_back_pages(pruning);
}
