// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the database within Retention= and MaxDatabaseSize=. It runs on the store's thread. */
#pragma once

#include "common/db/db.h"
#include "daemon/rollup/batch.h"

/* Zeroed at first. */
struct retention_state {
	uint64_t aged_minute, swept_day, max_bytes;
	/* The records passed their high mark, and are not yet down to the low one. */
	bool shrinking;
};

/* Whether retention_apply() may remove records now. */
bool retention_is_due(sqlite3 *db, const struct retention *retention, const struct retention_state *state);
/* Outside any transaction, and if it is due with no second unrolled. The clock has not been stepped since
 * `steady_since_usec`. */
int retention_apply(sqlite3 *db, const struct retention *retention, uint64_t steady_since_usec,
		    struct retention_state *state, struct error *error);
