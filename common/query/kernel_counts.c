// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/kernel_counts.h"

#include "common/query/window.h"

int kernel_counts_visit(const struct query *query, enum hit_class class, uint64_t from_usec, uint64_t to_usec,
			kernel_count_visitor *visit, void *context)
{
	AUTO(statement) rows = query_prepare(query, class,
					     "SELECT cpu, kernel_# FROM @interrupts"
					     " WHERE span_usec = ? AND start_usec >= ? AND start_usec < ?");
	struct query part = *query;
	const struct pieces *pieces = &part.window.pieces[class];

	part.window = (struct window){ .since_usec = from_usec, .until_usec = to_usec };

	int r = window_choose_pieces(&part, class);

	for (const struct piece *piece = pieces->at; r == 0 && piece < pieces->at + pieces->count; piece++) {
		/* Only the finest tier is split at marks. */
		bool reaches_in =
			piece->span_usec > tier_span_usec[0] && from_usec == query->window.since_usec;

		db_bind(rows, "nnn", piece->span_usec,
			reaches_in ? piece->from_usec : MAX(piece->from_usec, from_usec),
			MIN(piece->to_usec, to_usec));
		while ((r = db_step(query->db, rows, query->error)) > 0)
			if (db_number(rows, 0) < CPUS_MAX)
				visit(context, (unsigned int)db_number(rows, 0), db_number(rows, 1));
	}
	return r;
}
