// SPDX-License-Identifier: GPL-2.0-or-later
/* Removes what is too old, and leaves the size cap to size_cap.c. */
#include "daemon/storage/retention.h"

#include "common/base/times.h"
#include "daemon/storage/size_cap.h"

static const uint64_t tier_keep_usec[N_TIERS] = { USEC_PER_HOUR, USEC_PER_DAY, 30 * USEC_PER_DAY,
						  UINT64_MAX };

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

static void thin_before(struct pruning *pruning, enum hit_class class, size_t tier, uint64_t before_usec)
{
	uint64_t first;

	pruning->class = class;
	while (pruning_goes_on(pruning) && (first = prune_first_bucket(pruning, tier, 0)) < before_usec)
		prune_thin(pruning, tier + 1, first);
}

static void cut_by_age(struct pruning *pruning, struct period steady, uint64_t keep_usec)
{
	for (size_t tier = N_TIERS; tier-- > 0;) {
		uint64_t aged = aged_before(pruning, steady, MIN(keep_usec, tier_keep_usec[tier]));
		uint64_t before = piece_at(tier, aged).from_usec;

		if (tier == DAY_TIER) {
			prune_days(pruning, 0, before);
		} else {
			thin_before(pruning, CLASS_SENT, tier, before);
			thin_before(pruning, CLASS_LOCAL, tier, before);
		}
	}
}

static int set_checkpoints(sqlite3 *db, uint64_t log_bytes, struct error *error)
{
	AUTO(string) sql =
		xasprintf("PRAGMA wal_autocheckpoint = %" PRIu64 "; PRAGMA journal_size_limit = %" PRIu64,
			  log_bytes / MAX(db_query_number(db, "PRAGMA page_size"), 1), 2 * log_bytes);

	return db_exec(db, sql, error);
}

bool retention_is_due(sqlite3 *db, const struct retention *retention, const struct retention_state *state)
{
	struct error ignored;
	struct pruning pruning = { db, budget_of(retention->max_bytes), .error = &ignored };

	if (!retention->now_usec)
		return false;
	if (state->aged_minute != retention->now_usec / USEC_PER_MINUTE || state->shrinking)
		return true;
	return prune_file_bytes(&pruning, true) > pruning.budget.high_bytes || pruning.result < 0;
}

int retention_apply(sqlite3 *db, const struct retention *retention, uint64_t steady_since_usec,
		    struct retention_state *state, struct error *error)
{
	struct pruning pruning = {
		db, budget_of(retention->max_bytes), STEPS_PER_COMMIT, 0, error, CLASS_SENT
	};
	uint64_t now_usec = retention->now_usec;

	if (!now_usec)
		return 0;
	if (state->max_bytes != retention->max_bytes)
		pruning.result = set_checkpoints(db, pruning.budget.checkpoint_bytes, error);
	state->max_bytes = retention->max_bytes;
	/* The cap was lowered. Steps that suit it would take hours to get there. */
	if (prune_file_bytes(&pruning, false) > retention->max_bytes) {
		struct budget roomy = budget_of(prune_file_bytes(&pruning, false));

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
	size_cap_apply(&pruning, now_usec, &state->shrinking);
	return pruning.result;
}
