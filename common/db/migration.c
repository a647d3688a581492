// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/migration.h"

int migrate(sqlite3 *db, const char *const *steps, size_t n_steps, struct error *error)
{
	uint64_t format;
	int r = db_read_number(db, "PRAGMA user_version", &format, error);

	for (; r == 0 && format < n_steps; format++) {
		AUTO(string) sql = xasprintf("BEGIN IMMEDIATE; %s; PRAGMA user_version = %" PRIu64 "; COMMIT",
					     steps[format], format + 1);

		if ((r = db_exec(db, sql, error)) == 0)
			continue;
		db_roll_back(db);
		if (format > 0)
			error_prepend(error, "cannot convert format %" PRIu64 " to %" PRIu64, format,
				      format + 1);
	}
	return r;
}
