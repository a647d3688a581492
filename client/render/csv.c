// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/csv.h"

#include "common/base/rows.h"

/* Anyone can name a task =cmd|..., and a spreadsheet evaluates that even in quotes. An apostrophe stops it.
 */
static bool is_formula(const char *text)
{
	char first = text[strspn(text, " \t\r")];

	return first && strchr("=+-@", first);
}

static void print_text(const char *text)
{
	/* Some locales split at semicolons, where the rest of a name could start a formula. */
	bool quoted = !*text || strpbrk(text, "\",;\r\n");

	printf("%s%s", quoted ? "\"" : "", is_formula(text) ? "'" : "");
	for (; *text; text++) {
		if (*text == '"')
			putchar('"');
		putchar(*text);
	}
	if (quoted)
		putchar('"');
}

static void print_field(json_object *value)
{
	AUTO(string) list = NULL;

	if (json_object_is_type(json_length(value) ? json_object_array_get_idx(value, 0) : value,
				json_type_object)) {
		print_text(json_serialize(value));
		return;
	}
	JSON_FOREACH (item, value)
		append(&list, "%s%s", list ? "," : "", json_object_get_string(item));
	if (list)
		print_text(list);
	else if (value && !json_object_is_type(value, json_type_array))
		print_text(json_object_get_string(value));
}

void csv_print_record(json_object *columns, json_object *row)
{
	const char *separator = "";

	JSON_FOREACH (column, columns) {
		printf("%s", separator);
		print_field(row ? json_get(row, json_object_get_string(column)) : column);
		separator = ",";
	}
	printf("\r\n");
}

void csv_print_rows(json_object *columns, json_object *rows)
{
	csv_print_record(columns, NULL);
	for (size_t i = 0; i < rows_count(rows); i++) {
		AUTO(json) row = rows_get(rows, i);

		csv_print_record(columns, row);
	}
}

static void flatten(json_object *object, const char *prefix, json_object *columns, json_object *row)
{
	json_object_object_foreach (object, key, value) {
		bool nested = json_object_is_type(value, json_type_object);
		AUTO(string) path = xasprintf("%s%s%s", prefix, key, nested ? "." : "");

		if (nested) {
			flatten(value, path, columns, row);
		} else {
			json_push_text(columns, "%s", path);
			json_set(row, path, json_object_get(value));
		}
	}
}

void csv_print_object(json_object *object, bool (*goes_last)(const char *column))
{
	AUTO(json) keys = json_new_array();
	AUTO(json) columns = json_new_array();
	AUTO(json) row = json_new_object();

	flatten(object, "", keys, row);
	JSON_FOREACH (key, keys)
		if (!goes_last(json_object_get_string(key)))
			json_push(columns, json_object_get(key));
	JSON_FOREACH (key, keys)
		if (goes_last(json_object_get_string(key)))
			json_push(columns, json_object_get(key));
	csv_print_record(columns, NULL);
	csv_print_record(columns, row);
}
