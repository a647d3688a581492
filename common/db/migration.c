// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/migration.h"

static int run_steps(sqlite3 *db, const struct migration *migration, uint64_t format, struct error *error)
{
	AUTO(string) commit = xasprintf("PRAGMA user_version = %zu; COMMIT", migration->n_steps);
	int r = db_exec(db, "BEGIN IMMEDIATE", error);

	for (; r == 0 && format < migration->n_steps; format++)
		r = migration->steps[format](db, error);
	if (r == 0)
		r = migration->finish(db, error);
	return r ?: db_exec(db, commit, error);
}

int migrate(sqlite3 *db, const struct migration *migration, struct error *error)
{
	uint64_t format;
	int r = db_read_number(db, "PRAGMA user_version", &format, error);

	if (r < 0 || (r = run_steps(db, migration, format, error)) == 0)
		return r;
	db_roll_back(db);
	if (format > 0)
		error_prepend(error, "cannot convert format %" PRIu64 " to %zu", format, migration->n_steps);
	return r;
}
