// SPDX-License-Identifier: GPL-2.0-or-later
/* Which columns an answer is shown with, in a table, on the screen or in a report. */
#pragma once

#include "client/cli/options.h"
#include "common/model/column.h"

#define VIEW_COLUMNS_MAX 48

/* What a verb's table shows of its rows. */
struct view {
	struct view_column {
		const char *key;
		const char *heading;
		enum column_type type;
		/* Optional: gives the cell's text, to be freed, in place of the value at `key`. */
		char *(*cell)(json_object *row);
		/* For table_print_line(). */
		int width;
	} columns[VIEW_COLUMNS_MAX];
	size_t n_columns;
	/* Printed in place of a table without rows. */
	const char *if_empty;
	/* Optional: prints a row that does not suit a table, in place of the columns. */
	void (*print_row)(json_object *row);
	/* Optional: what the last line says of complete coverage. */
	const char *if_complete;
	/* Optional: a sentence that ends the last line. */
	const char *hint;
	/* Optional: a line below the table. */
	const char *summary;
};

/* A stream has to choose its widths before it has seen a row. */
struct stream_column {
	const char *key;
	int width;
	/* Optional, as in a view. */
	char *(*cell)(json_object *row);
};

/* Adds a column as the column table describes it. The caller can then change it. */
struct view_column *view_add(struct view *view, const char *key);
/* The same, before the column at `index`. */
struct view_column *view_insert(struct view *view, size_t index, const char *key);
/* Adds `comm`, with the pid beside it. */
struct view_column *view_add_sender(struct view *view);
/* Adds these columns and, if it is not among them, the one of --sort. */
void view_add_stream(struct view *view, const struct cli_options *options,
		     const struct stream_column *columns, size_t n_columns);
/* Adds the columns for an answer of Top. */
void view_add_groups(struct view *view, const struct cli_options *options, json_object *answer);
/* Whether a table of groups shows this key as one of their fields. */
bool view_shows_field(const struct cli_options *options, const char *key);

/* To be freed. */
char *view_cell_text(const struct view_column *column, json_object *row);
/* Whether the column is aligned to the right. */
bool view_is_number(const struct view_column *column);
