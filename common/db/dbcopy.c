// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/dbcopy.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PAGES_PER_STEP 256
/* A copy must not take the room that the daemon needs for its next commits. */
#define SPARE_BYTES (UINT64_C(64) << 20)
/* From SQLite's file format: two bytes that are 2 with a write-ahead log, and 1 without. */
#define HEADER_FILE_VERSIONS 18

DEFINE_AUTO_TYPE(backup, sqlite3_backup, sqlite3_backup_finish);

void dbcopy_close(struct dbcopy *copy)
{
	close_fd(&copy->reader);
	close_fd(&copy->writer);
}

static int check_room(sqlite3 *source, const char *folder, struct error *error)
{
	struct statvfs disk;
	uint64_t pages;
	int r = db_read_number(source, "PRAGMA page_count", &pages, error);
	uint64_t needed = pages * db_query_number(source, "PRAGMA page_size") + SPARE_BYTES;

	if (r == 0 && statvfs(folder, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize < needed)
		return fail(error, -ENOSPC, "a copy of the database needs %" PRIu64 " MiB free in %s",
			    needed >> 20, folder);
	return r;
}

/* SQLite opens only by name, so the file has one for a moment, while it is still empty. */
static int open_nameless(const char *folder, struct dbcopy *copy, sqlite3 **db, struct error *error)
{
	AUTO(string) path = xasprintf("%s%s/ipid-copy-XXXXXX", *folder == '/' ? "" : "./", folder);
	int r;

	if ((copy->writer = mkostemp(path, O_CLOEXEC)) < 0)
		return fail(error, -EIO, "cannot make a file in %s: %m", folder);
	if ((copy->reader = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		r = fail(error, -EIO, "cannot open %s: %m", path);
	else if (sqlite3_open_v2(path, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
		r = fail(error, -EIO, "cannot open %s: %s", path, sqlite3_errmsg(*db));
	else
		r = db_exec(*db,
			    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -256",
			    error);
	(void)unlink(path);
	return r;
}

static int copy_pages(sqlite3 *source, sqlite3 *target, int (*check)(void *context, struct error *error),
		      void *context, struct error *error)
{
	AUTO(backup) backup = sqlite3_backup_init(target, "main", source, "main");
	int result = backup ? SQLITE_OK : sqlite3_errcode(target);

	while (result == SQLITE_OK) {
		int r = check ? check(context, error) : 0;

		if (r < 0)
			return r;
		result = sqlite3_backup_step(backup, PAGES_PER_STEP);
	}
	if (result != SQLITE_DONE)
		return fail(error, -EIO, "cannot copy the database: %s", sqlite3_errstr(result));
	return 0;
}

int dbcopy_make(sqlite3 *source, const char *folder, int (*check)(void *context, struct error *error),
		void *context, struct dbcopy *ret, struct error *error)
{
	struct dbcopy copy = { -1, -1 };
	sqlite3 *target = NULL;
	/* Outside a transaction that has read, each commit of the daemon would start the copy over. */
	int r = db_exec(source, "BEGIN; SELECT count(*) FROM tiers", error);

	r = r ?: check_room(source, folder, error) ?: open_nameless(folder, &copy, &target, error);
	r = r ?: copy_pages(source, target, check, context, error);
	sqlite3_close_v2(target);
	db_roll_back(source);
	/* Without a log the copy stays one file, which any tool reads from any medium. */
	if (r == 0 && pwrite(copy.writer, "\1\1", 2, HEADER_FILE_VERSIONS) != 2)
		r = fail(error, -EIO, "cannot write a copy of the database in %s: %m", folder);
	if (r < 0)
		dbcopy_close(&copy);
	else
		*ret = copy;
	return r;
}
