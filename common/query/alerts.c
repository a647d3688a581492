// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Alerts: what the rules raised, in the order of raising.
 *
 * An alert bears the time of its hit, and a cost that is measured late raises it after younger ones. So
 * pages and followers go by id, which only rises.
 */
#include "common/query/alerts.h"

#include "common/base/times.h"
#include "common/model/column.h"
#include "common/model/priority.h"
#include "common/query/listing.h"
#include "common/query/mutes.h"
#include "common/query/senders.h"

/* Ids in (after, last] and times in [from_usec, to_usec). A cursor holds all of it. */
struct range {
	uint64_t after, last, from_usec, to_usec, truncated;
};

struct alerts {
	struct query *query;
	struct listing listing;
	/* For a sort: all that pass the filters. */
	struct packed_rows *unsorted;
	struct range range;
	uint64_t count;
};

/* With the fields of the top sender they are the keys of the Alert signal. Each is a column of the table. */
static const char *const stored_keys[] = { "rule",      "time_usec",  "cpu",       "condition", "hits",
					   "stolen_ns", "osnoise_ns", "held_back", "pid",       "message" };

enum {
	SELECTED_ID,
	SELECTED_SENDER,
	SELECTED_PRIORITY,
	SELECTED_RULE,
	SELECTED_TIME,
	SELECTED_CPU,
	SELECTED_CONDITION,
	SELECTED_HITS,
};

struct stored_alert {
	sqlite3_stmt *row;
	const struct sender *sender;
};

static json_object *stored_cell(const void *source, const char *key)
{
	const struct stored_alert *alert = source;
	struct number_cell numbers[2] = { 0 };

	if (streq(key, "priority")) {
		const char *name = priority_name((int)db_number(alert->row, SELECTED_PRIORITY));

		return name ? must(json_object_new_string(name)) : NULL;
	}
	FOREACH (stored, stored_keys) {
		int column = SELECTED_RULE + (int)(stored - stored_keys);

		if (!streq(*stored, key) || db_is_null(alert->row, column))
			continue;
		if (column_find(key)->type == COLUMN_TEXT)
			return must(json_object_new_string(db_text(alert->row, column)));
		numbers[0] = (struct number_cell){ key, true, db_number(alert->row, column) };
	}
	return pick_cell(key, numbers, alert->sender);
}

static sqlite3_stmt *select_range(const struct alerts *alerts, bool latest_first)
{
	const struct range *range = &alerts->range;
	AUTO(string) sql = xstrdup("SELECT id, sender, priority");

	FOREACH (key, stored_keys)
		append(&sql, ", %s", *key);
	append(&sql,
	       " FROM alerts WHERE id > ? AND id <= ? AND time_usec >= ? AND time_usec < ? AND isolated >= ?"
	       " ORDER BY id %s",
	       latest_first ? "DESC" : "ASC");
	return db_bind(db_prepare(alerts->query->db, sql), "nnnnn", range->after, range->last,
		       range->from_usec, range->to_usec, (uint64_t)alerts->query->request->only_isolated);
}

/* Calls `visit` for each alert that passes the query's filters, and returns its first result other than 0. */
static int scan(struct alerts *alerts, bool latest_first,
		int (*visit)(struct alerts *alerts, const struct stored_alert *alert))
{
	struct query *query = alerts->query;
	AUTO(senders) senders = senders_new(query);
	AUTO(statement) rows = select_range(alerts, latest_first);
	struct stored_alert alert = { .row = rows };
	int r;

	query->undecided_hits = query->senderless_hits = query->ignored_hits = 0;
	while ((r = db_step(query->db, rows, query->error)) > 0) {
		if (!request_wants_cpu(query->request, (unsigned int)db_number(rows, SELECTED_CPU)) ||
		    !request_wants_rule(query->request, db_text(rows, SELECTED_RULE)))
			continue;
		if ((r = senders_find(senders, db_number(rows, SELECTED_SENDER), &alert.sender)) > 0)
			r = visit(alerts, &alert);
		else if (r == 0)
			query_count_refused(query, senders_verdict(senders), db_number(rows, SELECTED_HITS));
		if (r != 0)
			break;
	}
	return r;
}

/* Latest first, so the alert after the last that fits is where the answer starts. */
static int stop_past_limit(struct alerts *alerts, const struct stored_alert *alert)
{
	if (alerts->count++ < alerts->query->request->limit)
		return 0;
	alerts->range.after = db_number(alert->row, SELECTED_ID);
	alerts->range.truncated = true;
	return 1;
}

static int find_last(struct alerts *alerts)
{
	struct query *query = alerts->query;
	struct range *range = &alerts->range;
	AUTO(statement) row = db_prepare(
		query->db, "SELECT id FROM alerts WHERE id > ? AND time_usec < ? ORDER BY id DESC");
	int r = db_step(query->db, db_bind(row, "nn", range->after, query->window.until_usec), query->error);

	range->last = r > 0 ? db_number(row, 0) : range->after;
	return MIN(r, 0);
}

static int choose_range(struct alerts *alerts)
{
	struct query *query = alerts->query;
	const uint64_t *resume = query->request->resume;
	struct range *range = &alerts->range;

	if (!query->request->n_resume && !query->request->offset) {
		/* A follower goes on after `last`, so an open window must leave out nothing before it. */
		*range = (struct range){ .from_usec = query->window.since_usec,
					 .to_usec = query->request->has_until ? query->window.until_usec
									      : INT64_MAX };

		int r = find_last(alerts);

		if (r == 0 && query->request->limit)
			r = scan(alerts, true, stop_past_limit);
		return MIN(r, 0);
	}
	if (query->request->n_resume != sizeof(*range) / sizeof(*resume))
		return request_refuse_cursor(query->error);
	*range = (struct range){ resume[0], resume[1], resume[2], resume[3], resume[4] };
	if (query->request->has_until)
		return 0;
	/* The follower has outlived its database. */
	if (range->after > db_query_number(query->db, "SELECT max(id) FROM alerts"))
		range->after = 0;
	return find_last(alerts);
}

/* Returns 1 if the page is full. */
static int add_to_page(struct alerts *alerts, const struct stored_alert *alert)
{
	if (listing_is_page_full(&alerts->listing))
		return 1;
	listing_add_row(alerts->query, &alerts->listing, alert);
	alerts->range.after = db_number(alert->row, SELECTED_ID);
	return 0;
}

static void set_cursor(struct query *query, const char *key, const char *window, struct range range)
{
	AUTO(string) text =
		xasprintf("%s:0:%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64, window,
			  range.after, range.last, range.from_usec, range.to_usec, range.truncated);

	json_set_text(query->answer, key, text);
}

static int answer_in_order(struct alerts *alerts)
{
	struct query *query = alerts->query;
	const struct window *window = &query->window;
	int r = choose_range(alerts);

	if (r < 0)
		return r;
	listing_start_page(query, &alerts->listing);
	json_set_bool(query->answer, "truncated", alerts->range.truncated);
	r = scan(alerts, false, add_to_page);

	AUTO(string) same_window = xasprintf("%" PRIu64 ":%" PRIu64, window->since_usec, window->until_usec);
	AUTO(string) next_window = xasprintf("%" PRIu64 ":", window->until_usec);

	if (r > 0)
		set_cursor(query, "cursor", same_window, alerts->range);
	else if (query->live_usec)
		set_cursor(query, "follow_cursor", next_window,
			   (struct range){ .after = alerts->range.last, .to_usec = INT64_MAX });
	return MIN(r, 0);
}

/* A row of the listing. */
struct packed_alert {
	const struct packed_rows *rows;
	size_t index;
};

static json_object *packed_cell(const void *row, const char *key)
{
	const struct packed_alert *alert = row;

	return packed_rows_cell(alert->rows, alert->index, key);
}

static int add_unsorted(struct alerts *alerts, const struct stored_alert *alert)
{
	if (packed_rows_count(alerts->unsorted) == QUERY_ROWS_MAX)
		return fail(alerts->query->error, -E2BIG,
			    "there are more than %d alerts to sort; filter, or shorten the window",
			    QUERY_ROWS_MAX);
	packed_rows_add(alerts->unsorted, stored_cell, alert);
	return 0;
}

static int answer_sorted(struct alerts *alerts)
{
	struct query *query = alerts->query;
	struct listing *listing = &alerts->listing;
	AUTO(packed_rows) unsorted = alerts->unsorted = packed_rows_new();

	alerts->range = (struct range){ .last = INT64_MAX,
					.from_usec = query->window.since_usec,
					.to_usec = query->window.until_usec };
	for (size_t i = 0; i < listing->n_columns; i++)
		packed_rows_add_column(unsorted, listing->columns[i]);

	int r = scan(alerts, false, add_unsorted);

	if (r < 0)
		return r;
	listing->cell = packed_cell;
	listing->n_rows = packed_rows_count(unsorted);

	AUTO(memory) rows = listing->rows = NEW(void *, listing->n_rows);
	AUTO(memory) memory = NEW(struct packed_alert, listing->n_rows);
	struct packed_alert *places = memory;

	for (size_t i = 0; i < listing->n_rows; i++) {
		places[i] = (struct packed_alert){ unsorted, i };
		listing->rows[i] = &places[i];
	}
	return listing_answer(query, listing);
}

/* 1 if a cooldown began before the window and ends after it, so that neither of its alerts is in the answer.
 */
static int is_in_cooldown(struct query *query, json_object *rule)
{
	const struct window *window = &query->window;
	uint64_t cooldown_usec = json_number(rule, "cooldown_ns") / NSEC_PER_USEC;
	AUTO(statement) rows =
		db_prepare(query->db, "SELECT cpu FROM alerts WHERE time_usec > ? AND time_usec < ?"
				      " AND rule = ? AND NOT held_back AND isolated >= ?");
	int r;

	db_bind(rows, "nnsn", window->until_usec - MIN(window->until_usec, cooldown_usec), window->since_usec,
		json_text(rule, "rule"), (uint64_t)query->request->only_isolated);
	while ((r = db_step(query->db, rows, query->error)) > 0)
		if (request_wants_cpu(query->request, (unsigned int)db_number(rows, 0)))
			break;
	return r;
}

static int remark_on_cooldowns(struct query *query)
{
	AUTO(string) text = db_fact(query->db, "rules");
	AUTO(json) rules = json_tokener_parse(text ?: "[]");

	JSON_FOREACH (rule, rules) {
		const char *name = json_text(rule, "rule");
		int r = name && request_wants_rule(query->request, name) ? is_in_cooldown(query, rule) : 0;

		if (r < 0)
			return r;
		if (r > 0)
			json_push_text(
				query->remarks,
				"The rule %s was in a cooldown all this time, and may have held hits back.",
				names_intern(query->names, name));
	}
	return 0;
}

int query_alerts(struct query *query)
{
	struct alerts alerts = { .query = query, .listing.cell = stored_cell };

	if (query->request->n_by)
		return fail(query->error, -EINVAL, "by: alerts are not grouped; ask Top");
	FOREACH (key, stored_keys)
		listing_add_column(&alerts.listing, *key);
	FOREACH (field, fields)
		if (field != &fields[FIELD_CPU])
			listing_add_column(&alerts.listing, field->key);
	listing_add_column(&alerts.listing, "priority");
	mutes_add_remarks(query);

	/* A follower has seen the alerts before its window. */
	int r = query->request->n_resume ? 0 : remark_on_cooldowns(query);

	if (r < 0)
		return r;
	return query->request->sort ? answer_sorted(&alerts) : answer_in_order(&alerts);
}
