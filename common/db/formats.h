// SPDX-License-Identifier: GPL-2.0-or-later
/* The formats of the database, and the ways from an older one to today's. */
#pragma once

#include "common/db/sql.h"

/* Outside a transaction. It writes nothing to a file that is up to date. */
int formats_upgrade(sqlite3 *db, struct error *error);
/* Lets this connection read the fields and measures that the file lacks as unknown. The file is not changed.
 */
int formats_adapt_reader(sqlite3 *db, struct error *error);
/* Undoes that for a transaction that has just begun, if the file has since been converted. */
int formats_follow_conversion(sqlite3 *db, struct error *error);
