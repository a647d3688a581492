// SPDX-License-Identifier: GPL-2.0-or-later
/* Rows that all have the same columns, held in a few bytes for each cell. */
#pragma once

#include "common/base/json.h"

struct packed_rows;

struct packed_rows *packed_rows_new(void);
void packed_rows_free(struct packed_rows *rows);
DEFINE_AUTO(packed_rows, packed_rows_free);

/* Before the first row. */
void packed_rows_add_column(struct packed_rows *rows, const char *key);
/* Asks `cell` for the value of each column, and releases it. */
void packed_rows_add(struct packed_rows *rows, json_object *(*cell)(const void *source, const char *key),
		     const void *source);
/* Makes a column null in every row, if there is one of that name. */
void packed_rows_blank(struct packed_rows *rows, const char *key);

size_t packed_rows_count(const struct packed_rows *rows);
size_t packed_rows_bytes(const struct packed_rows *rows);
/* Both are to be released. */
json_object *packed_rows_get(const struct packed_rows *rows, size_t index);
json_object *packed_rows_cell(const struct packed_rows *rows, size_t index, const char *key);
/* A lazy list, as rows.h describes it, which takes them over. */
json_object *packed_rows_to_list(struct packed_rows *rows);
