// SPDX-License-Identifier: GPL-2.0-or-later
/* Brings a database to a later format. */
#pragma once

#include "common/db/sql.h"

/* Runs inside the migration's transaction. */
typedef int migration_step(sqlite3 *db, struct error *error);

struct migration {
	/* `steps[n]` turns format n into format n + 1. Format 0 is an empty file. */
	migration_step *const *steps;
	size_t n_steps;
	/* Runs last, even if no step had to. */
	migration_step *finish;
};

/* Runs the steps that the database lacks in one transaction, so a failure or a kill leaves it as it was. */
int migrate(sqlite3 *db, const struct migration *migration, struct error *error);
