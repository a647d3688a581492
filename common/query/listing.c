// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorting, limits and pages: the same for every verb that answers in rows. */
#include "common/query/internal.h"
#include "common/text.h"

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

static json_object *make_row(const struct listing *listing, const void *source, size_t *bytes)
{
	json_object *row = json_new_object();

	for (size_t i = 0; i < listing->n_columns; i++) {
		const char *key = listing->columns[i];
		json_object *cell = json_set(row, key, listing->cell(source, key));

		*bytes += strlen(key) + CELL_OVERHEAD_BYTES + (size_t)json_object_get_string_len(cell);
		JSON_FOREACH (item, cell)
			*bytes += CELL_OVERHEAD_BYTES + (size_t)json_object_get_string_len(item);
	}
	return row;
}

static void add_page(struct query *query, const struct listing *listing, const struct ranked *order)
{
	json_object *rows = json_set(query->answer, "rows", json_new_array());
	json_object *columns = json_set(query->answer, "columns", json_new_array());
	size_t end = query->limit ? MIN(query->limit, listing->n_rows) : listing->n_rows;
	size_t next = query->offset;

	for (size_t i = 0; i < listing->n_columns; i++)
		json_push_text(columns, "%s", listing->columns[i]);
	/* Only the bus needs pages. */
	for (size_t bytes = 0; next < end && (bytes < PAGE_BYTES || !query->live_usec); next++)
		json_push(rows, make_row(listing, listing->rows[order[next].index], &bytes));
	if (end < listing->n_rows)
		json_set_bool(query->answer, "truncated", true);
	if (next < end) {
		AUTO(string) cursor = xasprintf("%" PRIu64 ":%" PRIu64 ":%zu", query->window.since_usec,
						query->window.until_usec, next);

		json_set_text(query->answer, "cursor", cursor);
	}
}

int listing_answer(struct query *query, const struct listing *listing)
{
	const char *key = query->sort ?: listing->default_sort;
	int r = check_sort_key(listing, key, query->error);

	if (r < 0)
		return r;

	enum column_type type = column_find(key)->type;
	int direction = query->sort_direction ?: type == COLUMN_COUNT || type == COLUMN_NS ? -1 : 1;
	struct ranked *order = NEW(struct ranked, listing->n_rows);

	for (size_t i = 0; i < listing->n_rows; i++)
		order[i] = (struct ranked){ listing->cell(listing->rows[i], key), i };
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
