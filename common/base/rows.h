// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The rows of an answer. As a JSON object a row takes about 3 KiB, so a long list is lazy: it makes each row
 * when that is asked for. These functions read both a lazy list and a plain array. Besides them, only
 * json_serialize() can read a lazy one.
 */
#pragma once

#include "common/base/json.h"

struct row_source {
	void *data;
	size_t count;
	json_object *(*make)(const void *data, size_t index);
	void (*free)(void *data);
	/* Optional. Writes the row's JSON without making it. */
	void (*print)(const void *data, size_t index, FILE *out);
};

/* The list owns the source's data. */
json_object *rows_new_lazy(struct row_source source);
size_t rows_count(json_object *rows);
/* To be released. */
json_object *rows_get(json_object *rows, size_t index);
/* Drops the rows past the first `count`, of which there must be some. */
void rows_cut(json_object *rows, size_t count);
/* Writes a row as JSON, to a file that no other thread uses. */
void rows_print(json_object *rows, size_t index, FILE *out);
