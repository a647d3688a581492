// SPDX-License-Identifier: GPL-2.0-or-later
/* What goes when. "The present" is each tier's part of the next tier's current bucket, and today. */
#include "daemon/storage/retention.h"

#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/storage/prune.h"

#define STEPS_PER_COMMIT 256
#define DAY_TIER (N_TIERS - 1)

static const uint64_t tier_keep_usec[N_TIERS] = { USEC_PER_HOUR, USEC_PER_DAY, 30 * USEC_PER_DAY,
						  UINT64_MAX };

struct period {
	uint64_t from_usec, to_usec;
};

/* The piece by which a tier is cut: the next tier's bucket, which still has its totals, or a day. */
static struct period piece_at(size_t tier, uint64_t usec)
{
	uint64_t span = tier_span_usec[MIN(tier + 1, DAY_TIER)];

	return (struct period){ usec - usec % span, usec - usec % span + span };
}

/*
 * The time before which records are older than `keep_usec`. A gap in the coverage may be a clock that
 * jumped ahead, so it counts for no more than the age at its end: a wrong clock takes at most as much
 * history as it has run for, and after a real pause the ages catch up.
 */
static uint64_t aged_before(struct pruning *pruning, struct period steady, uint64_t keep_usec)
{
	AUTO(statement) spans = db_prepare(pruning->db, "SELECT start_usec, end_usec FROM coverage"
							" WHERE start_usec < ? ORDER BY start_usec DESC");
	uint64_t reached = steady.from_usec, age = steady.to_usec - steady.from_usec;
	int r = pruning->result;

	db_bind(spans, "n", reached);
	while (r >= 0 && age < keep_usec && (r = db_step(pruning->db, spans, pruning->error)) > 0) {
		uint64_t end = MIN(reached, db_number(spans, 1)), gap = MIN(reached - end, age);

		if (age + gap >= keep_usec)
			break;
		reached = db_number(spans, 0);
		age += gap + end - reached;
	}
	pruning->result = MIN(r, 0);
	return reached + age - MIN(reached + age, keep_usec);
}

static void cut_by_age(struct pruning *pruning, struct period steady, uint64_t keep_usec)
{
	for (size_t tier = N_TIERS; tier-- > 0;) {
		uint64_t aged = aged_before(pruning, steady, MIN(keep_usec, tier_keep_usec[tier]));
		uint64_t before = piece_at(tier, aged).from_usec, first;

		if (tier == DAY_TIER)
			prune_days(pruning, 0, before);
		while (tier < DAY_TIER && pruning_goes_on(pruning) &&
		       (first = prune_first_bucket(pruning, tier, 0)) < before)
			prune_thin(pruning, tier + 1, first);
	}
}

static uint64_t bytes_in(struct pruning *pruning, bool only_used)
{
	return PRUNE_SQL(pruning,
			 "SELECT (page_count - ? * freelist_count) * page_size"
			 " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
			 only_used);
}

static bool needs_room(struct pruning *pruning)
{
	return pruning_goes_on(pruning) && bytes_in(pruning, true) > pruning->budget.low_bytes;
}

/* After the clock was set back, some buckets lie ahead of the present. They go last. */
static uint64_t first_but_present(struct pruning *pruning, size_t tier, uint64_t now_usec)
{
	struct period present = piece_at(tier, now_usec);
	uint64_t first = prune_first_bucket(pruning, tier, 0);

	return first < present.from_usec ? first : prune_first_bucket(pruning, tier, present.to_usec);
}

static void drop_singles(struct pruning *pruning, uint64_t keep)
{
	uint64_t left = PRUNE_SQL(
		pruning, "SELECT (SELECT max(id) FROM events) - (SELECT min(id) FROM events) + 1", 0);
	bool dropped = false;

	while (left > keep && needs_room(pruning)) {
		left -= MIN(left - keep, pruning->budget.rows_per_step);
		dropped |= prune_singles(pruning, left);
	}
	/* Their stacks. */
	if (dropped)
		prune_names(pruning);
}

static void drop_fine_tiers(struct pruning *pruning, uint64_t now_usec)
{
	uint64_t first;

	for (size_t tier = 0; tier < DAY_TIER; tier++)
		while (needs_room(pruning) && (first = first_but_present(pruning, tier, now_usec)) != NEVER)
			prune_thin(pruning, tier + 1, first);
}

/* Only where no finer tier has named rows: prune_senders() looks at the day tier alone. */
static void fold_days(struct pruning *pruning, struct period days)
{
	/* Finding the senders that are no longer used takes a scan, so it is done between rounds. */
	for (int round = 1; needs_room(pruning); round *= 2) {
		int steps = 0;

		while (steps < round && needs_room(pruning) &&
		       prune_fold(pruning, DAY_TIER, &days.from_usec, days.to_usec))
			steps++;
		if (steps == 0)
			return;
		prune_senders(pruning);
	}
}

static bool present_is_large(struct pruning *pruning, uint64_t now_usec)
{
#define BYTES_IN(table, row_bytes)                                                                           \
	"(SELECT total(" row_bytes ") FROM " table                                                           \
	" WHERE span_usec IN tiers AND start_usec >= ?1 AND start_usec < ?2)"
	struct period today = piece_at(DAY_TIER, now_usec);

	return PRUNE_SQL(pruning,
			 "SELECT " BYTES_IN("buckets", "?3 + ifnull(length(histograms), 0)") " + " BYTES_IN(
				 "interrupts", "?3 / 4"),
			 today.from_usec, today.to_usec, BYTES_PER_ROW) > pruning->budget.present_bytes;
}

/* What is left of today's detail: the senders of its fine tiers, those tiers, and its own senders. */
static void shrink_present(struct pruning *pruning, uint64_t now_usec, bool regardless)
{
	for (size_t tier = DAY_TIER; tier-- > 0;) {
		uint64_t from = 0;

		while (needs_room(pruning) && (regardless || present_is_large(pruning, now_usec)) &&
		       prune_fold(pruning, tier, &from, NEVER))
			continue;
	}
	for (size_t tier = 1; tier < N_TIERS; tier++)
		if (needs_room(pruning) && (regardless || present_is_large(pruning, now_usec)))
			prune_thin(pruning, tier, now_usec);
	if (needs_room(pruning) && (regardless || present_is_large(pruning, now_usec)))
		fold_days(pruning, piece_at(DAY_TIER, now_usec));
}

/* A flood today leaves senders and names behind that only folding today can free. */
static bool names_are_large(struct pruning *pruning)
{
	return PRUNE_SQL(pruning,
			 "SELECT (SELECT count(*) * ? FROM senders) + (SELECT total(32 + 2 * length(text)) "
			 "FROM names)",
			 BYTES_PER_ROW) > pruning->budget.present_bytes;
}

static void drop_days(struct pruning *pruning, uint64_t now_usec)
{
	uint64_t first;

	while (needs_room(pruning) && (first = first_but_present(pruning, DAY_TIER, now_usec)) != NEVER)
		prune_days(pruning, first < now_usec ? 0 : first, first + USEC_PER_DAY);
}

/* Least valuable first. Each does nothing once there is room. */
static void shrink(struct pruning *pruning, uint64_t now_usec)
{
	struct period today = piece_at(DAY_TIER, now_usec);

	prune_lists(pruning);
	drop_singles(pruning, pruning->budget.last_singles);
	drop_fine_tiers(pruning, now_usec);
	drop_singles(pruning, 0);
	if (needs_room(pruning))
		prune_senders(pruning);
	fold_days(pruning, (struct period){ 0, today.from_usec });
	fold_days(pruning, (struct period){ today.to_usec, NEVER });
	shrink_present(pruning, now_usec, needs_room(pruning) && names_are_large(pruning));
	drop_days(pruning, now_usec);
	shrink_present(pruning, now_usec, true);
}

/* Free pages are used again, so this is needed only after a burst, or when the cap was lowered. */
static void give_back_pages(struct pruning *pruning)
{
	AUTO(string) sql =
		xasprintf("PRAGMA incremental_vacuum(%" PRIu64 ")", pruning->budget.rows_per_step / 32);
	uint64_t bytes;

	while (pruning_goes_on(pruning) && (bytes = bytes_in(pruning, false)) > pruning->budget.high_bytes &&
	       bytes > bytes_in(pruning, true)) {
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

static void cut_by_size(struct pruning *pruning, uint64_t now_usec, struct retention_state *state)
{
	state->shrinking |= bytes_in(pruning, true) > pruning->budget.high_bytes;
	if (state->shrinking) {
		shrink(pruning, now_usec);
		state->shrinking = !pruning_goes_on(pruning);
	}
	pruning->steps_left = STEPS_PER_COMMIT;
	give_back_pages(pruning);
}

static int set_checkpoints(sqlite3 *db, uint64_t log_bytes, struct error *error)
{
	AUTO(string) sql =
		xasprintf("PRAGMA wal_autocheckpoint = %" PRIu64 "; PRAGMA journal_size_limit = %" PRIu64,
			  log_bytes / MAX(db_query_number(db, "PRAGMA page_size"), 1), 2 * log_bytes);

	return db_exec(db, sql, error);
}

int retention_apply(sqlite3 *db, const struct retention *retention, uint64_t steady_since_usec,
		    struct retention_state *state, struct error *error)
{
	struct pruning pruning = { db, budget_of(retention->max_bytes), STEPS_PER_COMMIT, 0, error };
	uint64_t now_usec = retention->now_usec;

	if (!now_usec)
		return 0;
	if (state->max_bytes != retention->max_bytes)
		pruning.result = set_checkpoints(db, pruning.budget.checkpoint_bytes, error);
	state->max_bytes = retention->max_bytes;
	/* The cap was lowered. Steps that suit it would take hours to get there. */
	if (bytes_in(&pruning, false) > retention->max_bytes) {
		struct budget roomy = budget_of(bytes_in(&pruning, false));

		pruning.budget.rows_per_step = roomy.rows_per_step;
		pruning.budget.names_per_step = roomy.names_per_step;
	}
	if (state->aged_minute != now_usec / USEC_PER_MINUTE) {
		cut_by_age(&pruning, (struct period){ MIN(steady_since_usec, now_usec), now_usec },
			   retention->keep_usec);
		prune_lists(&pruning);
	}
	if (pruning_goes_on(&pruning)) {
		state->aged_minute = now_usec / USEC_PER_MINUTE;
		if (state->swept_day != now_usec / USEC_PER_DAY)
			prune_senders(&pruning);
		state->swept_day = now_usec / USEC_PER_DAY;
	}
	pruning.steps_left = STEPS_PER_COMMIT;
	cut_by_size(&pruning, now_usec, state);
	return pruning.result;
}
