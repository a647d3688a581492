// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * In time order, the first page counts the window, and its cursor carries the counts and the place that
 * was reached. So all pages together read the window twice. A follower's cursor goes on in the order of
 * storing, which misses nothing when the clock is set back or a commit comes late.
 */
#include "common/query/events.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/listing.h"
#include "common/query/scan.h"
#include "common/query/single_hits.h"

/* Rows in one answer, over all its pages. A follower's later answers have no limit. */
#define EVENTS_MAX 100000
/* Distinct ones among the hits that the daemon sorts. A page in time order holds fewer. */
#define STACKS_MAX 16384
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

struct known_stack {
	uint64_t id;
	/* Interned, with NULL after the last. NULL if the database lacks the stack. */
	const char **frames;
};

struct row {
	struct single_hit hit;
	const char *const *frames;
};

struct events {
	struct query *query;
	struct listing listing;
	struct table *stacks;
	/* Where the page starts, and then how far it has come. */
	struct single_range range;
	uint64_t limit;
	/* Of the hits in the window that pass the filters. */
	uint64_t stored, dropped;
};

static json_object *list_frames(const char *const *frames)
{
	json_object *list = frames ? json_new_array() : NULL;

	for (; frames && *frames; frames++)
		json_push(list, must(json_object_new_string(*frames)));
	return list;
}

static int read_frames(struct query *query, struct known_stack *stack)
{
	AUTO(json) list = NULL;
	int r = stack_read(query, stack->id, &list);

	if (!list)
		return r;
	stack->frames = NEW(const char *, json_length(list) + 1);
	for (size_t i = 0; i < json_length(list); i++)
		stack->frames[i] = names_intern(query->names,
						json_object_get_string(json_object_array_get_idx(list, i)));
	return 0;
}

static json_object *row_cell(const void *source, const char *key)
{
	const struct row *row = source;
	const struct single_hit *hit = &row->hit;
	const struct number_cell numbers[] = {
		{ "time_usec", true, hit->place.time_ns / NSEC_PER_USEC },
		{ "time_ns", true, hit->place.time_ns },
		{ "cpu", true, hit->cpu },
		{ "sender_cpu", true, hit->sender_cpu },
		{ "pid", hit->pid, hit->pid },
		{ "tid", hit->tid, hit->tid },
		{ "ipi", true, hit->ipi },
		{ 0 },
	};
	json_object *cell = pick_cell(key, numbers, &hit->sender);

	for (enum measure measure = 0; !cell && measure < N_MEASURES; measure++)
		if ((hit->measured & MEASURE_BIT(measure)) && streq(key, measure_info[measure].column))
			cell = must(json_object_new_uint64(hit->ns[measure]));
	return streq(key, "stack") ? list_frames(row->frames) : cell;
}

static int make_row(struct events *events, const struct single_hit *hit, struct row *ret)
{
	struct known_stack *stack = hit->stack_id ? table_put(events->stacks, &hit->stack_id) : NULL;

	if (hit->stack_id && !stack)
		return fail(events->query->error, -E2BIG,
			    "the hits to sort have more than %d stacks; filter, or shorten the window",
			    STACKS_MAX);

	int r = stack && !stack->frames ? read_frames(events->query, stack) : 0;

	*ret = (struct row){ *hit, stack ? stack->frames : NULL };
	return r;
}

static int count_bucket(void *context, const struct bucket *bucket)
{
	*(uint64_t *)context += bucket->totals.hits;
	return 0;
}

static int count_dropped(struct events *events)
{
	uint64_t counted = 0;
	int r = scan_buckets(events->query, count_bucket, &counted);

	events->dropped = counted - MIN(counted, events->stored);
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
	return scan_single_hits(events->query, &(struct single_range){ .order = ORDER_LATEST_FIRST },
				count_stored, events)
		       ?: count_dropped(events);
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

static int resume(struct events *events)
{
	struct query *query = events->query;
	struct single_range *range = &events->range;

	if (query->request->n_resume != N_RESUME)
		return request_refuse_cursor(query->error);
	range->after =
		(struct place){ query->request->resume[RESUME_TIME_NS], query->request->resume[RESUME_ID] };
	if (query->request->resume[RESUME_FOLLOWING]) {
		int r = is_still_stored(query, range->after);

		if (r < 0)
			return r;
		events->limit = NO_LIMIT;
		range->order = r > 0 ? ORDER_AS_STORED : ORDER_BY_TIME;
	}
	/* The first page of a follower's next answer. */
	if (!query->request->has_until)
		return count_window(events);
	events->stored = query->request->resume[RESUME_STORED];
	events->dropped = query->request->resume[RESUME_DROPPED];
	return 0;
}

/* Returns 1 if the page is full. */
static int add_to_page(void *context, const struct single_hit *hit)
{
	struct events *events = context;
	struct row row;
	int r;

	if (listing_is_page_full(&events->listing))
		return 1;
	if ((r = make_row(events, hit, &row)) < 0)
		return r;
	listing_add_row(events->query, &events->listing, &row);
	events->range.after = hit->place;
	return 0;
}

static void set_page_cursor(const struct events *events)
{
	const struct window *window = &events->query->window;
	const struct place *after = &events->range.after;
	AUTO(string) text =
		xasprintf("%" PRIu64 ":%" PRIu64 ":0:%d:%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64,
			  window->since_usec, window->until_usec, events->limit == NO_LIMIT, after->time_ns,
			  after->id, events->stored, events->dropped);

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
	if ((r = scan_single_hits(query, range, add_to_page, events)) <= 0)
		return r == 0 && query->live_usec ? set_follow_cursor(events) : r;
	set_page_cursor(events);
	return 0;
}

static int add_to_listing(void *context, const struct single_hit *hit)
{
	struct events *events = context;
	struct listing *listing = &events->listing;

	if (events->stored++ == EVENTS_MAX)
		return fail(events->query->error, -E2BIG,
			    "there are more than %d hits to sort; filter, or shorten the window", EVENTS_MAX);

	struct row *row = NEW(struct row, 1);

	listing->rows = grow(listing->rows, listing->n_rows, sizeof(*listing->rows));
	listing->rows[listing->n_rows++] = row;
	return make_row(events, hit, row);
}

static int answer_sorted(struct events *events)
{
	struct listing *listing = &events->listing;
	int r = scan_single_hits(events->query, &events->range, add_to_listing, events) ?:
			count_dropped(events) ?: listing_answer(events->query, listing);

	for (size_t i = 0; i < listing->n_rows; i++)
		free(listing->rows[i]);
	free(listing->rows);
	return r;
}

static void add_counts(const struct events *events)
{
	struct query *query = events->query;

	json_set_number(query->answer, "kept_hits", events->stored);
	json_set_number(query->answer, "dropped_hits", events->dropped);
	if (!events->dropped)
		return;
	json_set_bool(query->answer, "truncated", true);
	json_push_text(query->remarks,
		       "%" PRIu64 " of %" PRIu64 " hits %s not kept singly; ipictl top counts them all.",
		       events->dropped, events->dropped + events->stored,
		       events->dropped == 1 ? "was" : "were");
}

/* Scripts count CSV columns, so those that came after the first release go after all of its own. */
static void add_columns(struct listing *listing)
{
	static const char *const details[] = { "sender_cpu", "pid",       "tid",        "ipi",
					       "delay_ns",   "stolen_ns", "osnoise_ns", "stack" };

	listing_add_column(listing, "time_usec");
	listing_add_column(listing, "cpu");
	for (size_t i = 0; i < N_FIRST_FIELDS; i++)
		listing_add_column(listing, fields[i].key);
	FOREACH (key, details)
		listing_add_column(listing, *key);
	for (size_t i = N_FIRST_FIELDS; i < N_FIELDS; i++)
		listing_add_column(listing, fields[i].key);
	for (size_t i = N_FIRST_MEASURES; i < N_MEASURES; i++)
		if (measure_info[i].stored & IN_SINGLE_HITS)
			listing_add_column(listing, measure_info[i].column);
}

int query_events(struct query *query)
{
	AUTO(table) stacks = table_new(sizeof(uint64_t), sizeof(struct known_stack),
				       query->live_usec ? STACKS_MAX : SIZE_MAX);
	struct events events = {
		.query = query,
		.listing = { .default_sort = "time_usec", .cell = row_cell },
		.stacks = stacks,
		.limit = MIN(query->request->limit ?: EVENTS_MAX, EVENTS_MAX),
	};

	if (query->request->n_by)
		return fail(query->error, -EINVAL, "by: single hits are not grouped; ask Top");
	add_columns(&events.listing);
	if (query->request->whole) {
		listing_add_column(&events.listing, "time_ns");
		/* NO_LIMIT itself marks a follower. */
		events.limit = MIN(query->request->limit ?: NO_LIMIT, NO_LIMIT - 1);
	}

	int r = query->request->sort ? answer_sorted(&events) : answer_in_time_order(&events);

	add_counts(&events);
	TABLE_FOREACH (struct known_stack, stack, stacks)
		free(stack->frames);
	return r;
}
