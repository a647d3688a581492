// SPDX-License-Identifier: GPL-2.0-or-later
/* The rows of a fleet's answer as they come in: sorted and cut as one file's are, by the same code. */
#pragma once

#include "common/base/json.h"

struct merged_rows;

/* Takes `sort` and `limit` from the request. A `default_sort` of NULL leaves rows in their order. */
struct merged_rows *merged_rows_new(json_object *request, json_object *columns, const char *default_sort);
void merged_rows_free(struct merged_rows *merged);

/* For a row that is final. With a limit, those that can no longer be within it are dropped. */
int merged_rows_add(struct merged_rows *merged, json_object *row, struct error *error);
/* Fails if the sort key is no column. */
int merged_rows_sort(struct merged_rows *merged, struct error *error);
/* Sets `truncated`, `columns` and the lazy list `rows`. The rows can then only be freed. */
int merged_rows_finish(struct merged_rows *merged, json_object *answer, struct error *error);
