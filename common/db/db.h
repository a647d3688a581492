// SPDX-License-Identifier: GPL-2.0-or-later
/* Opening an ipid database. */
#pragma once

#include "common/db/sql.h"

#define DB_DEFAULT_PATH "/var/lib/ipid/ipid.db"
#define DB_BUSY_TIMEOUT_MS 2000

/*
 * Refuses, without touching it, a file that is no ipid database (-EMEDIUMTYPE) or has a newer format
 * (-EPROTONOSUPPORT). A file of an older format is read as it is.
 */
int db_open_reader(const char *path, sqlite3 **ret, struct error *error);
/* Refuses the same files, but takes an empty one. It changes no record or format: db_start_writing() comes
 * next. */
int db_open_unchanged(const char *path, sqlite3 **ret, struct error *error);
/* Gives an empty file the schema, and brings an older format up to date. */
int db_start_writing(sqlite3 *db, struct error *error);
/* Both of those. */
int db_open_writer(const char *path, sqlite3 **ret, struct error *error);
