// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A cell is one byte with its type and a length, then that many bytes of a number, the lowest first. For
 * text, the number is a place in `texts`.
 */
#include "common/base/packed_rows.h"

#include "common/base/hash.h"
#include "common/base/rows.h"

#define RECENT_TEXTS 4096

enum cell_type {
	CELL_NULL,
	CELL_BOOL,
	CELL_NUMBER,
	CELL_TEXT,
	/* Any other value, as the text of its JSON. */
	CELL_JSON,
};

struct cell {
	enum cell_type type;
	uint64_t number;
};

struct buffer {
	char *bytes;
	size_t used, capacity;
};

struct packed_column {
	char *key;
	/* The second is for a key that an earlier column has. */
	bool is_blank, is_repeat;
};

struct packed_rows {
	struct packed_column *columns;
	size_t n_columns;
	/* Where each row starts in `cells`. */
	size_t *starts;
	size_t count;
	struct buffer cells, texts;
	/* By hash, the place of the latest such text. Most cells repeat one. */
	size_t recent[RECENT_TEXTS];
};

/* Returns where they start. */
static size_t add_bytes(struct buffer *buffer, const void *bytes, size_t length)
{
	size_t start = buffer->used;

	buffer->used += length;
	if (!buffer->bytes || buffer->used > buffer->capacity) {
		buffer->capacity = buffer->used + buffer->used / 2;
		buffer->bytes = must(realloc(buffer->bytes, buffer->capacity));
	}
	memcpy(buffer->bytes + start, bytes, length);
	return start;
}

struct packed_rows *packed_rows_new(void)
{
	struct packed_rows *rows = NEW(struct packed_rows, 1);

	/* What `recent` points to at first. */
	add_bytes(&rows->texts, "", 1);
	return rows;
}

void packed_rows_free(struct packed_rows *rows)
{
	if (!rows)
		return;
	for (size_t i = 0; i < rows->n_columns; i++)
		free(rows->columns[i].key);
	free(rows->columns);
	free(rows->starts);
	free(rows->cells.bytes);
	free(rows->texts.bytes);
	free(rows);
}

void packed_rows_add_column(struct packed_rows *rows, const char *key)
{
	bool is_repeat = false;

	for (size_t i = 0; i < rows->n_columns; i++)
		is_repeat |= streq(rows->columns[i].key, key);
	rows->columns = grow(rows->columns, rows->n_columns, sizeof(*rows->columns));
	rows->columns[rows->n_columns++] =
		(struct packed_column){ .key = xstrdup(key), .is_repeat = is_repeat };
}

static size_t add_text(struct packed_rows *rows, const char *text)
{
	size_t length = strlen(text);
	size_t *place = &rows->recent[XXH3_64bits(text, length) % RECENT_TEXTS];

	if (strcmp(rows->texts.bytes + *place, text) != 0)
		*place = add_bytes(&rows->texts, text, length + 1);
	return *place;
}

static struct cell pack(struct packed_rows *rows, json_object *value)
{
	if (!value)
		return (struct cell){ CELL_NULL, 0 };
	if (json_object_is_type(value, json_type_boolean))
		return (struct cell){ CELL_BOOL, json_object_get_boolean(value) != 0 };
	if (json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0)
		return (struct cell){ CELL_NUMBER, json_object_get_uint64(value) };
	if (json_object_is_type(value, json_type_string))
		return (struct cell){ CELL_TEXT, add_text(rows, json_object_get_string(value)) };
	return (struct cell){ CELL_JSON, add_text(rows, json_serialize(value)) };
}

static json_object *unpack(const struct packed_rows *rows, struct cell cell)
{
	switch (cell.type) {
	case CELL_BOOL:
		return must(json_object_new_boolean(cell.number != 0));
	case CELL_NUMBER:
		return must(json_object_new_uint64(cell.number));
	case CELL_TEXT:
		return must(json_object_new_string(rows->texts.bytes + cell.number));
	case CELL_JSON:
		return json_tokener_parse(rows->texts.bytes + cell.number);
	default:
		return NULL;
	}
}

static void write_cell(struct packed_rows *rows, struct cell cell)
{
	uint8_t bytes[1 + sizeof(cell.number)];
	size_t length = 0;

	for (; cell.number; cell.number >>= 8)
		bytes[++length] = (uint8_t)cell.number;
	bytes[0] = (uint8_t)(cell.type << 4 | length);
	add_bytes(&rows->cells, bytes, 1 + length);
}

/* Moves `*place` on to the next cell. */
static struct cell read_cell(const struct packed_rows *rows, size_t *place)
{
	const uint8_t *bytes = (const uint8_t *)rows->cells.bytes + *place;
	struct cell cell = { .type = bytes[0] >> 4 };
	size_t length = bytes[0] & 0xf;

	*place += 1 + length;
	for (; length; length--)
		cell.number = cell.number << 8 | bytes[length];
	return cell;
}

void packed_rows_add(struct packed_rows *rows, json_object *(*cell)(const void *source, const char *key),
		     const void *source)
{
	rows->starts = grow(rows->starts, rows->count, sizeof(*rows->starts));
	rows->starts[rows->count++] = rows->cells.used;
	for (size_t i = 0; i < rows->n_columns; i++) {
		AUTO(json) value = cell(source, rows->columns[i].key);

		write_cell(rows, pack(rows, value));
	}
}

void packed_rows_blank(struct packed_rows *rows, const char *key)
{
	for (size_t i = 0; i < rows->n_columns; i++)
		rows->columns[i].is_blank |= streq(rows->columns[i].key, key);
}

size_t packed_rows_count(const struct packed_rows *rows)
{
	return rows->count;
}

size_t packed_rows_bytes(const struct packed_rows *rows)
{
	return rows->cells.used + rows->texts.used + rows->count * sizeof(*rows->starts);
}

json_object *packed_rows_get(const struct packed_rows *rows, size_t index)
{
	json_object *row = json_new_object();
	size_t place = rows->starts[index];

	for (size_t i = 0; i < rows->n_columns; i++) {
		struct cell cell = read_cell(rows, &place);

		json_set(row, rows->columns[i].key, rows->columns[i].is_blank ? NULL : unpack(rows, cell));
	}
	return row;
}

json_object *packed_rows_cell(const struct packed_rows *rows, size_t index, const char *key)
{
	size_t place = rows->starts[index];

	for (size_t i = 0; i < rows->n_columns; i++) {
		struct cell cell = read_cell(rows, &place);

		if (streq(rows->columns[i].key, key) && !rows->columns[i].is_blank)
			return unpack(rows, cell);
	}
	return NULL;
}

static json_object *make_row(const void *rows, size_t index)
{
	return packed_rows_get(rows, index);
}

static void print_value(json_object *value, FILE *out)
{
	(void)fputs_unlocked(json_serialize(value), out);
	json_object_put(value);
}

static void print_text(const char *text, FILE *out)
{
	size_t length = 0;

	while ((unsigned char)text[length] >= ' ' && text[length] != '"' && text[length] != '\\')
		length++;
	if (text[length]) {
		print_value(must(json_object_new_string(text)), out);
		return;
	}
	(void)putc_unlocked('"', out);
	(void)fwrite_unlocked(text, 1, length, out);
	(void)putc_unlocked('"', out);
}

static void print_number(uint64_t number, FILE *out)
{
	char digits[20], *end = digits + sizeof(digits), *first = end;

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	(void)fwrite_unlocked(first, 1, (size_t)(end - first), out);
}

/* The same text as that of make_row()'s object, which takes several times as long to build. */
static void print_row(const void *data, size_t index, FILE *out)
{
	const struct packed_rows *rows = data;
	size_t place = rows->starts[index];

	(void)putc_unlocked('{', out);
	for (size_t i = 0; i < rows->n_columns; i++) {
		struct cell cell = read_cell(rows, &place);

		if (rows->columns[i].is_repeat)
			continue;
		if (i > 0)
			(void)putc_unlocked(',', out);
		print_text(rows->columns[i].key, out);
		(void)putc_unlocked(':', out);
		if (rows->columns[i].is_blank || cell.type == CELL_NULL)
			(void)fputs_unlocked("null", out);
		else if (cell.type == CELL_NUMBER)
			print_number(cell.number, out);
		else if (cell.type == CELL_TEXT)
			print_text(rows->texts.bytes + cell.number, out);
		else
			print_value(unpack(rows, cell), out);
	}
	(void)putc_unlocked('}', out);
}

static void free_rows(void *rows)
{
	packed_rows_free(rows);
}

json_object *packed_rows_to_list(struct packed_rows *rows)
{
	return rows_new_lazy((struct row_source){ rows, rows->count, make_row, free_rows, print_row });
}
