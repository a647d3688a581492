// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/listing.h"

#include "common/base/text.h"
#include "common/model/column.h"

/* A reply on the bus stays under 1 MiB, with room for its meta. */
#define PAGE_BYTES ((size_t)800 * 1024)
/* What the bus adds to a key and its value: lengths, a signature and padding. */
#define CELL_OVERHEAD_BYTES 32

struct ranked {
	json_object *value;
	size_t index;
};

void listing_add_column(struct listing *listing, const char *key)
{
	listing->columns[listing->n_columns++] = key;
}

static int compare_ranked(const void *left, const void *right, void *direction)
{
	const struct ranked *a = left;
	const struct ranked *b = right;
	int order;

	/* Unknown comes last in either direction. */
	if (!a->value || !b->value)
		return COMPARE(!a->value, !b->value) ?: COMPARE(a->index, b->index);
	if (json_object_is_type(a->value, json_type_int))
		order = COMPARE(json_object_get_uint64(a->value), json_object_get_uint64(b->value));
	else
		order = strverscmp(json_object_get_string(a->value), json_object_get_string(b->value));
	return order * *(int *)direction ?: COMPARE(a->index, b->index);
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

static size_t bus_bytes(json_object *value)
{
	size_t bytes = CELL_OVERHEAD_BYTES + (size_t)json_object_get_string_len(value);

	JSON_FOREACH (item, value)
		bytes += bus_bytes(item);
	if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreach (value, key, member)
			bytes += member ? strlen(key) + bus_bytes(member) : 0;
	}
	return bytes;
}

void listing_start_page(struct query *query, const struct listing *listing)
{
	json_set(query->answer, "rows", json_new_array());

	json_object *columns = json_set(query->answer, "columns", json_new_array());

	for (size_t i = 0; i < listing->n_columns; i++)
		json_push_text(columns, "%s", listing->columns[i]);
}

void listing_add_row(struct query *query, struct listing *listing, const void *source)
{
	json_object *row = json_push(json_get(query->answer, "rows"), json_new_object());

	for (size_t i = 0; i < listing->n_columns; i++)
		json_set(row, listing->columns[i], listing->cell(source, listing->columns[i]));
	/* Only the bus needs pages, and an answer without a limit. */
	if (query->live_usec || query->request->whole)
		listing->page_bytes += bus_bytes(row);
}

bool listing_is_page_full(const struct listing *listing)
{
	return listing->page_bytes >= PAGE_BYTES;
}

static void add_page(struct query *query, struct listing *listing, const struct ranked *order)
{
	size_t end = query->request->limit ? MIN(query->request->limit, listing->n_rows) : listing->n_rows;
	size_t next = query->request->offset;

	listing_start_page(query, listing);
	for (; next < end && !listing_is_page_full(listing); next++)
		listing_add_row(query, listing, listing->rows[order[next].index]);
	if (end < listing->n_rows)
		json_set_bool(query->answer, "truncated", true);
	if (next < end) {
		AUTO(string) cursor = xasprintf("%" PRIu64 ":%" PRIu64 ":%zu", query->window.since_usec,
						query->window.until_usec, next);

		json_set_text(query->answer, "cursor", cursor);
	}
}

int listing_answer(struct query *query, struct listing *listing)
{
	const char *key = query->request->sort ?: listing->default_sort;

	if (query->request->n_resume)
		return request_refuse_cursor(query->error);

	int r = key ? check_sort_key(listing, key, query->error) : 0;

	if (r < 0)
		return r;

	enum column_type type = key ? column_find(key)->type : COLUMN_ID;
	int usual_direction = type == COLUMN_COUNT || type == COLUMN_NS ? -1 : 1;
	int direction = query->request->sort_direction ?: usual_direction;
	struct ranked *order = NEW(struct ranked, listing->n_rows);

	for (size_t i = 0; i < listing->n_rows; i++)
		order[i] = (struct ranked){ key ? listing->cell(listing->rows[i], key) : NULL, i };
	qsort_r(order, listing->n_rows, sizeof(*order), compare_ranked, &direction);
	add_page(query, listing, order);
	for (size_t i = 0; i < listing->n_rows; i++)
		json_object_put(order[i].value);
	free(order);
	return 0;
}

json_object *pick_cell(const char *key, const struct number_cell *numbers, const struct sender *sender)
{
	for (; numbers->key; numbers++)
		if (streq(numbers->key, key)) {
			if (!numbers->known)
				return NULL;
			return must(column_find(key)->type == COLUMN_BOOL
					    ? json_object_new_boolean(numbers->value != 0)
					    : json_object_new_uint64(numbers->value));
		}
	for (size_t i = 0; sender && i < N_FIELDS; i++)
		if (sender->field[i] && streq(fields[i].key, key))
			return must(json_object_new_string(sender->field[i]));
	return NULL;
}

json_object *object_cell(const void *row, const char *key)
{
	return json_object_get(json_get(row, key));
}
