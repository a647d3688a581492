// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/scan.h"

#include "common/base/times.h"
#include "common/query/senders.h"
#include "common/query/single_hits.h"
#include "common/query/window.h"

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
		.interrupts = db_number(row, 10),
	};
}

static int take_row(struct query *query, struct senders *senders, sqlite3_stmt *row, struct bucket *bucket)
{
	bucket->cpu = (unsigned int)db_number(row, 0);
	if (!request_wants_cpu(query->request, bucket->cpu))
		return 0;
	bucket->totals = read_totals(row);
	/* A piece can reach beyond the window, where no row has hits on both sides of the edge. */
	if (bucket->totals.last_usec < query->window.since_usec ||
	    bucket->totals.first_usec >= query->window.until_usec)
		return 0;

	int r = senders_find(senders, db_number(row, 1), &bucket->sender);

	if (r == 0)
		query_count_refused(query, senders_verdict(senders), bucket->totals.hits);
	return r;
}

static int scan_class(struct query *query, enum hit_class class, bool with_histograms, bucket_visitor *visit,
		      void *context)
{
	AUTO(senders) senders = senders_new(query);
	AUTO(string) sql = xasprintf(
		"SELECT cpu, sender, hits, ipis, first_usec, last_usec, pid, tid, stolen_ns, max_ns,"
		" ifnull(interrupts, ipis)%s"
		" FROM @buckets WHERE span_usec = ? AND start_usec >= ? AND start_usec < ?%s",
		with_histograms ? ", histograms" : "", query->request->only_isolated ? " AND isolated" : "");
	AUTO(statement) rows = query_prepare(query, class, sql);
	const struct pieces *pieces = &query->window.pieces[class];
	struct bucket bucket = { .class = class };
	int r = 0;

	for (const struct piece *piece = pieces->at; r == 0 && piece < pieces->at + pieces->count; piece++) {
		db_bind(rows, "nnn", piece->span_usec, piece->from_usec, piece->to_usec);
		while ((r = db_step(query->db, rows, query->error)) > 0) {
			r = take_row(query, senders, rows, &bucket);
			if (r > 0 && with_histograms) {
				/* Fetching a blob can change its size, so that comes second. */
				bucket.histograms = sqlite3_column_blob(rows, 11);
				bucket.histograms_size = (size_t)sqlite3_column_bytes(rows, 11);
			}
			if (r > 0)
				r = visit(context, &bucket);
			if (r < 0)
				return r;
		}
	}
	return r;
}

struct singles_scan {
	bucket_visitor *visit;
	void *context;
};

static int visit_as_bucket(void *context, const struct single_hit *hit)
{
	const struct singles_scan *scan = context;
	uint64_t usec = hit->place.time_ns / NSEC_PER_USEC, stolen_ns = hit->ns[MEASURE_STOLEN];
	struct bucket bucket = {
		.cpu = hit->cpu,
		.class = kind_is_local(hit->sender.field[FIELD_KIND]) ? CLASS_LOCAL : CLASS_SENT,
		.sender = &hit->sender,
		.totals = { 1, hit->ipi, usec, usec, stolen_ns, stolen_ns, hit->pid, hit->tid,
			    single_hit_has(hit, MEASURE_STOLEN), hit->interrupt },
	};

	return scan->visit(scan->context, &bucket);
}

static int scan(struct query *query, bool with_histograms, bucket_visitor *visit, void *context)
{
	int r = 0;

	query->undecided_hits = query->ignored_hits = 0;
	if (query->from_singles)
		return scan_single_hits(query, &(struct single_range){ .counts_refused = true },
					visit_as_bucket, &(struct singles_scan){ visit, context });
	FOREACH_CLASS (class, query)
		r = r ?: scan_class(query, class, with_histograms, visit, context);
	return r;
}

int scan_buckets(struct query *query, bucket_visitor *visit, void *context)
{
	return scan(query, false, visit, context);
}

int scan_histograms(struct query *query, bucket_visitor *visit, void *context)
{
	return scan(query, true, visit, context);
}

int scan_count_local(const struct query *query, uint64_t *ret)
{
	struct query local = *query;
	const struct window *window = &local.window;
	const struct pieces *pieces = &window->pieces[CLASS_LOCAL];
	AUTO(statement) rows = db_prepare(
		query->db, "SELECT cpu, hits FROM local_buckets WHERE span_usec = ? AND start_usec >= ?"
			   " AND start_usec < ? AND last_usec >= ? AND first_usec < ? AND isolated >= ?");
	int r = window_choose_pieces(&local, CLASS_LOCAL);

	*ret = 0;
	for (const struct piece *piece = pieces->at; r == 0 && piece < pieces->at + pieces->count; piece++) {
		db_bind(rows, "nnnnnn", piece->span_usec, piece->from_usec, piece->to_usec,
			window->since_usec, window->until_usec, (uint64_t)query->request->only_isolated);
		while ((r = db_step(query->db, rows, query->error)) > 0)
			if (request_wants_cpu(query->request, (unsigned int)db_number(rows, 0)))
				*ret += db_number(rows, 1);
	}
	return r;
}
