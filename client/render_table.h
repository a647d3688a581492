// SPDX-License-Identifier: GPL-2.0-or-later
/* Aligned tables, for people. */
#pragma once

#include "client/options.h"

#define VIEW_COLUMNS_MAX 48

/* What a verb's table shows of its rows. */
struct view {
	struct view_column {
		const char *key;
		const char *heading;
		enum column_type type;
		/* Optional: gives the cell's text, to be freed, in place of the value at `key`. */
		char *(*cell)(json_object *row);
	} columns[VIEW_COLUMNS_MAX];
	size_t n_columns;
	/* Printed in place of a table without rows. */
	const char *if_empty;
};

/* Adds a column as the column table describes it. The caller can then change it. */
struct view_column *view_add(struct view *view, const char *key);

void table_print_rows(const struct view *view, json_object *rows);
void table_print_facts(json_object *facts);
