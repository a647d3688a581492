// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * In time order, the first page counts the window, and its cursor carries the counts and the place that
 * was reached. So all pages together read the window twice. A follower's cursor goes on by time, which gives
 * it all that the flight recorder has. After the clock was set back it goes on in the order of storing.
 */
#include "common/query/events.h"

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/hit_row.h"
#include "common/query/kept.h"
#include "common/query/scan.h"

/* Rows in one answer, over all its pages. A follower's later answers have no limit. */
#define EVENTS_MAX 100000
/* Rows to sort are cut down to the limit when there are this many more. */
#define SORT_SLACK 1024
#define NO_LIMIT UINT64_MAX

/* What a cursor holds beyond the window. */
enum {
	RESUME_FOLLOWING,
	RESUME_TIME_NS,
	RESUME_ID,
	RESUME_STORED,
	RESUME_DROPPED,
	N_RESUME,
};

struct events {
	struct query *query;
	struct listing listing;
	struct hit_stacks *stacks;
	/* Where the page starts, and then how far it has come. */
	struct single_range range;
	uint64_t limit;
	/* Of the hits in the window that pass the filters. */
	uint64_t stored;
	struct kept kept;
	/* On this page and those before it. */
	uint64_t given;
	/* When the longest hits are wanted: what one has to exceed. */
	uint64_t floor_ns;
};

static int ignore_bucket(UNUSED void *context, UNUSED const struct bucket *bucket)
{
	return 0;
}

static int narrow_window(struct events *events)
{
	struct query *query = events->query;
	int r = kept_count(query, &events->kept);

	kept_narrow_window(query, &events->kept);
	/* For the exact number of hits that the filters refuse. */
	if (r == 0 && query->from_singles &&
	    (query->ignored_hits || query->undecided_hits || request_has_single_keys(query->request)))
		r = scan_buckets(query, ignore_bucket, NULL);
	return r;
}

/* Latest first, so the hit after the last that fits is where the answer starts. */
static int count_stored(void *context, const struct single_hit *hit)
{
	struct events *events = context;

	if (events->stored++ == events->limit)
		events->range.after = hit->place;
	return 0;
}

static int count_window(struct events *events)
{
	return narrow_window(events)
		       ?: scan_single_hits(events->query,
					   &(struct single_range){ .order = ORDER_LATEST_FIRST },
					   count_stored, events);
}

/* Ids are given out again once the table was emptied, or in a new database. */
static int is_still_stored(struct query *query, struct place place)
{
	AUTO(statement) row = db_prepare(query->db, "SELECT 1 FROM events WHERE id = ? AND time_ns = ?");

	return db_step(query->db, db_bind(row, "nn", place.id, place.time_ns), query->error);
}

/* The last hit that was stored for a time before the window's end. The + keeps SQLite off the index. */
static int find_last_stored(struct query *query, struct place *place)
{
	AUTO(statement) row =
		db_prepare(query->db, "SELECT time_ns, id FROM events WHERE id > ? AND +time_ns < ?"
				      " ORDER BY id DESC");
	int r = db_step(query->db, db_bind(row, "nn", place->id, query->window.until_usec * NSEC_PER_USEC),
			query->error);

	if (r > 0)
		*place = (struct place){ db_number(row, 0), db_number(row, 1) };
	return MIN(r, 0);
}

/* Whether no time that a follower has passed can come again. */
static bool can_follow_by_time(const struct query *query)
{
	return query->recording &&
	       query->asked.from_usec * NSEC_PER_USEC > query->recording->repeated_until_ns &&
	       db_query_number(query->db, "SELECT max(end_usec) FROM coverage") <= wall_clock_usec();
}

static int resume(struct events *events)
{
	struct query *query = events->query;
	struct single_range *range = &events->range;

	if (query->request->n_resume != N_RESUME)
		return request_refuse_cursor(query->error);
	range->after =
		(struct place){ query->request->resume[RESUME_TIME_NS], query->request->resume[RESUME_ID] };
	if (query->request->resume[RESUME_FOLLOWING]) {
		int r = can_follow_by_time(query) ? 0 : is_still_stored(query, range->after);

		if (r < 0)
			return r;
		events->limit = NO_LIMIT;
		range->order = r > 0 ? ORDER_AS_STORED : ORDER_BY_TIME;
	}
	/* The first page of a follower's next answer. */
	if (!query->request->has_until)
		return count_window(events);
	events->stored = query->request->resume[RESUME_STORED];
	events->kept.missing = query->request->resume[RESUME_DROPPED];
	events->given = query->request->offset;
	kept_narrow_window(query, &events->kept);
	return 0;
}

/* Returns 1 if the page is full. */
static int add_to_page(void *context, const struct single_hit *hit)
{
	struct events *events = context;

	if (listing_is_page_full(&events->listing))
		return 1;
	listing_add_row(events->query, &events->listing, &(struct hit_row){ *hit, events->stacks });
	events->range.after = hit->place;
	events->given++;
	return 0;
}

static void set_page_cursor(const struct events *events)
{
	const struct window *window = &events->query->window;
	const struct place *after = &events->range.after;
	AUTO(string) text = xasprintf(
		"%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%d:%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64,
		window->since_usec, window->until_usec, events->given, events->limit == NO_LIMIT,
		after->time_ns, after->id, events->stored, events->kept.missing);

	json_set_text(events->query->answer, "cursor", text);
}

static int set_follow_cursor(struct events *events)
{
	struct query *query = events->query;
	struct place *last = &events->range.last;
	int r = events->range.order == ORDER_AS_STORED ? 0 : find_last_stored(query, last);
	AUTO(string) text = xasprintf("%" PRIu64 "::0:1:%" PRIu64 ":%" PRIu64 ":0:0",
				      query->window.until_usec, last->time_ns, last->id);

	json_set_text(query->answer, "follow_cursor", text);
	return r;
}

/* The flight recorder and the size cap go on dropping hits while pages are read. */
static void count_dropped_meanwhile(struct events *events)
{
	uint64_t promised = MIN(events->stored, events->limit),
		 dropped = promised - MIN(promised, events->given);

	if (events->range.order == ORDER_AS_STORED || !events->query->request->offset)
		return;
	events->stored -= dropped;
	events->kept.missing += dropped;
}

static int answer_in_time_order(struct events *events)
{
	struct query *query = events->query;
	struct single_range *range = &events->range;
	int r = query->request->n_resume || query->request->offset ? resume(events) : count_window(events);

	if (r == 0 && range->order == ORDER_AS_STORED) {
		range->last = range->after;
		r = find_last_stored(query, &range->last);
	}
	if (r < 0)
		return r;
	listing_start_page(query, &events->listing);
	json_set_bool(query->answer, "truncated", events->stored > events->limit);
	if ((r = scan_single_hits(query, range, add_to_page, events)) > 0)
		set_page_cursor(events);
	if (r != 0)
		return MIN(r, 0);
	count_dropped_meanwhile(events);
	return query->live_usec ? set_follow_cursor(events) : 0;
}

static int cut_listing(struct events *events)
{
	const struct request *request = events->query->request;
	struct listing *listing = &events->listing;
	int r = listing_cut(events->query, listing);

	if (r == 0 && streq(request->sort, "stolen_ns") && request->sort_direction <= 0)
		events->floor_ns =
			((struct hit_row *)listing->rows[listing->n_rows - 1])->hit.ns[MEASURE_STOLEN];
	return r;
}

static int add_to_listing(void *context, const struct single_hit *hit)
{
	struct events *events = context;
	struct listing *listing = &events->listing;
	uint64_t limit = events->query->request->limit;

	events->stored++;
	if (events->floor_ns && hit->ns[MEASURE_STOLEN] <= events->floor_ns)
		return 0;
	if (listing->n_rows == EVENTS_MAX)
		return fail(events->query->error, -E2BIG,
			    "there are more than %d hits to sort; set a limit, filter, or shorten the window",
			    EVENTS_MAX);

	struct hit_row *row = NEW(struct hit_row, 1);

	*row = (struct hit_row){ *hit, events->stacks };
	listing->rows = grow(listing->rows, listing->n_rows, sizeof(*listing->rows));
	listing->rows[listing->n_rows++] = row;
	return limit && listing->n_rows / 2 > MAX(limit, SORT_SLACK) ? cut_listing(events) : 0;
}

static int answer_sorted(struct events *events)
{
	struct listing *listing = &events->listing;
	int r = narrow_window(events) ?: scan_single_hits(events->query, &events->range, add_to_listing, events) ?: listing_answer(events->query, listing);

	for (size_t i = 0; i < listing->n_rows; i++)
		free(listing->rows[i]);
	free(listing->rows);
	return r;
}

static void add_counts(const struct events *events)
{
	struct query *query = events->query;
	uint64_t dropped = events->kept.missing;
	const char *were = dropped == 1 ? "was" : "were";

	json_set_number(query->answer, "kept_hits", events->stored);
	json_set_number(query->answer, "dropped_hits", dropped);
	if (!dropped)
		return;
	json_set_bool(query->answer, "truncated", true);
	if (events->kept.is_upper_bound)
		json_push_text(query->remarks, "Up to %" PRIu64 " more hit%s %s not kept singly.", dropped,
			       plural(dropped), were);
	else
		json_push_text(query->remarks,
			       "%" PRIu64 " of %" PRIu64
			       " hits %s not kept singly; ipictl top counts them all.",
			       dropped, dropped + events->stored, were);
}

int query_events(struct query *query)
{
	AUTO(hit_stacks) stacks = hit_stacks_new(query);
	struct events events = {
		.query = query,
		.listing = { .default_sort = "time_usec", .cell = hit_row_cell },
		.stacks = stacks,
		.limit = MIN(query->request->limit ?: EVENTS_MAX, EVENTS_MAX),
	};

	if (query->request->n_by)
		return fail(query->error, -EINVAL, "by: single hits are not grouped; ask Top");
	hit_row_add_columns(&events.listing);
	if (query->request->whole) {
		listing_add_column(&events.listing, "time_ns");
		/* NO_LIMIT itself marks a follower. */
		events.limit = MIN(query->request->limit ?: NO_LIMIT, NO_LIMIT - 1);
	}

	int r = query->request->sort ? answer_sorted(&events) : answer_in_time_order(&events);

	add_counts(&events);
	return r ?: hit_stacks_result(stacks);
}
