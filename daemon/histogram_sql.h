// SPDX-License-Identifier: GPL-2.0-or-later
/* Histograms in the store's SQL. The schema never names the function, so any SQLite can read the file. */
#pragma once

#include "common/db.h"
#include "common/histogram.h"

/* Gives the connection merge_histograms(stored, new). */
int histogram_sql_register(sqlite3 *db, struct error *error);
/* Binds the blob, or NULL if nothing was measured. Returns the statement. */
sqlite3_stmt *histogram_sql_bind(sqlite3_stmt *statement, int parameter, const struct histograms *histograms);
