// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/db.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/db/bucket_rows.h"
#include "common/db/formats.h"
#include "common/db/schema.h"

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
		db_report_damage();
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

static bool has_log(const char *path)
{
	AUTO(string) wal = xasprintf("%s-wal", path);
	struct stat status;

	return stat(wal, &status) == 0 && status.st_size > 0;
}

/* Returns -ENODATA, with the connection, for a file that holds nothing at all. */
static int open_checked(const char *path, const char *parameters, sqlite3 **ret, struct error *error)
{
	AUTO(string) uri = file_uri(path, parameters);
	AUTO(db) db = NULL;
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
	bool had_log = has_log(path);
	int r = bucket_rows_register(db, error) ?: check_header(db, path, is_empty, error);

	if (r == 0 || r == -ENODATA)
		*ret = TAKE(db);
	else if (had_log)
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

	/* On a full disk, an attempt to open the file leaves an empty log behind. */
	if (r == -EIO && !has_log(path))
		r = open_checked(path, "immutable=1", &db, error);
	/* The last to close a database would write the log into it. */
	if (r == 0 && has_log(path))
		db_keep_log(db);
	if (r < 0 || (r = formats_adapt_reader(db, error)) < 0 ||
	    (r = db_exec(db, "PRAGMA query_only = ON; PRAGMA cache_size = -512", error)) < 0)
		return r;
	*ret = TAKE(db);
	return 0;
}

int db_open_unchanged(const char *path, sqlite3 **ret, struct error *error)
{
	AUTO(db) db = NULL;
	int r = open_checked(path, "", &db, error);

	if (r == -ENODATA)
		r = db_exec(db, "PRAGMA auto_vacuum = INCREMENTAL", error);
	if (r == 0)
		*ret = TAKE(db);
	return r;
}

int db_start_writing(sqlite3 *db, struct error *error)
{
	int r = db_exec(db, "PRAGMA cache_size = -1024", error) ?: formats_upgrade(db, error);

	return r ?: db_exec(db, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 4194304", error);
}

int db_open_writer(const char *path, sqlite3 **ret, struct error *error)
{
	AUTO(db) db = NULL;
	int r = db_open_unchanged(path, &db, error) ?: db_start_writing(db, error);

	if (r == 0)
		*ret = TAKE(db);
	return r;
}
