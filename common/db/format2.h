// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/db/sql.h"

/* Format 2: each span's features, and local hits. */

int format2_convert(sqlite3 *db, struct error *error);
/* For a reader of a format 1 file: temporary views that show it as format 2 does, but for the features. */
int format2_adapt_reader(sqlite3 *db, struct error *error);
