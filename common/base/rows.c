// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/rows.h"

#include <printbuf.h>

/* A lazy list is an empty array with its source attached. */
static struct row_source *source_of(json_object *rows)
{
	return json_object_is_type(rows, json_type_array) ? json_object_get_userdata(rows) : NULL;
}

static void free_source(UNUSED json_object *rows, void *attached)
{
	struct row_source *source = attached;

	source->free(source->data);
	free(source);
}

static int serialize(json_object *rows, struct printbuf *text, UNUSED int level, UNUSED int flags)
{
	int r = printbuf_memappend(text, "[", 1);

	for (size_t i = 0; r >= 0 && i < rows_count(rows); i++) {
		AUTO(json) row = rows_get(rows, i);

		r = sprintbuf(text, "%s%s", i ? "," : "", json_serialize(row));
	}
	return r < 0 ? r : printbuf_memappend(text, "]", 1);
}

json_object *rows_new_lazy(struct row_source source)
{
	json_object *rows = json_new_array();
	struct row_source *attached = NEW(struct row_source, 1);

	*attached = source;
	json_object_set_serializer(rows, serialize, attached, free_source);
	return rows;
}

size_t rows_count(json_object *rows)
{
	const struct row_source *source = source_of(rows);

	return source ? source->count : json_length(rows);
}

json_object *rows_get(json_object *rows, size_t index)
{
	const struct row_source *source = source_of(rows);

	return source ? source->make(source->data, index)
		      : json_object_get(json_object_array_get_idx(rows, index));
}

void rows_cut(json_object *rows, size_t count)
{
	struct row_source *source = source_of(rows);

	if (source)
		source->count = count;
	else
		json_object_array_del_idx(rows, count, json_length(rows) - count);
}

void rows_print(json_object *rows, size_t index, FILE *out)
{
	const struct row_source *source = source_of(rows);

	if (source && source->print) {
		source->print(source->data, index, out);
		return;
	}

	AUTO(json) row = rows_get(rows, index);

	(void)fputs(json_serialize(row), out);
}
