// SPDX-License-Identifier: GPL-2.0-or-later
/* What every part of a query is given: the records, the request, its window, and the answer so far. */
#pragma once

#include "common/base/names.h"
#include "common/base/packed_rows.h"
#include "common/base/times.h"
#include "common/db/db.h"
#include "common/db/schema.h"
#include "common/query/request.h"
#include "common/recording/recording.h"

/* The buckets of one tier that start in [from_usec, to_usec). */
struct piece {
	uint64_t span_usec, from_usec, to_usec;
};

/* They hold each hit of a window once, and at its edges hits outside it too. */
struct pieces {
	struct piece at[2 * N_TIERS];
	size_t count;
};

struct window {
	uint64_t since_usec, until_usec;
	/* Each class is thinned apart from the other. One that the query leaves out has no pieces. */
	struct pieces pieces[N_CLASSES];
};

struct query {
	/* NULL for Counters from the daemon's memory. */
	sqlite3 *db;
	/* As for query_run(). */
	uint64_t live_usec;
	/* NULL for a file. */
	struct recording *recording;
	bool from_capture;
	const struct request *request;
	/* Whether the answer takes in local hits. */
	bool with_local;
	/* The times that were asked for, with their defaults. The window is wider where buckets need that. */
	struct period asked;
	struct window window;
	/* The window was such a wider one, and is now the one that was asked for. */
	bool is_narrowed;
	/* Scans of buckets give each single hit as a bucket. */
	bool from_singles;

	struct names *names;
	struct error *error;
	json_object *answer;
	/* If not NULL, it gets the rows that the answer does not: all from a file, else later pages. */
	struct packed_rows *packed;
	/* Notes that leave the coverage complete. */
	json_object *remarks;
	/* Hits that the filters can neither take nor refuse. Some have no sender, and the rest are [other].
	 */
	uint64_t undecided_hits, senderless_hits;
	/* Hits that only an opposite filter kept out. */
	uint64_t ignored_hits;
	/* Hits that a filter on the pid kept out only because just their thread is known. */
	uint64_t processless_hits;
	/* Hits that may be as long as `min_stolen_ns`, and are left out: not kept singly, or not timed. */
	uint64_t unkept_hits, untimed_hits;
};

static inline void query_count_refused(struct query *query, enum filter_verdict verdict, uint64_t hits)
{
	query->undecided_hits += verdict == FILTER_UNDECIDED || verdict == FILTER_LACKS_SENDER ? hits : 0;
	query->senderless_hits += verdict == FILTER_LACKS_SENDER ? hits : 0;
	query->ignored_hits += verdict == FILTER_IGNORES ? hits : 0;
}

/* The classes of hits that the answer takes in. */
#define FOREACH_CLASS(class, query)                                                                          \
	for (enum hit_class(class) = CLASS_SENT;                                                             \
	     (class) <= ((query)->with_local ? CLASS_LOCAL : CLASS_SENT); (class)++)

/* As db_prepare(), with the SQL of sql_for_class(). */
static inline sqlite3_stmt *query_prepare(const struct query *query, enum hit_class class, const char *sql)
{
	AUTO(string) text = sql_for_class(class, sql);

	return db_prepare(query->db, text);
}
