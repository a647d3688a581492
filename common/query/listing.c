// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/listing.h"

#include "common/base/text.h"
#include "common/model/column.h"

/* A reply on the bus stays under 1 MiB, with room for its meta. */
#define PAGE_BYTES ((size_t)800 * 1024)
/* What the bus adds to a key and its value: lengths, a signature and padding. */
#define CELL_OVERHEAD_BYTES 32

/* A row with its value in the sort column. */
struct ranked {
	union {
		uint64_t number;
		double fraction;
		char *text;
	};
	uint32_t index;
	enum {
		RANK_UNKNOWN,
		RANK_NUMBER,
		RANK_TEXT
	} type;
};

/* The rows that come first. */
struct ranking {
	const struct listing *listing;
	/* NULL leaves the rows in their order. */
	const char *key;
	int direction;
	struct ranked *rows;
	size_t count;
};

void listing_add_column(struct listing *listing, const char *key)
{
	listing->columns[listing->n_columns++] = key;
}

static struct ranked rank(const struct ranking *ranking, uint32_t index)
{
	const struct listing *listing = ranking->listing;
	AUTO(json) value = ranking->key ? listing->cell(listing->rows[index], ranking->key) : NULL;

	if (!value)
		return (struct ranked){ .index = index, .type = RANK_UNKNOWN };
	if (json_object_is_type(value, json_type_int))
		return (struct ranked){ .number = json_object_get_uint64(value), index, RANK_NUMBER };
	/* No fraction is negative, so their bits are in the same order as they are. */
	if (json_object_is_type(value, json_type_double))
		return (struct ranked){ .fraction = json_object_get_double(value), index, RANK_NUMBER };
	return (struct ranked){ .text = xstrdup(json_object_get_string(value)), index, RANK_TEXT };
}

static int compare_values(const struct ranked *a, const struct ranked *b, int direction)
{
	/* Unknown comes last in either direction. */
	if (a->type != b->type || a->type == RANK_UNKNOWN)
		return COMPARE(b->type, a->type);
	return direction *
	       (a->type == RANK_NUMBER ? COMPARE(a->number, b->number) : strverscmp(a->text, b->text));
}

static int compare_ranked(const void *left, const void *right, void *context)
{
	const struct ranking *ranking = context;
	const struct listing *listing = ranking->listing;
	const struct ranked *a = left, *b = right;
	int order = compare_values(a, b, ranking->direction);

	if (order == 0 && listing->break_tie)
		order = listing->break_tie(listing->rows[a->index], listing->rows[b->index]);
	return order ?: COMPARE(a->index, b->index);
}

static void cut_ranking(struct ranking *ranking, size_t count)
{
	while (ranking->count > count)
		if (ranking->rows[--ranking->count].type == RANK_TEXT)
			free(ranking->rows[ranking->count].text);
}

/* Holds twice the rows that are wanted at most. After a cut, the last that was kept is the one to beat. */
static void rank_rows(struct ranking *ranking, size_t wanted)
{
	size_t n_rows = ranking->listing->n_rows, room = MIN(2 * wanted, n_rows);
	bool was_cut = false;

	ranking->rows = NEW(struct ranked, room);
	for (uint32_t i = 0; i < n_rows; i++) {
		struct ranked *row = &ranking->rows[ranking->count++];

		*row = rank(ranking, i);
		if (was_cut && compare_ranked(row, &ranking->rows[wanted - 1], ranking) > 0)
			cut_ranking(ranking, ranking->count - 1);
		if (ranking->count == room || i + 1 == n_rows) {
			qsort_r(ranking->rows, ranking->count, sizeof(*row), compare_ranked, ranking);
			cut_ranking(ranking, wanted);
			was_cut = true;
		}
	}
}

static int check_sort_key(const struct listing *listing, const char *key, struct error *error)
{
	AUTO(string) choices = NULL;

	for (size_t i = 0; i < listing->n_columns; i++) {
		if (streq(listing->columns[i], key))
			return 0;
		append(&choices, "%s%s", i ? ", " : "", listing->columns[i]);
	}
	return fail(error, -EINVAL, "sort: '%.60s' is not a column of this answer; choose from %s", key,
		    choices ?: "");
}

size_t page_bytes_of(json_object *value)
{
	size_t bytes = CELL_OVERHEAD_BYTES + (size_t)json_object_get_string_len(value);

	JSON_FOREACH (item, value)
		bytes += page_bytes_of(item);
	if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreach (value, key, member)
			bytes += member ? strlen(key) + page_bytes_of(member) : 0;
	}
	return bytes;
}

void listing_start_page(struct query *query, const struct listing *listing)
{
	json_set(query->answer, "rows", json_new_array());

	json_object *columns = json_set(query->answer, "columns", json_new_array());

	for (size_t i = 0; i < listing->n_columns; i++) {
		json_push_text(columns, "%s", listing->columns[i]);
		if (query->packed)
			packed_rows_add_column(query->packed, listing->columns[i]);
	}
}

void listing_add_row(struct query *query, struct listing *listing, const void *source)
{
	if (query->packed && !query->live_usec) {
		packed_rows_add(query->packed, listing->cell, source);
		return;
	}

	json_object *row = json_push(json_get(query->answer, "rows"), json_new_object());

	for (size_t i = 0; i < listing->n_columns; i++)
		json_set(row, listing->columns[i], listing->cell(source, listing->columns[i]));
	/* Only the bus needs pages, and an answer without a limit. */
	if (query->live_usec || query->request->whole)
		listing->page_bytes += page_bytes_of(row);
}

bool page_is_full(size_t bytes)
{
	return bytes >= PAGE_BYTES;
}

bool listing_is_page_full(const struct listing *listing)
{
	return page_is_full(listing->page_bytes);
}

static void set_cursor(json_object *answer, uint64_t since_usec, uint64_t until_usec, uint64_t offset)
{
	AUTO(string) cursor = xasprintf("%" PRIu64 ":%" PRIu64 ":%" PRIu64, since_usec, until_usec, offset);

	json_set_text(answer, "cursor", cursor);
}

void listing_advance_cursor(json_object *answer, size_t n_rows)
{
	char *rest;
	uint64_t since_usec = strtoull(json_text(answer, "cursor"), &rest, 10);
	uint64_t until_usec = strtoull(rest + 1, &rest, 10);

	set_cursor(answer, since_usec, until_usec, strtoull(rest + 1, NULL, 10) + n_rows);
}

static void add_page(struct query *query, struct listing *listing, const struct ranking *ranking)
{
	size_t next = query->request->offset;

	listing_start_page(query, listing);
	for (; next < ranking->count && !listing_is_page_full(listing); next++)
		listing_add_row(query, listing, listing->rows[ranking->rows[next].index]);
	if (ranking->count < listing->n_rows)
		json_set_bool(query->answer, "truncated", true);
	if (next < ranking->count)
		set_cursor(query->answer, query->window.since_usec, query->window.until_usec, next);
	for (; query->packed && next < ranking->count; next++)
		packed_rows_add(query->packed, listing->cell, listing->rows[ranking->rows[next].index]);
}

static int rank_as_asked(struct query *query, const struct listing *listing, struct ranking *ret)
{
	const char *key = query->request->sort ?: listing->default_sort;

	if (query->request->n_resume)
		return request_refuse_cursor(query->error);

	int r = key ? check_sort_key(listing, key, query->error) : 0;

	if (r < 0)
		return r;

	enum column_type type = key ? column_find(key)->type : COLUMN_ID;
	int usual_direction = type == COLUMN_COUNT || type == COLUMN_NS ? -1 : 1;

	*ret = (struct ranking){ listing, key,
				 .direction = query->request->sort_direction ?: usual_direction };
	rank_rows(ret, MIN(query->request->limit ?: SIZE_MAX, listing->n_rows));
	return 0;
}

static void clear_ranking(struct ranking *ranking)
{
	cut_ranking(ranking, 0);
	free(ranking->rows);
}

int listing_answer(struct query *query, struct listing *listing)
{
	struct ranking ranking;
	int r = rank_as_asked(query, listing, &ranking);

	if (r < 0)
		return r;
	add_page(query, listing, &ranking);
	clear_ranking(&ranking);
	return 0;
}

int listing_cut(struct query *query, struct listing *listing)
{
	struct ranking ranking;
	int r = rank_as_asked(query, listing, &ranking);

	if (r < 0)
		return r;

	void **kept = NULL;

	for (size_t i = 0; i < ranking.count; i++) {
		kept = grow(kept, i, sizeof(*kept));
		kept[i] = TAKE(listing->rows[ranking.rows[i].index]);
	}
	if (ranking.count < listing->n_rows)
		json_set_bool(query->answer, "truncated", true);
	for (size_t i = 0; i < listing->n_rows; i++)
		free(listing->rows[i]);
	free(listing->rows);
	listing->rows = kept;
	listing->n_rows = ranking.count;
	clear_ranking(&ranking);
	return 0;
}

/* Asked for each cell of an answer, and mostly decided by the first letter. */
static bool is_key(const char *known, const char *key)
{
	return *known == *key && strcmp(known, key) == 0;
}

json_object *pick_cell(const char *key, const struct number_cell *numbers, const struct sender *sender)
{
	for (; numbers->key; numbers++)
		if (is_key(numbers->key, key)) {
			if (!numbers->known)
				return NULL;
			return must(column_find(key)->type == COLUMN_BOOL
					    ? json_object_new_boolean(numbers->value != 0)
					    : json_object_new_uint64(numbers->value));
		}
	for (enum field field = 0; sender && field < N_FIELDS; field++)
		if (sender->field[field] && is_key(fields[field].key, key))
			return field_to_json(field, sender->field[field]);
	return NULL;
}

json_object *object_cell(const void *row, const char *key)
{
	return json_object_get(json_get(row, key));
}
