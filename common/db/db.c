// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/db.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/db/migration.h"
#include "common/db/schema.h"

static atomic_uint damage_reports;

unsigned int db_damage_reports(void)
{
	return damage_reports;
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

/* A URI, so that no file name has a meaning of its own to SQLite. */
static char *file_uri(const char *path, const char *parameters)
{
	char *uri = xstrdup(*path == '/' ? "file://" : "file:./");

	for (const char *c = path; *c; c++)
		append(&uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
	append(&uri, "?%s", parameters);
	return uri;
}

/* These pragmas do not read the schema, which a newer format may write in SQL that is unknown here. */
static int check_header(sqlite3 *db, const char *path, bool is_empty, struct error *error)
{
	uint64_t id = 0, format = 0, pages;
	int r = db_read_number(db, "PRAGMA application_id", &id, error)
			?: db_read_number(db, "PRAGMA user_version", &format, error);

	if (r < 0 && sqlite3_errcode(db) != SQLITE_NOTADB)
		return r;
	/* Also what a first start leaves when the disk fills up before the schema is in. */
	if (r == 0 && id == 0 && format == 0 && db_read_number(db, "PRAGMA page_count", &pages, error) == 0 &&
	    (pages == 1 || (pages == 0 && is_empty))) {
		damage_reports++;
		return fail(error, -ENODATA, "%s is empty, so it is no ipid database", path);
	}
	if (id != SCHEMA_APPLICATION_ID)
		return fail(error, -EMEDIUMTYPE,
			    "%s is not an ipid database; give another --db, or --from for a capture", path);
	if (format > SCHEMA_VERSION)
		return fail(error, -EPROTONOSUPPORT,
			    "%s has format %" PRIu64
			    ", and this version knows formats up to %d; upgrade ipid",
			    path, format, SCHEMA_VERSION);
	return 0;
}

/* Returns -ENODATA, with the connection, for a file that holds nothing at all. */
static int open_checked(const char *path, const char *parameters, sqlite3 **ret, struct error *error)
{
	AUTO(string) uri = file_uri(path, parameters);
	AUTO(db) db = NULL;
	AUTO(string) wal = xasprintf("%s-wal", path);
	struct stat status;

	if (stat(path, &status) < 0 || access(path, R_OK) < 0)
		return fail(error, negative_errno(), "cannot open %s: %m%s", path,
			    errno == EACCES ? "; run as root or join the group ipid" : "");
	if (!S_ISREG(status.st_mode))
		return fail(error, -EMEDIUMTYPE, "%s is not a file, so it is no ipid database", path);
	if (sqlite3_open_v2(uri, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL) !=
	    SQLITE_OK)
		return fail(error, -EIO, "cannot open %s: %s", path, sqlite3_errmsg(db));
	sqlite3_busy_timeout(db, DB_BUSY_TIMEOUT_MS);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);

	bool is_empty = status.st_size == 0;
	bool has_log = stat(wal, &status) == 0 && status.st_size > 0;
	int r = check_header(db, path, is_empty, error);

	if (r == 0 || r == -ENODATA)
		*ret = TAKE(db);
	else if (has_log)
		db_keep_log(db);
	return r;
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

	if (r == -ENODATA)
		r = db_exec(db, "PRAGMA auto_vacuum = INCREMENTAL", error);
	if (r < 0 || (r = migrate(db, schema_steps, SCHEMA_VERSION, error)) < 0 ||
	    (r = db_exec(db,
			 "PRAGMA journal_mode = WAL; PRAGMA cache_size = -1024; PRAGMA journal_size_limit = "
			 "4194304",
			 error)) < 0)
		return r;
	*ret = TAKE(db);
	return 0;
}
