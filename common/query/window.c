// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which buckets answer a window: the coarsest tier that fits, and finer ones at the edges.
 *
 * A bucket knows its first and last hit. So an edge inside a bucket is exact as long as no row has hits
 * on both sides of it, which the daemon ensures for a mark. Any other edge moves outwards.
 */
#include "common/query/internal.h"
#include "common/times.h"

/* Each is a multiple of the next tier's span: cover() leaves no part of a bucket to a tier that is gone. */
struct tiers {
	uint64_t kept_since_usec[N_TIERS];
};

static uint64_t round_down(uint64_t usec, uint64_t span)
{
	return usec - usec % span;
}

static uint64_t round_up(uint64_t usec, uint64_t span)
{
	return round_down(usec + span - 1, span);
}

static int read_tiers(struct query *query, struct tiers *tiers)
{
	AUTO(statement) statement =
		db_prepare(query->db, "SELECT kept_since_usec FROM tiers ORDER BY span_usec");
	int r = 0;

	for (size_t i = 0; i < N_TIERS && (r = db_step(query->db, statement, query->error)) > 0; i++)
		tiers->kept_since_usec[i] = db_number(statement, 0);
	return MIN(r, 0);
}

/* 1 if a row of the tier has hits on both sides of the edge. */
static int is_straddled(struct query *query, uint64_t span, uint64_t edge)
{
	AUTO(statement) rows =
		db_prepare(query->db, "SELECT 1 FROM buckets WHERE span_usec = ?1 AND start_usec >= ?2"
				      " AND start_usec < ?3 AND first_usec < ?3 AND last_usec >= ?3");

	return db_step(query->db, db_bind(rows, "nnn", span, round_down(edge, span), edge), query->error);
}

/* Rounding stops where the edge's coverage does, or it would add time in which nothing was watched. */
static int round_within_coverage(struct query *query, uint64_t span, uint64_t *edge, uint64_t rounded)
{
	AUTO(statement) around =
		db_prepare(query->db, "SELECT max(start_usec, min(end_usec, ?2)) FROM coverage"
				      " WHERE start_usec <= ?1 AND end_usec >= ?1 ORDER BY start_usec DESC");
	int r = db_step(query->db, db_bind(around, "nn", *edge, rounded), query->error);

	*edge = rounded;
	if (r > 0 && (r = is_straddled(query, span, db_number(around, 0))) == 0)
		*edge = db_number(around, 0);
	return MIN(r, 0);
}

static uint64_t finest_span_at(const struct tiers *tiers, uint64_t usec)
{
	size_t tier = 0;

	while (tier + 1 < N_TIERS && tiers->kept_since_usec[tier] > usec)
		tier++;
	return tier_span_usec[tier];
}

static int settle_edge(struct query *query, const struct tiers *tiers, uint64_t *edge,
		       uint64_t (*round)(uint64_t, uint64_t))
{
	uint64_t span = finest_span_at(tiers, *edge);
	int r = is_straddled(query, span, *edge);

	return r > 0 ? round_within_coverage(query, span, edge, round(*edge, span)) : r;
}

static void cover(struct window *window, const struct tiers *tiers, size_t tier, uint64_t from, uint64_t to)
{
	uint64_t span = tier_span_usec[tier];
	/* Where the finer tier is gone, the bucket around the edge has to serve. */
	bool has_finer_at_from = tier > 0 && tiers->kept_since_usec[tier - 1] <= from;
	bool has_finer_at_to = tier > 0 && tiers->kept_since_usec[tier - 1] <= round_down(to, span);
	uint64_t first = has_finer_at_from ? round_up(from, span) : round_down(from, span);
	uint64_t last = has_finer_at_to ? round_down(to, span) : round_up(to, span);

	if (from >= to)
		return;
	if (first >= last && tier > 0) {
		cover(window, tiers, tier - 1, from, to);
		return;
	}
	if (window->n_pieces < ARRAY_SIZE(window->pieces))
		window->pieces[window->n_pieces++] = (struct piece){ span, first, last };
	if (has_finer_at_from)
		cover(window, tiers, tier - 1, from, first);
	if (has_finer_at_to)
		cover(window, tiers, tier - 1, last, to);
}

static int fill_in_defaults(struct query *query)
{
	struct window *window = &query->window;
	uint64_t first =
		db_query_number(query->db, "SELECT " SQL_COVERED_FROM("min(start_usec)") " FROM coverage");
	uint64_t end = query->live_usec ?: db_query_number(query->db, "SELECT max(end_usec) FROM coverage");
	uint64_t now = query->live_usec ?: MAX(end, query_now_usec(query->db));

	if (query->has_since && query->has_until && window->since_usec > window->until_usec)
		return fail(query->error, -EINVAL, "the window ends (%s) before it starts (%s)",
			    format_time(window->until_usec, false).text,
			    format_time(window->since_usec, false).text);
	if (query->has_since && window->since_usec > now + USEC_PER_SEC)
		return fail(query->error, -EINVAL, "the window starts at %s, after %s (%s)",
			    format_time(window->since_usec, false).text,
			    query->from_capture ? "the capture's end" : "the present",
			    format_time(now, false).text);
	if (!query->has_until)
		window->until_usec = query->has_since && window->since_usec > end ? now : end;
	window->until_usec = MIN(window->until_usec, now);
	if (!query->has_since) {
		uint64_t hour_before = window->until_usec - MIN(window->until_usec, USEC_PER_HOUR);

		window->since_usec = query->live_usec ? hour_before : 0;
		/* A window wholly before the records must still show that it was not watched. */
		window->since_usec =
			first <= window->until_usec ? MAX(window->since_usec, first) : hour_before;
	}
	window->since_usec = MIN(window->since_usec, window->until_usec);
	return 0;
}

int window_resolve(struct query *query)
{
	struct window *window = &query->window;
	struct tiers tiers = { 0 };
	int r;

	if ((r = read_tiers(query, &tiers)) < 0 || (r = fill_in_defaults(query)) < 0 ||
	    (r = settle_edge(query, &tiers, &window->since_usec, round_down)) < 0 ||
	    (r = settle_edge(query, &tiers, &window->until_usec, round_up)) < 0)
		return r;
	/* Rounding must not reach out of the records, where nothing was watched. */
	uint64_t first =
		db_query_number(query->db, "SELECT " SQL_COVERED_FROM("min(start_usec)") " FROM coverage");

	cover(window, &tiers, N_TIERS - 1, window->since_usec, window->until_usec);
	if (!query->has_since && first <= window->until_usec)
		window->since_usec = MAX(window->since_usec, first);
	return 0;
}

int window_slice(struct query *query, uint64_t *interval_usec)
{
	struct window *window = &query->window;
	struct tiers tiers = { 0 };
	size_t tier = N_TIERS - 1;
	int r = read_tiers(query, &tiers);

	if (r < 0)
		return r;
	*interval_usec = MAX(*interval_usec, finest_span_at(&tiers, window->since_usec));
	while (tier > 0 && tier_span_usec[tier] > *interval_usec)
		tier--;
	window->n_pieces = 0;
	cover(window, &tiers, tier, window->since_usec, window->until_usec);
	return 0;
}
