// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which buckets answer a window: the coarsest tier that fits, and finer ones at the edges.
 *
 * A bucket knows its first and last hit. So an edge inside a bucket is exact as long as no row has hits
 * on both sides of it, which the daemon ensures for a mark. Any other edge moves outwards.
 */
#include "common/query/window.h"

#include "common/base/times.h"
#include "common/db/bucket_rows.h"

/* The span of the finest tier that is left at each edge of the window. */
struct finest {
	uint64_t at_since, at_until;
};

static uint64_t round_down(uint64_t usec, uint64_t span)
{
	return usec - usec % MAX(span, 1);
}

static uint64_t round_up(uint64_t usec, uint64_t span)
{
	return round_down(usec + span - 1, span);
}

static int read_span(struct query *query, enum hit_class class, const char *sql, uint64_t from, uint64_t to,
		     uint64_t *ret)
{
	AUTO(statement) row = query_prepare(query, class, sql);
	int r = db_step(query->db, db_bind(row, "nn", from, to), query->error);

	*ret = MAX(r > 0 ? db_number(row, 0) : 0, tier_span_usec[0]);
	return MIN(r, 0);
}

static int straddles(void *context, const struct bucket_row *row)
{
	const uint64_t *edge = context;

	return row->totals.first_usec < *edge && row->totals.last_usec >= *edge;
}

/* 1 if a row of the tier has hits on both sides of the edge. */
static int is_straddled(struct query *query, enum hit_class class, uint64_t span, uint64_t edge)
{
	struct row_range before = { class, span, round_down(edge, span), edge, false, false };

	if (before.from_usec == edge)
		return 0;
	return bucket_rows_visit(query->db, &before, straddles, &edge, query->error);
}

/* Rounding stops where the edge's coverage does, or it would add time in which nothing was watched. */
static int round_within_coverage(struct query *query, enum hit_class class, uint64_t span, uint64_t *edge,
				 uint64_t rounded)
{
	AUTO(statement) around =
		db_prepare(query->db, "SELECT max(start_usec, min(end_usec, ?2)) FROM coverage"
				      " WHERE start_usec <= ?1 AND end_usec >= ?1 ORDER BY start_usec DESC");
	int r = db_step(query->db, db_bind(around, "nn", *edge, rounded), query->error);

	*edge = rounded;
	if (r > 0 && (r = is_straddled(query, class, span, db_number(around, 0))) == 0)
		*edge = db_number(around, 0);
	return MIN(r, 0);
}

typedef uint64_t rounding(uint64_t usec, uint64_t span);

static int settle_for_class(struct query *query, enum hit_class class, uint64_t *edge, rounding *round)
{
	uint64_t span;
	int r = read_span(query, class, SQL_FINEST_SPAN_AT, *edge, 0, &span)
			?: is_straddled(query, class, span, *edge);

	return r > 0 ? round_within_coverage(query, class, span, edge, round(*edge, span)) : r;
}

/* An edge that moved for one class can land inside a coarser bucket of the other, once for each tier. */
static int settle_edge(struct query *query, uint64_t *edge, rounding *round)
{
	for (size_t turn = 0; turn < N_TIERS; turn++) {
		int r = settle_for_class(query, CLASS_SENT, edge, round);
		uint64_t for_sent = *edge;

		if (r == 0 && query->with_local)
			r = settle_for_class(query, CLASS_LOCAL, edge, round);
		if (r < 0 || *edge == for_sent)
			return r;
	}
	return 0;
}

static void cover(struct pieces *pieces, const struct finest *finest, size_t tier, uint64_t from, uint64_t to)
{
	uint64_t span = tier_span_usec[tier];
	/* Where the finer tier is gone, the bucket around the edge has to serve. */
	bool has_finer_at_from = tier > 0 && finest->at_since < span;
	bool has_finer_at_to = tier > 0 && finest->at_until < span;
	uint64_t first = has_finer_at_from ? round_up(from, span) : round_down(from, span);
	uint64_t last = has_finer_at_to ? round_down(to, span) : round_up(to, span);

	if (from >= to)
		return;
	if (first >= last && tier > 0) {
		cover(pieces, finest, tier - 1, from, to);
		return;
	}
	if (pieces->count < ARRAY_SIZE(pieces->at))
		pieces->at[pieces->count++] = (struct piece){ span, first, last };
	if (has_finer_at_from)
		cover(pieces, finest, tier - 1, from, first);
	if (has_finer_at_to)
		cover(pieces, finest, tier - 1, last, to);
}

/* `span_at_until` is that of a tier which may serve at the end although finer ones are there; or 0. */
static int choose_pieces(struct query *query, enum hit_class class, size_t coarsest_tier,
			 uint64_t span_at_until)
{
	struct window *window = &query->window;
	struct finest finest;
	int r;

	if ((r = read_span(query, class, SQL_FINEST_SPAN_AT, window->since_usec, 0, &finest.at_since)) < 0 ||
	    (r = read_span(query, class, SQL_FINEST_SPAN_AT, window->until_usec, 0, &finest.at_until)) < 0)
		return r;
	finest.at_until = MAX(finest.at_until, span_at_until);
	window->pieces[class].count = 0;
	cover(&window->pieces[class], &finest, coarsest_tier, window->since_usec, window->until_usec);
	return 0;
}

static int choose_all_pieces(struct query *query, size_t coarsest_tier)
{
	int r = 0;

	FOREACH_CLASS (class, query)
		r = r ?: choose_pieces(query, class, coarsest_tier, 0);
	return r;
}

int window_choose_pieces(struct query *query, enum hit_class class)
{
	return choose_pieces(query, class, N_TIERS - 1, 0);
}

/* `first` is where the records start. */
static int fill_in_defaults(struct query *query, uint64_t first)
{
	struct window *window = &query->window;
	bool looks_ahead =
		(query->request->has_since && window->since_usec > query->live_usec + USEC_PER_SEC) ||
		(query->request->has_until && window->until_usec > query->live_usec + USEC_PER_SEC);
	/* After the clock was set back, there are records of times that are yet to come. */
	uint64_t last = !query->live_usec || looks_ahead
				? db_query_number(query->db, "SELECT max(end_usec) FROM coverage")
				: 0;
	uint64_t end = MAX(query->live_usec, last);
	uint64_t now = query->live_usec || query->from_capture ? end : MAX(end, wall_clock_usec());

	if (query->request->has_since && query->request->has_until && window->since_usec > window->until_usec)
		return fail(query->error, -EINVAL, "the window ends (%s) before it starts (%s)",
			    format_time(window->until_usec, false).text,
			    format_time(window->since_usec, false).text);
	if (query->request->has_since && window->since_usec > now + USEC_PER_SEC)
		return fail(query->error, -EINVAL, "the window starts at %s, after %s (%s)",
			    format_time(window->since_usec, false).text,
			    query->from_capture ? "the capture's end" : "the present",
			    format_time(now, false).text);
	if (!query->request->has_until)
		window->until_usec = query->request->has_since && window->since_usec > end ? now : end;
	window->until_usec = MIN(window->until_usec, now);
	if (!query->request->has_since) {
		uint64_t hour_before = window->until_usec - MIN(window->until_usec, USEC_PER_HOUR);

		window->since_usec = query->live_usec ? hour_before : 0;
		/* A window wholly before the records must still show that it was not watched. */
		window->since_usec =
			first <= window->until_usec ? MAX(window->since_usec, first) : hour_before;
	}
	window->since_usec = MIN(window->since_usec, window->until_usec);
	return 0;
}

int window_resolve_period(struct query *query, struct period asked)
{
	struct window *window = &query->window;
	int r;

	query->asked = asked;
	query->is_narrowed = query->from_singles = false;
	*window = (struct window){ .since_usec = asked.from_usec, .until_usec = asked.to_usec };
	if ((r = settle_edge(query, &window->since_usec, round_down)) < 0 ||
	    (r = settle_edge(query, &window->until_usec, round_up)) < 0)
		return r;
	return choose_all_pieces(query, N_TIERS - 1);
}

int window_resolve(struct query *query)
{
	struct window *window = &query->window;
	uint64_t first = db_query_number(query->db, "SELECT min(start_usec) FROM coverage");
	int r;

	*window = (struct window){ .since_usec = query->request->since_usec,
				   .until_usec = query->request->until_usec };
	if ((r = fill_in_defaults(query, first)) < 0 ||
	    (r = window_resolve_period(query, (struct period){ window->since_usec, window->until_usec })) < 0)
		return r;
	/* Rounding must not reach out of the records, where nothing was watched. */
	if (!query->request->has_since && first <= window->until_usec)
		window->since_usec = MAX(window->since_usec, first);
	/* The start that nobody asked for is as good where the buckets put it. */
	if (!query->request->has_since)
		query->asked.from_usec = MIN(window->since_usec, query->asked.to_usec);
	return 0;
}

static int coarsen_end(struct query *query, enum hit_class class)
{
	for (size_t tier = N_TIERS - 1; tier > 0; tier--) {
		int r = is_straddled(query, class, tier_span_usec[tier], query->window.until_usec);

		if (r <= 0)
			return r ?: choose_pieces(query, class, N_TIERS - 1, tier_span_usec[tier]);
	}
	return 0;
}

int window_coarsen_end(struct query *query)
{
	int r = 0;

	FOREACH_CLASS (class, query)
		r = r ?: coarsen_end(query, class);
	return r;
}

int window_slice(struct query *query, uint64_t *interval_usec)
{
	struct window *window = &query->window;
	size_t tier = N_TIERS - 1;

	FOREACH_CLASS (class, query) {
		uint64_t span;
		int r = read_span(query, class,
				  "SELECT max(span_usec) FROM @thinned"
				  " WHERE start_usec + span_usec > ? AND start_usec < ?",
				  window->since_usec, window->until_usec, &span);

		if (r < 0)
			return r;
		*interval_usec = MAX(*interval_usec, span);
	}
	while (tier > 0 && tier_span_usec[tier] > *interval_usec)
		tier--;
	return choose_all_pieces(query, tier);
}
