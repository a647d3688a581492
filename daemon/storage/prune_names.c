// SPDX-License-Identifier: GPL-2.0-or-later
/* Removes the senders and names that nothing refers to. */
#include "daemon/storage/prune.h"

#include "common/model/field.h"

#define UNUSED_AT_ONCE 262144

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
		prune_begin(pruning);
		for (uint64_t left = pruning->budget.names_per_step; left > 0 && count > 0; left--)
			(void)PRUNE_SQL(pruning, delete_sql, ids[--count]);
		prune_commit(pruning);
	}
	free(ids);
}

void prune_senders(struct pruning *pruning)
{
#define OF_DAYS " WHERE span_usec = (SELECT max(span_usec) FROM tiers)"
	delete_unused(
		pruning,
		"SELECT id FROM senders WHERE other != 0 AND id NOT IN (SELECT sender FROM buckets" OF_DAYS
		" UNION ALL SELECT sender FROM local_buckets" OF_DAYS
		" UNION ALL SELECT sender FROM alerts UNION ALL SELECT sender FROM events)",
		"DELETE FROM senders WHERE id = ?");
	prune_names(pruning);
}

void prune_names(struct pruning *pruning)
{
#define USED_NAME(constant, key, ...) " UNION ALL SELECT " key " FROM senders"
	delete_unused(pruning,
		      "SELECT id FROM names WHERE id NOT IN (SELECT ifnull(stack, 0) FROM events"
		      " UNION ALL SELECT user_stack FROM events WHERE user_stack UNION ALL SELECT features "
		      "FROM coverage" HIT_FIELDS(USED_NAME) ")",
		      "DELETE FROM names WHERE id = ?");
}
