// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/scan.h"

#include "common/base/times.h"
#include "common/db/bucket_rows.h"
#include "common/query/senders.h"
#include "common/query/single_hits.h"
#include "common/query/window.h"

struct class_scan {
	struct query *query;
	enum hit_class class;
	struct senders *senders;
	bucket_visitor *visit;
	void *context;
};

static bool is_asked_for(const struct query *query, const struct bucket_row *row)
{
	if (!request_wants_cpu(query->request, (unsigned int)row->key.cpu))
		return false;
	/* A piece can reach beyond the window, where no row has hits on both sides of the edge. */
	return row->totals.last_usec >= query->window.since_usec &&
	       row->totals.first_usec < query->window.until_usec;
}

static int visit_pieces(const struct query *query, enum hit_class class, bool with_histograms,
			row_visitor *visit, void *context)
{
	const struct pieces *pieces = &query->window.pieces[class];
	int r = 0;

	for (const struct piece *piece = pieces->at; r == 0 && piece < pieces->at + pieces->count; piece++) {
		struct row_range range = { class,          piece->span_usec, piece->from_usec,
					   piece->to_usec, with_histograms,  query->request->only_isolated };

		r = bucket_rows_visit(query->db, &range, visit, context, query->error);
	}
	return r;
}

static int take_row(void *context, const struct bucket_row *row)
{
	const struct class_scan *scan = context;
	const struct sender *sender;

	if (!is_asked_for(scan->query, row))
		return 0;

	int r = senders_find(scan->senders, row->key.sender, &sender);

	if (r == 0)
		query_count_refused(scan->query, senders_verdict(scan->senders), row->totals.hits);
	if (r <= 0)
		return r;
	r = scan->visit(scan->context,
			&(struct bucket){ (unsigned int)row->key.cpu, scan->class, sender, row->totals,
					  row->histograms, row->histograms_size, NULL });
	return MIN(r, 0);
}

static int scan_class(struct query *query, enum hit_class class, bool with_histograms, bucket_visitor *visit,
		      void *context)
{
	AUTO(senders) senders = senders_new(query);

	return visit_pieces(query, class, with_histograms, take_row,
			    &(struct class_scan){ query, class, senders, visit, context });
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
		.hit = hit,
		.totals = { 1, hit->ipi, usec, usec, stolen_ns, stolen_ns, hit->pid, hit->tid,
			    single_hit_has(hit, MEASURE_STOLEN), hit->interrupt },
	};

	return scan->visit(scan->context, &bucket);
}

static int scan(struct query *query, bool with_histograms, bucket_visitor *visit, void *context)
{
	int r = 0;

	query->undecided_hits = query->senderless_hits = query->ignored_hits = query->processless_hits = 0;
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

struct local_count {
	struct query query;
	uint64_t hits;
};

static int count_row(void *context, const struct bucket_row *row)
{
	struct local_count *count = context;

	if (is_asked_for(&count->query, row))
		count->hits += row->totals.hits;
	return 0;
}

int scan_count_local(const struct query *query, uint64_t *ret)
{
	struct local_count count = { *query, 0 };
	int r = window_choose_pieces(&count.query, CLASS_LOCAL)
			?: visit_pieces(&count.query, CLASS_LOCAL, false, count_row, &count);

	*ret = count.hits;
	return r;
}
