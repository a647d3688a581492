// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the database within Retention= and MaxDatabaseSize=. It is part of the store, and runs on its thread.
 */
#pragma once

#include "common/db.h"

struct retention {
	/* 0 prunes nothing, as for a capture. */
	uint64_t now_usec;
	uint64_t keep_usec, max_bytes;
};

/* Zeroed at first. */
struct retention_state {
	uint64_t aged_minute, swept_day, max_bytes;
};

/* Outside any transaction. It works in small ones, so that the log stays small too. */
int retention_apply(sqlite3 *db, const struct retention *retention, struct retention_state *state,
		    struct error *error);
