// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/dbfile.h"

#include <endian.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/db/schema.h"
#include "daemon/core/log.h"

/* Checking a larger file would hold up the start. Its damage is found by the first read that meets it. */
#define CHECKED_AT_START_MAX_BYTES (32 << 20)
#define READER_WAIT_MS 250

/* From SQLite's file format. */
#define HEADER_MAGIC "SQLite format 3"
#define HEADER_USER_VERSION 60
#define HEADER_APPLICATION_ID 68
/* The text of the schema lies within this. */
#define HEAD_BYTES ((size_t)128 * 1024)

static int lock_file(struct dbfile *file, struct error *error)
{
	AUTO(string) copy = xstrdup(file->path);

	if (streq(file->path, DB_DEFAULT_PATH))
		(void)mkdir(dirname(copy), 0750);
	file->lock_fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	file->made_file = file->lock_fd >= 0;
	if (file->lock_fd < 0 && errno == EEXIST)
		file->lock_fd = open(file->path, O_RDWR | O_CLOEXEC);
	if (file->lock_fd < 0)
		return fail(error, negative_errno(), "cannot write %s: %m; choose another place with --db",
			    file->path);
	if (flock(file->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		file->made_file = false;
		return fail(error, -EBUSY,
			    "another ipid is writing %s; stop it, or choose another file with --db",
			    file->path);
	}
	return 0;
}

static uint32_t header_number(const char *head, size_t offset)
{
	uint32_t number;

	memcpy(&number, head + offset, sizeof(number));
	return be32toh(number);
}

/* Of a file that SQLite cannot read. A mistyped --db must not rename somebody's file. */
static bool is_damaged_ipid_file(const struct dbfile *file)
{
	static const char trace[] = "CREATE INDEX senders_by_digest";
	AUTO(string) head = NEW(char, HEAD_BYTES);

	if (pread(file->lock_fd, head, HEAD_BYTES, 0) < 0)
		return false;
	if (memcmp(head, HEADER_MAGIC, sizeof(HEADER_MAGIC)) == 0)
		return header_number(head, HEADER_APPLICATION_ID) == SCHEMA_APPLICATION_ID &&
		       header_number(head, HEADER_USER_VERSION) <= SCHEMA_VERSION;
	return file->was_open || streq(file->path, DB_DEFAULT_PATH) ||
	       memmem(head, HEAD_BYTES, trace, strlen(trace));
}

int dbfile_open(struct dbfile *file, struct error *error)
{
	struct stat status;
	int r = lock_file(file, error);

	if (r < 0)
		return r;
	if (fstat(file->lock_fd, &status) == 0 && status.st_size > 0 &&
	    status.st_size <= CHECKED_AT_START_MAX_BYTES && dbfile_check(file, error) == -EBADMSG)
		r = -EBADMSG;
	else
		r = db_open_unchanged(file->path, &file->db, error);
	if (r == -EBADMSG || r == -EMEDIUMTYPE)
		return is_damaged_ipid_file(file) ? -EBADMSG : -EMEDIUMTYPE;
	file->was_open |= r == 0;
	return r;
}

void dbfile_close(struct dbfile *file, bool remove_if_made)
{
	sqlite3_close_v2(TAKE(file->db));
	if (remove_if_made && file->made_file)
		(void)unlink(file->path);
	if (file->lock_fd >= 0)
		close(file->lock_fd);
	file->lock_fd = -1;
	file->made_file = false;
}

bool dbfile_is_gone(const struct dbfile *file)
{
	int moved = 0;

	return sqlite3_file_control(file->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved) == SQLITE_OK && moved;
}

void dbfile_empty_log(const struct dbfile *file)
{
	(void)sqlite3_wal_checkpoint_v2(file->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}

/* On a connection of its own, as the writer's cache can hide what is on the disk. */
int dbfile_check(const struct dbfile *file, struct error *error)
{
	AUTO(db) db = NULL;
	int r = db_open_reader(file->path, &db, error);

	if ((r == -ENODATA && file->db) || (r == -EMEDIUMTYPE && is_damaged_ipid_file(file)))
		return fail(error, -EBADMSG, "%s has lost its header", file->path);
	if (r < 0)
		return r;

	AUTO(statement) check = db_prepare(db, "PRAGMA quick_check(1)");

	db_keep_log(db);
	if ((r = db_step(db, check, error)) > 0 && !streq(db_text(check, 0), "ok"))
		return fail(error, -EBADMSG, "%s fails SQLite's check", file->path);
	return MIN(r, 0);
}

static char *unused_name(const char *path)
{
	char stamp[32];
	struct tm now;

	(void)strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){ time(NULL) }, &now));
	for (unsigned int number = 1;; number++) {
		AUTO(string) name = xasprintf("%s.damaged-%s-%u", path, stamp, number);

		if (access(name, F_OK) < 0)
			return TAKE(name);
	}
}

int dbfile_set_aside(struct dbfile *file, struct error *error)
{
	/* The log goes first: beside a new, empty database SQLite would delete it. */
	static const char *const suffixes[] = { "-wal", "-shm", "" };
	AUTO(string) aside = unused_name(file->path);
	int r = 0;

	if (file->db)
		db_keep_log(file->db);
	sqlite3_close_v2(TAKE(file->db));
	FOREACH (suffix, suffixes) {
		AUTO(string) from = xasprintf("%s%s", file->path, *suffix);
		AUTO(string) to = xasprintf("%s%s", aside, *suffix);

		if (r == 0 && rename(from, to) < 0 && errno != ENOENT)
			r = fail(error, negative_errno(), "%s is damaged and cannot be set aside: %m",
				 file->path);
	}
	dbfile_close(file, false);
	if (r < 0)
		return r;

	AUTO(json) values = json_new_object();
	AUTO(string) message = xasprintf("The database is damaged (%s). It is kept as %s, and a new one "
					 "starts; earlier time shows as not watched.",
					 error->text, aside);

	json_set_text(values, "database", file->path);
	json_set_text(values, "set_aside", aside);
	log_structured(LOG_ERR, MESSAGE_ID_DATABASE_DAMAGED, values, message);
	return 0;
}

int dbfile_bound_log(sqlite3 *db, uint64_t max_bytes, struct error *error)
{
	if (db_file_bytes(db, SQLITE_FCNTL_JOURNAL_POINTER) <= max_bytes)
		return 0;
	sqlite3_busy_timeout(db, READER_WAIT_MS);

	int result = sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	int r = result == SQLITE_OK ? 0 : db_fail(db, error);

	sqlite3_busy_timeout(db, DB_BUSY_TIMEOUT_MS);
	if (result == SQLITE_BUSY)
		return fail(error, -EBUSY,
			    "a reader holds a snapshot of %s, and the log has used up its share of "
			    "MaxDatabaseSize=",
			    sqlite3_db_filename(db, "main"));
	return r;
}
