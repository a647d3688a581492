// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/fleet/merged_rows.h"

#include "common/query/listing.h"

#define FLEET_ROWS_MAX 1000000
/* Rows past the limit that are held, so that sorting is rare. */
#define SPARE_ROWS 1000

struct merged_rows {
	json_object *order, *columns;
	const char *default_sort;
	struct packed_rows *rows;
	bool truncated;
};

struct row_place {
	const struct packed_rows *rows;
	size_t index;
};

struct merged_rows *merged_rows_new(json_object *request, json_object *columns, const char *default_sort)
{
	static const char *const keys[] = { "sort", "limit" };
	struct merged_rows *merged = NEW(struct merged_rows, 1);

	*merged = (struct merged_rows){ json_new_object(), json_object_get(columns), default_sort,
					packed_rows_new(), false };
	FOREACH (key, keys)
		json_set(merged->order, *key, json_object_get(json_get(request, *key)));
	JSON_FOREACH (column, columns)
		packed_rows_add_column(merged->rows, json_object_get_string(column));
	return merged;
}

void merged_rows_free(struct merged_rows *merged)
{
	json_object_put(merged->order);
	json_object_put(merged->columns);
	packed_rows_free(merged->rows);
	free(merged);
}

static json_object *placed_cell(const void *row, const char *key)
{
	const struct row_place *place = row;

	return packed_rows_cell(place->rows, place->index, key);
}

int merged_rows_sort(struct merged_rows *merged, struct error *error)
{
	struct listing listing = { .default_sort = merged->default_sort,
				   .cell = placed_cell,
				   .n_rows = packed_rows_count(merged->rows) };
	AUTO(memory) memory = NEW(struct row_place, listing.n_rows);
	AUTO(memory) pointers = listing.rows = NEW(void *, listing.n_rows);
	AUTO(packed_rows) sorted = packed_rows_new();
	AUTO(json) facts = json_new_object();
	struct row_place *places = memory;
	struct request request = { 0 };
	struct query query = { .request = &request, .error = error, .answer = facts, .packed = sorted };

	JSON_FOREACH (column, merged->columns)
		listing_add_column(&listing, json_object_get_string(column));
	for (size_t i = 0; i < listing.n_rows; i++) {
		places[i] = (struct row_place){ merged->rows, i };
		listing.rows[i] = &places[i];
	}

	int r = request_parse(&request, merged->order, (struct request_bounds){ 0 }, error)
			?: listing_answer(&query, &listing);

	request_clear(&request);
	if (r < 0)
		return r;
	packed_rows_free(merged->rows);
	merged->rows = TAKE(sorted);
	merged->truncated |= json_flag(facts, "truncated");
	return 0;
}

int merged_rows_add(struct merged_rows *merged, json_object *row, struct error *error)
{
	uint64_t limit = json_number(merged->order, "limit");
	size_t count = packed_rows_count(merged->rows);

	if (count == FLEET_ROWS_MAX)
		return fail(
			error, -E2BIG,
			"the answer has more than %d rows; give --limit, group by fewer fields, or filter",
			FLEET_ROWS_MAX);
	packed_rows_add(merged->rows, object_cell, row);
	return limit && count >= 2 * limit + SPARE_ROWS ? merged_rows_sort(merged, error) : 0;
}

int merged_rows_finish(struct merged_rows *merged, json_object *answer, struct error *error)
{
	int r = merged_rows_sort(merged, error);

	if (r < 0)
		return r;
	json_set_bool(answer, "truncated", merged->truncated);
	json_set(answer, "rows", packed_rows_to_list(TAKE(merged->rows)));
	json_set(answer, "columns", json_object_get(merged->columns));
	return 0;
}
