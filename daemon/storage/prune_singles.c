// SPDX-License-Identifier: GPL-2.0-or-later
/* Removes or demotes single hits of one class from the table that both share. */
#include <inttypes.h>

#include "common/base/times.h"
#include "daemon/storage/prune.h"

#define KIND_OF_ROW "(SELECT kind FROM senders WHERE id = sender)"
/* ?1 is the id of a local kind's name, or 0 for sent hits. */
#define IN_GROUP "worth <= %d AND iif(?1, local AND " KIND_OF_ROW " = ?1, NOT local)"

static void count_local_kinds(struct pruning *pruning, struct stored_singles *singles)
{
	AUTO(statement) rows =
		db_prepare(pruning->db, "SELECT " KIND_OF_ROW " FROM events WHERE local AND worth <= ?");
	int r = pruning->result;

	db_bind(rows, "n", (uint64_t)singles->worth);
	while (r >= 0 && (r = db_step(pruning->db, rows, pruning->error)) > 0) {
		uint64_t kind = db_number(rows, 0);

		FOREACH (group, singles->groups)
			if (kind && (group->kind == kind || !group->count)) {
				group->kind = kind;
				group->count++;
				break;
			}
	}
	pruning->result = MIN(r, 0);
}

struct stored_singles prune_count_singles(struct pruning *pruning, enum single_worth worth)
{
	struct stored_singles singles = { .worth = worth };

	if (pruning->class == CLASS_LOCAL)
		count_local_kinds(pruning, &singles);
	else
		singles.groups[0].count = PRUNE_SQL(
			pruning, "SELECT count(*) FROM events WHERE NOT local AND worth <= ?", worth);
	return singles;
}

/* A step reaches over a limited number of rows of any sort, as that is what bounds the pages it writes. */
static uint64_t end_of_step(struct pruning *pruning, uint64_t first_id)
{
	return PRUNE_SQL(
		pruning,
		"SELECT ifnull((SELECT id FROM events WHERE id >= ?1 ORDER BY id LIMIT 1 OFFSET ?2), ?3)",
		first_id, pruning->budget.rows_per_step, NEVER);
}

uint64_t prune_singles(struct pruning *pruning, struct stored_singles *singles, uint64_t keep)
{
	struct singles_group *largest = singles->groups;

	FOREACH (group, singles->groups)
		if (group->count > largest->count)
			largest = group;
	if (largest->count <= keep)
		return 0;

	AUTO(string) find = xasprintf("SELECT id FROM events WHERE id >= ?2 AND " IN_GROUP " ORDER BY id",
				      singles->worth);
	AUTO(string) remove = xasprintf("DELETE FROM events WHERE id IN (SELECT id FROM events WHERE id >= "
					"?2 AND id < ?3 AND " IN_GROUP " ORDER BY id LIMIT ?4)",
					singles->worth);
	uint64_t first = PRUNE_SQL(pruning, find, largest->kind, largest->next_id);
	uint64_t deleted = PRUNE_SQL(pruning, remove, largest->kind, first, end_of_step(pruning, first),
				     largest->count - keep);

	largest->count -= deleted;
	largest->next_id = first;
	pruning->steps_left--;
	return deleted;
}

/* A bucket's sender can have been folded into [other], and the hit's not. */
static char *sql_for_former_maxima(const struct pruning *pruning, size_t tier)
{
	return xasprintf(
		"time_ns >= ?1 AND time_ns < ?2 AND worth = %d AND local = %d AND NOT EXISTS"
		" (SELECT 1 FROM @buckets AS b WHERE span_usec = %" PRIu64
		" AND start_usec = time_ns / 1000 / span_usec * span_usec AND b.cpu = events.cpu"
		" AND b.sender IN (events.sender, (SELECT other FROM senders WHERE id = events.sender))"
		" AND max_ns = events.stolen_ns)",
		WORTH_MAXIMUM, pruning->class == CLASS_LOCAL, tier_span_usec[tier]);
}

/* Hits lie in the table in about the order of their times, so a step of the index writes few pages. */
void prune_demote_maxima(struct pruning *pruning, size_t tier, struct period period)
{
	AUTO(string) former = sql_for_former_maxima(pruning, tier);
	AUTO(string) find = xasprintf("SELECT time_ns FROM events WHERE %s ORDER BY time_ns", former);
	/* What outlasts the seconds is the slowest of a minute. */
	AUTO(string) demote = xasprintf("UPDATE events SET worth = %d WHERE %s",
					tier > 1 ? WORTH_NOTABLE : WORTH_ORDINARY, former);
	uint64_t from_ns = period.from_usec * NSEC_PER_USEC, to_ns = period.to_usec * NSEC_PER_USEC;

	while (pruning_goes_on(pruning) && (from_ns = PRUNE_SQL(pruning, find, from_ns, to_ns))) {
		uint64_t next_ns = PRUNE_SQL(pruning,
					     "SELECT min(?2, ifnull((SELECT time_ns FROM events WHERE "
					     "time_ns > ?1 ORDER BY 1 LIMIT 1 OFFSET ?3), ?2))",
					     from_ns, to_ns, pruning->budget.rows_per_step);

		(void)PRUNE_SQL(pruning, demote, from_ns, next_ns);
		from_ns = next_ns;
		pruning->steps_left--;
	}
}
