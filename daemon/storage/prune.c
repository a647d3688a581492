// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/prune.h"

#include "common/db/schema.h"
#include "daemon/storage/dbfile.h"

uint64_t prune_sql(struct pruning *pruning, const char *sql, const uint64_t *numbers)
{
	if (pruning->result < 0)
		return 0;

	sqlite3 *db = pruning->db;
	AUTO(string) text = sql_for_class(pruning->class, sql);
	AUTO(statement) statement = db_prepare(db, text);
	int r = statement && !sqlite3_stmt_readonly(statement) && sqlite3_get_autocommit(db)
			? dbfile_bound_log(db, pruning->budget.log_bytes, pruning->error)
			: 0;

	db_bind(statement, "nnnn", numbers[0], numbers[1], numbers[2], numbers[3]);
	r = r ?: db_step(db, statement, pruning->error);
	pruning->result = MIN(r, 0);
	if (r > 0)
		return db_number(statement, 0);
	return r == 0 && !sqlite3_stmt_readonly(statement) ? (uint64_t)sqlite3_changes(db) : 0;
}

void prune_begin(struct pruning *pruning)
{
	(void)PRUNE_SQL(pruning, "BEGIN IMMEDIATE", 0);
}

void prune_commit(struct pruning *pruning)
{
	(void)PRUNE_SQL(pruning, "COMMIT", 0);
	if (pruning->result < 0)
		db_roll_back(pruning->db);
}

bool prune_in_steps(struct pruning *pruning, const char *sql, uint64_t first, uint64_t second, uint64_t third)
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

uint64_t prune_file_bytes(struct pruning *pruning, bool only_used)
{
	uint64_t pages = PRUNE_SQL(pruning, "PRAGMA page_count", 0);
	uint64_t unused = only_used ? PRUNE_SQL(pruning, "PRAGMA freelist_count", 0) : 0;

	return (pages - unused) * PRUNE_SQL(pruning, "PRAGMA page_size", 0);
}
