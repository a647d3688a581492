// SPDX-License-Identifier: GPL-2.0-or-later
/* Walks the buckets of a window. Grouping in a hash table is several times faster than SQLite's GROUP BY. */
#include "common/query/internal.h"

static struct totals read_totals(sqlite3_stmt *row)
{
	return (struct totals){
		.hits = db_number(row, 2),
		.ipis = db_number(row, 3),
		.first_usec = db_number(row, 4),
		.last_usec = db_number(row, 5),
		.pid = (uint32_t)db_number(row, 6),
		.tid = (uint32_t)db_number(row, 7),
		.has_cost = !db_is_null(row, 8),
		.stolen_ns = db_number(row, 8),
		.max_ns = db_number(row, 9),
	};
}

static struct bucket read_bucket(sqlite3_stmt *row, const struct sender *sender)
{
	/* Fetching a blob can change its size, so that comes second. */
	const uint8_t *histograms = sqlite3_column_blob(row, 10);

	return (struct bucket){
		.cpu = (unsigned int)db_number(row, 0),
		.sender = sender,
		.totals = read_totals(row),
		.histograms = histograms,
		.histograms_size = (size_t)sqlite3_column_bytes(row, 10),
	};
}

int scan_buckets(struct query *query, int (*visit)(void *context, const struct bucket *bucket), void *context)
{
	AUTO(senders) senders = senders_new(query);
	AUTO(statement) rows = db_prepare(query->db, "SELECT cpu, sender, hits, ipis, first_usec, last_usec, "
						     "pid, tid, stolen_ns, max_ns, histograms FROM buckets"
						     " WHERE span_usec = ? AND start_usec >= ? AND "
						     "start_usec < ? AND last_usec >= ? AND first_usec < ?"
						     " AND isolated >= ?");
	const struct window *window = &query->window;
	int r = 0;

	query->undecided_hits = 0;
	for (const struct piece *piece = window->pieces; r == 0 && piece < window->pieces + window->n_pieces;
	     piece++) {
		db_bind(rows, "nnnnnn", piece->span_usec, piece->from_usec, piece->to_usec,
			window->since_usec, window->until_usec, (uint64_t)query->only_isolated);
		while ((r = db_step(query->db, rows, query->error)) > 0) {
			unsigned int cpu = (unsigned int)db_number(rows, 0);
			const struct sender *sender;

			if (!query_wants_cpu(query, cpu))
				continue;
			if ((r = senders_find(senders, db_number(rows, 1), &sender)) > 0) {
				struct bucket bucket = read_bucket(rows, sender);

				r = visit(context, &bucket);
			} else if (r == 0 && senders_is_undecided(senders)) {
				query->undecided_hits += db_number(rows, 2);
			}
			if (r < 0)
				return r;
		}
	}
	return r;
}
