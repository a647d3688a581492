// SPDX-License-Identifier: GPL-2.0-or-later
/* Brings a database to a later format. */
#pragma once

#include "common/db/db.h"

/*
 * `steps[n]` is the SQL that turns format n into format n + 1; format 0 is an empty file. Runs those that
 * the database lacks, each in a transaction, so a failure leaves it whole in the last format reached.
 */
int migrate(sqlite3 *db, const char *const *steps, size_t n_steps, struct error *error);
