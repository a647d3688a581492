// SPDX-License-Identifier: GPL-2.0-or-later
/* What every part of a query is given: the records, the request, its window, and the answer so far. */
#pragma once

#include "common/base/names.h"
#include "common/base/packed_rows.h"
#include "common/db/db.h"
#include "common/db/schema.h"
#include "common/query/request.h"

/* The buckets of one tier that start in [from_usec, to_usec). */
struct piece {
	uint64_t span_usec, from_usec, to_usec;
};

struct window {
	uint64_t since_usec, until_usec;
	/* They hold each hit of the window once, and at its edges hits outside it too. */
	struct piece pieces[2 * N_TIERS];
	size_t n_pieces;
};

struct query {
	/* NULL for Counters from the daemon's memory. */
	sqlite3 *db;
	/* As for query_run(). */
	uint64_t live_usec;
	bool from_capture;
	const struct request *request;
	struct window window;

	struct names *names;
	struct error *error;
	json_object *answer;
	/* If not NULL, it gets the rows that the answer does not: all from a file, else those of later pages.
	 */
	struct packed_rows *packed;
	/* Notes that leave the coverage complete. */
	json_object *remarks;
	/* Hits whose sender is folded into [other], so that the filters can neither take nor refuse them. */
	uint64_t undecided_hits;
};
