// SPDX-License-Identifier: GPL-2.0-or-later
/* Removes single hits of one class from the table that both share. */
#include "daemon/storage/prune.h"

#define KIND_OF_ROW "(SELECT kind FROM senders WHERE id = sender)"
/* ?1 is the id of a local kind's name, or 0 for sent hits. */
#define IN_GROUP "iif(?1, local AND " KIND_OF_ROW " = ?1, NOT local)"

static void count_local_kinds(struct pruning *pruning, struct stored_singles *singles)
{
	AUTO(statement) rows = db_prepare(pruning->db, "SELECT " KIND_OF_ROW " FROM events WHERE local");
	int r = pruning->result;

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

struct stored_singles prune_count_singles(struct pruning *pruning)
{
	struct stored_singles singles = { 0 };

	if (pruning->class == CLASS_LOCAL)
		count_local_kinds(pruning, &singles);
	else
		singles.groups[0].count =
			PRUNE_SQL(pruning, "SELECT count(*) FROM events WHERE NOT local", 0);
	return singles;
}

/* A step reaches over a limited number of rows of any group, as that is what bounds the pages it writes. */
uint64_t prune_singles(struct pruning *pruning, struct stored_singles *singles, uint64_t keep)
{
	struct singles_group *largest = singles->groups;

	FOREACH (group, singles->groups)
		if (group->count > largest->count)
			largest = group;
	if (largest->count <= keep)
		return 0;

	uint64_t first =
		PRUNE_SQL(pruning, "SELECT id FROM events WHERE id >= ?2 AND " IN_GROUP " ORDER BY id",
			  largest->kind, largest->next_id);
	uint64_t end = PRUNE_SQL(
		pruning,
		"SELECT ifnull((SELECT id FROM events WHERE id >= ?1 ORDER BY id LIMIT 1 OFFSET ?2), ?3)",
		first, pruning->budget.rows_per_step, NEVER);
	uint64_t deleted = PRUNE_SQL(pruning,
				     "DELETE FROM events WHERE id IN (SELECT id FROM events"
				     " WHERE id >= ?2 AND id < ?3 AND " IN_GROUP " ORDER BY id LIMIT ?4)",
				     largest->kind, first, end, largest->count - keep);

	largest->count -= deleted;
	largest->next_id = first;
	pruning->steps_left--;
	return deleted;
}
