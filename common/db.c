// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/schema.h"

#define BUSY_TIMEOUT_MS 2000

int db_fail(sqlite3 *db, struct error *error)
{
	int code = sqlite3_errcode(db);
	bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;

	return fail(error, damaged ? -EBADMSG : -EIO, "%s: %s", sqlite3_db_filename(db, "main") ?: "database",
		    sqlite3_errmsg(db));
}

int db_exec(sqlite3 *db, const char *sql, struct error *error)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : db_fail(db, error);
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

uint64_t db_query_number(sqlite3 *db, const char *sql)
{
	AUTO(statement) statement = db_prepare(db, sql);
	struct error ignored;

	return db_step(db, statement, &ignored) > 0 ? db_number(statement, 0) : 0;
}

char *db_fact(sqlite3 *db, const char *key)
{
	AUTO(statement) statement = db_prepare(db, "SELECT value FROM facts WHERE key = ?");
	struct error ignored;

	return db_step(db, db_bind(statement, "s", key), &ignored) > 0 ? xstrdup(db_text(statement, 0) ?: "")
								       : NULL;
}

/* A URI, so that no file name has a meaning of its own to SQLite. */
static char *file_uri(const char *path, const char *parameters)
{
	char *uri = xstrdup(*path == '/' ? "file://" : "file:./");

	for (const char *c = path; *c; c++)
		append(&uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
	append(&uri, "?%s", parameters);
	return uri;
}

/* Returns -ENODATA, with the connection, for a file that holds nothing at all. */
static int open_checked(const char *path, const char *parameters, sqlite3 **ret, struct error *error)
{
	AUTO(string) uri = file_uri(path, parameters);
	AUTO(db) db = NULL;
	AUTO(statement) header = NULL;
	struct stat status;

	if (stat(path, &status) < 0 || access(path, R_OK) < 0)
		return fail(error, negative_errno(), "cannot open %s: %m%s", path,
			    errno == EACCES ? "; run as root or join the group ipid" : "");
	if (!S_ISREG(status.st_mode))
		return fail(error, -EMEDIUMTYPE, "%s is not a file, so it is no ipid database", path);
	if (sqlite3_open_v2(uri, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL) !=
	    SQLITE_OK)
		return fail(error, -EIO, "cannot open %s: %s", path, sqlite3_errmsg(db));
	sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	header =
		db_prepare(db, "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_count");

	int r = db_step(db, header, error);

	if (r < 0 && sqlite3_errcode(db) != SQLITE_NOTADB)
		return r;
	if (r > 0 && db_number(header, 2) == 0 && status.st_size == 0)
		r = fail(error, -ENODATA, "%s is empty, so it is no ipid database", path);
	else if (r <= 0 || db_number(header, 0) != SCHEMA_APPLICATION_ID)
		return fail(error, -EMEDIUMTYPE,
			    "%s is not an ipid database; give another --db, or --from for a capture", path);
	else if (db_number(header, 1) > SCHEMA_VERSION)
		return fail(error, -EMEDIUMTYPE,
			    "%s has format %" PRIu64
			    ", and this version knows formats up to %d; upgrade ipid",
			    path, db_number(header, 1), SCHEMA_VERSION);
	*ret = TAKE(db);
	return MIN(r, 0);
}

int db_open_reader(const char *path, sqlite3 **ret, struct error *error)
{
	AUTO(string) wal = xasprintf("%s-wal", path);
	AUTO(db) db = NULL;
	/*
	 * A reader that may not write cannot make SQLite's side files, or would leave them behind. Without a
	 * log there is no writer, and the file is whole as it is.
	 */
	bool at_rest = access(wal, F_OK) < 0;
	int r = open_checked(path, at_rest && access(path, W_OK) < 0 ? "immutable=1" : "", &db, error);

	if (r == -EIO && at_rest)
		r = open_checked(path, "immutable=1", &db, error);
	if (r < 0 || (r = db_exec(db, "PRAGMA query_only = ON; PRAGMA cache_size = -512", error)) < 0)
		return r;
	*ret = TAKE(db);
	return 0;
}

int db_open_writer(const char *path, sqlite3 **ret, struct error *error)
{
	AUTO(db) db = NULL;
	int r = open_checked(path, "", &db, error);

	if (r == -ENODATA) {
		AUTO(string) sql =
			xasprintf("PRAGMA auto_vacuum = INCREMENTAL; BEGIN; %s PRAGMA application_id = %d;"
				  "PRAGMA user_version = %d; COMMIT",
				  schema_sql, SCHEMA_APPLICATION_ID, SCHEMA_VERSION);

		r = db_exec(db, sql, error);
	}
	if (r < 0 || (r = db_exec(db,
				  "PRAGMA journal_mode = WAL; PRAGMA cache_size = -1024;"
				  "PRAGMA journal_size_limit = 4194304",
				  error)) < 0)
		return r;
	*ret = TAKE(db);
	return 0;
}
