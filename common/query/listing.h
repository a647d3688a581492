// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorting, limits and pages: the same for every verb that answers in rows. */
#pragma once

#include "common/model/measure.h"
#include "common/query/context.h"

/* Distinct rows in one answer, over all its pages. */
#define QUERY_ROWS_MAX 200000

/* The rows of an answer, as a verb holds them before they become JSON. */
struct listing {
	const char *columns[N_FIELDS + N_MEASURES + 24];
	size_t n_columns;
	/* NULL leaves the rows in their order. */
	const char *default_sort;
	void **rows;
	size_t n_rows;
	/* One column's value. It is asked for each row and the sort column, then for the page's cells. */
	json_object *(*cell)(const void *row, const char *key);
	/* Optional: the order of rows that tie in the sort column. */
	int (*break_tie)(const void *a, const void *b);
	/* What the rows of the page so far take on the bus. */
	size_t page_bytes;
};

struct number_cell {
	const char *key;
	bool known;
	uint64_t value;
};

/* For `cell`: looks the key up in `numbers`, which ends with a NULL key, then in `sender`, if there is one.
 */
json_object *pick_cell(const char *key, const struct number_cell *numbers, const struct sender *sender);
/* For `cell`, where each row is a JSON object. */
json_object *object_cell(const void *row, const char *key);
void listing_add_column(struct listing *listing, const char *key);
/* Sorts the rows and puts the page that was asked for into the answer. Rows that still tie keep their order.
 */
int listing_answer(struct query *query, struct listing *listing);
/* For rows from malloc() in an array from grow(): sorts them, and frees those that are past the limit. */
int listing_cut(struct query *query, struct listing *listing);
/* For a verb that orders its rows itself, and sets its own cursor when the page is full. */
void listing_start_page(struct query *query, const struct listing *listing);
void listing_add_row(struct query *query, struct listing *listing, const void *source);
bool listing_is_page_full(const struct listing *listing);

/* Moves the cursor that listing_answer() gave an answer on by so many rows. */
void listing_advance_cursor(json_object *answer, size_t n_rows);
/* What a value takes on the bus, and whether rows that take so much are a page. */
size_t page_bytes_of(json_object *value);
bool page_is_full(size_t bytes);
