// SPDX-License-Identifier: GPL-2.0-or-later
/* Short forms of SQLite's calls, which fail as the rest of ipid does. */
#pragma once

#include <sqlite3.h>

#include "common/base/util.h"

DEFINE_AUTO_TYPE(db, sqlite3, sqlite3_close_v2);
DEFINE_AUTO_TYPE(statement, sqlite3_stmt, sqlite3_finalize);

/* Closing the connection will leave the log as it is, and not move it into the file. */
void db_keep_log(sqlite3 *db);
/* Of SQLITE_FCNTL_FILE_POINTER or _JOURNAL_POINTER. By the open file, which may have no name left. */
uint64_t db_file_bytes(sqlite3 *db, int which);

/* How often any connection of this process has met what looks like damage. */
unsigned int db_damage_reports(void);
/* For damage that SQLite does not take for a failure. */
void db_report_damage(void);
/* Describes the connection's last failure. -EBADMSG is damage. */
int db_fail(sqlite3 *db, struct error *error);
int db_exec(sqlite3 *db, const char *sql, struct error *error);
/* Ends the transaction, if a failure has not. */
void db_roll_back(sqlite3 *db);
/* NULL on failure, which every call that takes a statement then reports. */
sqlite3_stmt *db_prepare(sqlite3 *db, const char *sql);
/* Resets the statement and binds one argument for each letter: `n` uint64_t, `s` text or NULL. */
sqlite3_stmt *db_bind(sqlite3_stmt *statement, const char *types, ...);
/* 1 for a row, 0 at the end, or a negative errno. */
int db_step(sqlite3 *db, sqlite3_stmt *statement, struct error *error);

static inline uint64_t db_number(sqlite3_stmt *statement, int column)
{
	return (uint64_t)sqlite3_column_int64(statement, column);
}

static inline const char *db_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column);
}

static inline bool db_is_null(sqlite3_stmt *statement, int column)
{
	return sqlite3_column_type(statement, column) == SQLITE_NULL;
}

/* The first value of the first row; 0 if there is none. */
uint64_t db_query_number(sqlite3 *db, const char *sql);
/* The same, where a failure must not read as 0. */
int db_read_number(sqlite3 *db, const char *sql, uint64_t *ret, struct error *error);
/* A value from the `facts` table, to be freed; NULL if there is none. */
char *db_fact(sqlite3 *db, const char *key);
