// SPDX-License-Identifier: GPL-2.0-or-later
/* Format 1, which is released and never changes. */
#pragma once

#include "common/db/sql.h"

/* Turns an empty file into format 1. */
int format1_create(sqlite3 *db, struct error *error);
