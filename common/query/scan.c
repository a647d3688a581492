// SPDX-License-Identifier: GPL-2.0-or-later
/* Walks the buckets of a window. Grouping in a hash table is several times faster than SQLite's GROUP BY. */
#include "common/query/internal.h"
#include "common/table.h"

#define SENDER_CACHE_MAX 65536

struct known_sender {
	uint64_t id;
	struct sender sender;
	bool passes;
};

struct scan {
	struct query *query;
	struct table *senders;
	sqlite3_stmt *select_sender;
};

static int find_sender(struct scan *scan, uint64_t id, const struct known_sender **ret)
{
	struct query *query = scan->query;
	struct known_sender *known = table_find(scan->senders, &id);

	if (!known) {
		int r = db_step(query->db, db_bind(scan->select_sender, "n", id), query->error);

		if (r < 0)
			return r;
		known = table_put_evicting(scan->senders, &id);
		for (int i = 0; r > 0 && i < N_FIELDS; i++)
			known->sender.field[i] =
				names_intern(query->names, db_text(scan->select_sender, i + 1));
		known->passes = filter_passes(&query->filter, &known->sender);
	}
	*ret = known;
	return 0;
}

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

int scan_buckets(struct query *query, int (*visit)(void *context, const struct bucket *bucket), void *context)
{
	AUTO(table) senders = table_new(sizeof(uint64_t), sizeof(struct known_sender), SENDER_CACHE_MAX);
	AUTO(statement) select_sender =
		db_prepare(query->db, "SELECT id" SQL_SENDER_COLUMNS " FROM sender_names WHERE id = ?");
	AUTO(statement) rows = db_prepare(query->db, "SELECT cpu, sender, hits, ipis, first_usec, last_usec, "
						     "pid, tid, stolen_ns, max_ns FROM buckets"
						     " WHERE span_usec = ? AND start_usec >= ? AND "
						     "start_usec < ? AND last_usec >= ? AND first_usec < ?"
						     " AND isolated >= ?");
	struct scan scan = { query, senders, select_sender };
	const struct window *window = &query->window;
	int r = 0;

	for (const struct piece *piece = window->pieces; r == 0 && piece < window->pieces + window->n_pieces;
	     piece++) {
		db_bind(rows, "nnnnnn", piece->span_usec, piece->from_usec, piece->to_usec,
			window->since_usec, window->until_usec, (uint64_t)query->only_isolated);
		while ((r = db_step(query->db, rows, query->error)) > 0) {
			unsigned int cpu = (unsigned int)db_number(rows, 0);
			const struct known_sender *known;

			if (!query_wants_cpu(query, cpu))
				continue;
			if ((r = find_sender(&scan, db_number(rows, 1), &known)) < 0)
				return r;
			if (known->passes && (r = visit(context, &(struct bucket){ cpu, &known->sender,
										   read_totals(rows) })) < 0)
				return r;
		}
	}
	return r;
}
