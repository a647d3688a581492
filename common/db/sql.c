// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/sql.h"

#include <stdatomic.h>

static atomic_uint damage_reports;

unsigned int db_damage_reports(void)
{
	return damage_reports;
}

void db_report_damage(void)
{
	damage_reports++;
}

int db_fail(sqlite3 *db, struct error *error)
{
	int code = sqlite3_errcode(db);
	/* The last is a log that was cut short. */
	bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB ||
		       sqlite3_extended_errcode(db) == SQLITE_IOERR_SHORT_READ;

	damage_reports += damaged;
	return fail(error, damaged ? -EBADMSG : -EIO, "%s: %s", sqlite3_db_filename(db, "main") ?: "database",
		    sqlite3_errmsg(db));
}

int db_exec(sqlite3 *db, const char *sql, struct error *error)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : db_fail(db, error);
}

void db_roll_back(sqlite3 *db)
{
	if (!sqlite3_get_autocommit(db))
		(void)sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
}

void db_keep_log(sqlite3 *db)
{
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
}

uint64_t db_file_bytes(sqlite3 *db, int which)
{
	sqlite3_file *file = NULL;
	sqlite3_int64 size;

	if (sqlite3_file_control(db, "main", which, &file) != SQLITE_OK || !file || !file->pMethods)
		return 0;
	return file->pMethods->xFileSize(file, &size) == SQLITE_OK ? (uint64_t)size : 0;
}

sqlite3_stmt *db_prepare(sqlite3 *db, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	return statement;
}

sqlite3_stmt *db_bind(sqlite3_stmt *statement, const char *types, ...)
{
	va_list arguments;

	if (!statement)
		return NULL;
	sqlite3_reset(statement);
	va_start(arguments, types);
	for (int i = 0; types[i]; i++)
		if (types[i] == 'n')
			sqlite3_bind_int64(statement, i + 1, (sqlite3_int64)va_arg(arguments, uint64_t));
		else /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's constant */
			sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1,
					  SQLITE_TRANSIENT);
	va_end(arguments);
	return statement;
}

int db_step(sqlite3 *db, sqlite3_stmt *statement, struct error *error)
{
	int result = statement ? sqlite3_step(statement) : SQLITE_ERROR;

	if (result != SQLITE_ROW && result != SQLITE_DONE)
		return db_fail(db, error);
	return result == SQLITE_ROW;
}

int db_read_number(sqlite3 *db, const char *sql, uint64_t *ret, struct error *error)
{
	AUTO(statement) statement = db_prepare(db, sql);
	int r = db_step(db, statement, error);

	*ret = r > 0 ? db_number(statement, 0) : 0;
	return MIN(r, 0);
}

uint64_t db_query_number(sqlite3 *db, const char *sql)
{
	struct error ignored;
	uint64_t number;

	return db_read_number(db, sql, &number, &ignored) < 0 ? 0 : number;
}

char *db_fact(sqlite3 *db, const char *key)
{
	AUTO(statement) statement = db_prepare(db, "SELECT value FROM facts WHERE key = ?");
	struct error ignored;

	return db_step(db, db_bind(statement, "s", key), &ignored) > 0 ? xstrdup(db_text(statement, 0) ?: "")
								       : NULL;
}
