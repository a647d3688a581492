// SPDX-License-Identifier: GPL-2.0-or-later
/* The database as a file: the lock on it, the writer's connection, and what becomes of a damaged one. */
#pragma once

#include "common/db/db.h"

struct dbfile {
	char *path;
	/* NULL while the file is not open. */
	sqlite3 *db;
	/* Holds the lock against a second writer. Closed last: closing it drops SQLite's locks too. */
	int lock_fd;
	bool made_file;
	/* This daemon has had a database at the path, so whatever is there now is its own. */
	bool was_open;
};

/* Leaves the format as it is. -EBADMSG is a damaged ipid database, which stays locked for dbfile_set_aside().
 */
int dbfile_open(struct dbfile *file, struct error *error);
void dbfile_close(struct dbfile *file, bool remove_if_made);

/* Whether the path no longer leads to the open file. */
bool dbfile_is_gone(const struct dbfile *file);
/* For a file that is gone: its log stayed behind, and must not be taken for that of the next file. */
void dbfile_empty_log(const struct dbfile *file);
/* Reads all of the file from the disk. -EBADMSG if it is damaged. */
int dbfile_check(const struct dbfile *file, struct error *error);
/* Closes the file, renames it and its log, and says so in the journal. `error` comes in with the reason. */
int dbfile_set_aside(struct dbfile *file, struct error *error);

/* Outside a transaction. Empties a log that is longer than `max_bytes`, or fails if a reader needs it. */
int dbfile_bound_log(sqlite3 *db, uint64_t max_bytes, struct error *error);
