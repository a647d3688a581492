// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/table.h"

#include <assert.h>
#include <libsmartcols.h>
#include <locale.h>
#include <wchar.h>

#include "common/base/names.h"
#include "common/base/rows.h"
#include "common/base/times.h"
#include "common/model/column.h"
#include "common/model/single_keys.h"
#include "common/model/user_stack.h"
#include "common/query/answer.h"

/* libsmartcols holds all that it prints, so a long table is printed in parts. */
#define ROWS_AT_ONCE 1000

DEFINE_AUTO(libscols_table, scols_unref_table);

struct view_column *view_add(struct view *view, const char *key)
{
	/* A newer daemon can send a column that this program does not know. */
	const struct column *known = column_find(key);

	assert(view->n_columns < VIEW_COLUMNS_MAX);
	view->columns[view->n_columns] = (struct view_column){
		.key = key,
		.heading = known ? known->heading : key,
		.type = known ? known->type : COLUMN_TEXT,
	};
	return &view->columns[view->n_columns++];
}

struct view_column *view_insert(struct view *view, size_t index, const char *key)
{
	struct view_column column = *view_add(view, key);

	memmove(&view->columns[index + 1], &view->columns[index],
		(view->n_columns - 1 - index) * sizeof(column));
	view->columns[index] = column;
	return &view->columns[index];
}

char *table_sender_text(json_object *row)
{
	const char *comm = json_text(row, "comm") ?: "-";

	if (json_get(row, "pid"))
		return xasprintf("%s (%" PRIu64 ")", comm, json_number(row, "pid"));
	if (json_get(row, "tid"))
		return xasprintf("%s (tid %" PRIu64 ")", comm, json_number(row, "tid"));
	return xstrdup(comm);
}

/* Senders that were folded together have [other] in every field, and once says it. */
static bool tells_more(json_object *sender, const char *key)
{
	return json_get(sender, key) &&
	       !(streq(json_text(sender, key), NAME_OTHER) && streq(json_text(sender, "comm"), NAME_OTHER));
}

char *table_owner_text(json_object *row)
{
	if (json_get(row, "pod_name") && !streq(json_text(row, "pod_name"), NAME_OTHER))
		return xasprintf("%s/%s", json_text(row, "namespace") ?: "-", json_text(row, "pod_name"));
	return xstrdup(json_text(row, "unit") ?: "-");
}

char *table_victim_text(json_object *row)
{
	const char *victim = json_text(row, "victim") ?: "-", *vm = json_text(row, "vm");

	return vm && !streq(vm, victim) ? xasprintf("%s (%s)", victim, vm) : xstrdup(victim);
}

char *table_sender_origin(json_object *sender)
{
	AUTO(string) owner = table_owner_text(sender);
	char *text = table_sender_text(sender);
	bool has_pod_name = tells_more(sender, "pod_name");

	if (has_pod_name || tells_more(sender, "unit"))
		append(&text, " in %s", owner);
	else if (tells_more(sender, "namespace"))
		append(&text, " in namespace %s", json_text(sender, "namespace"));
	if (!has_pod_name && tells_more(sender, "pod"))
		append(&text, ", pod %s", json_text(sender, "pod"));
	if (tells_more(sender, "via"))
		append(&text, ", via %s", json_text(sender, "via"));
	/* Container tools take an ID's first 12 digits. */
	if (tells_more(sender, "container_name"))
		append(&text, ", container %s", json_text(sender, "container_name"));
	else if (tells_more(sender, "container"))
		append(&text, ", container %.12s", json_text(sender, "container"));
	return text;
}

struct view_column *view_add_sender(struct view *view)
{
	struct view_column *column = view_add(view, "comm");

	column->heading = "COMM (PID)";
	column->cell = table_sender_text;
	return column;
}

void view_add_stream(struct view *view, const struct cli_options *options,
		     const struct stream_column *columns, size_t n_columns)
{
	const struct column *order = column_find(cli_options_sort_key(options));

	for (const struct stream_column *each = columns; each < columns + n_columns; each++) {
		struct view_column *column =
			streq(each->key, "comm") ? view_add_sender(view) : view_add(view, each->key);

		column->width = each->width;
		if (streq(each->key, "unit"))
			column->cell = table_owner_text;
		if (each->cell)
			column->cell = each->cell;
		if (order && streq(order->key, each->key))
			order = NULL;
	}
	if (order)
		view_add(view, order->key);
}

bool view_shows_field(const struct cli_options *options, const char *key)
{
	/* Unless they were asked for, the unit's column has them. */
	if (streq(key, "namespace") || streq(key, "pod_name"))
		return cli_options_group_by(options, key);
	if (streq(key, "host"))
		return true;
	/* The function of a sent hit implies its kind, so the default table saves the room. */
	return field_has_key(key) &&
	       (!streq(key, "kind") || options->all || cli_options_group_by(options, key));
}

static char *frames_text(json_object *frames)
{
	char *text = NULL;

	JSON_FOREACH (frame, frames) {
		AUTO(string) name = user_frame_name(json_object_get_string(frame) ?: "");

		append(&text, "%s%s", text ? " < " : "", name);
	}
	return text ?: xstrdup("-");
}

static char *kernel_frames(json_object *row)
{
	return frames_text(json_get(row, "stack"));
}

static char *user_frames(json_object *row)
{
	return frames_text(json_get(row, "user_stack"));
}

static char *worst_host_text(json_object *row)
{
	return xasprintf("%s (%s)", json_text(row, "worst_host"), json_text(row, "worst_host_hits"));
}

void view_add_groups(struct view *view, const struct cli_options *options, json_object *answer)
{
	const struct column *order = column_find(cli_options_sort_key(options));

	if (answer_has_column(answer, "host"))
		view_add(view, "host");
	if (!options->by || cli_options_group_by(options, "cpu"))
		view_add(view, "cpu");
	view_add(view, "hits");
	view_add(view, "ipis");
	if (answer_has_local(answer) || streq(cli_options_sort_key(options), "interrupts"))
		view_add(view, "interrupts");
	view_add(view, "stolen_ns");
	view_add(view, "max_ns");
	if (order && order->type == COLUMN_TIME)
		view_add(view, order->key);
	JSON_FOREACH (column, json_get(answer, "columns")) {
		const char *key = json_object_get_string(column);

		if (streq(key, "comm"))
			view_add_sender(view);
		else if (streq(key, "unit") && !options->by)
			view_add(view, key)->cell = table_owner_text;
		else if (streq(key, "stack") || streq(key, "user_stack"))
			view_add(view, key)->cell = streq(key, "stack") ? kernel_frames : user_frames;
		else if (single_key_find(key) < N_ID_KEYS ? cli_options_group_by(options, key)
							  : !streq(key, "cpu") && !streq(key, "host") &&
								    view_shows_field(options, key))
			view_add(view, key);
	}
	if (answer_has_column(answer, "hosts")) {
		view_add(view, "hosts");
		view_add(view, "worst_host")->cell = worst_host_text;
	}
}

static char *list_text(json_object *list)
{
	char *text = NULL;

	JSON_FOREACH (item, list)
		append(&text, "%s%s", text ? "," : "", json_object_get_string(item));
	return text ?: xstrdup("-");
}

static char *value_text(enum column_type type, json_object *value)
{
	if (!value)
		return xstrdup("-");
	switch (type) {
	case COLUMN_NS:
		return xstrdup(format_duration(json_object_get_uint64(value)).text);
	case COLUMN_TIME:
		return xstrdup(format_time(json_object_get_uint64(value), true).text);
	case COLUMN_BOOL:
		return xstrdup(json_object_get_boolean(value) ? "yes" : "no");
	case COLUMN_LIST:
		return list_text(value);
	default:
		return xstrdup(json_object_get_string(value));
	}
}

char *table_cell_text(const struct view_column *column, json_object *row)
{
	return column->cell ? column->cell(row) : value_text(column->type, json_get(row, column->key));
}

bool table_is_number(const struct view_column *column)
{
	return column->type == COLUMN_ID || column->type == COLUMN_COUNT || column->type == COLUMN_NS;
}

void table_print_line(struct view *view, json_object *row)
{
	for (size_t i = 0; i < view->n_columns; i++) {
		struct view_column *column = &view->columns[i];
		AUTO(string) text = row ? table_cell_text(column, row) : xstrdup(column->heading);
		bool is_last = i + 1 == view->n_columns;

		column->width = MAX(column->width, (int)strlen(text));
		printf("%*s%s",
		       table_is_number(column) ? column->width
		       : is_last               ? 0
					       : -column->width,
		       text, is_last ? "\n" : "  ");
	}
}

static struct libscols_table *grid_new(void)
{
	struct libscols_table *grid = must(scols_new_table());

	/* Names were escaped on their way in. Encoding them again would turn each \ into \x5c. */
	scols_table_enable_noencoding(grid, true);
	/* A name that is cut or wrapped to fit cannot be pasted into a filter. */
	scols_table_set_termforce(grid, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(grid, "  ");
	return grid;
}

static void grid_set(struct libscols_line *line, size_t column, const char *text)
{
	if (scols_line_set_data(line, column, text) < 0)
		must(NULL);
}

/* Names are UTF-8 in any locale. The switch is brief, since globs must match here as they do in the daemon.
 */
static locale_t enter_utf8(void)
{
	return uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
}

static void leave_utf8(locale_t previous)
{
	locale_t utf8 = uselocale(previous);

	if (utf8 != previous)
		freelocale(utf8);
}

static void grid_print(struct libscols_table *grid)
{
	locale_t previous = enter_utf8();

	if (scols_print_table(grid) == -ENOMEM)
		must(NULL);
	leave_utf8(previous);
}

/* Not wcswidth(), which gives up at a character that the C library does not know. */
static size_t text_width(const char *text)
{
	size_t width = 0;
	wchar_t character;

	for (int length; (length = mbtowc(&character, text, MB_CUR_MAX)) > 0; text += length)
		width += wcwidth(character) > 0 ? (size_t)wcwidth(character) : 0;
	return width;
}

static void measure_columns(const struct view *view, json_object *rows, size_t *widths)
{
	locale_t previous = enter_utf8();

	for (size_t i = 0; i < view->n_columns; i++)
		widths[i] = text_width(view->columns[i].heading);
	for (size_t index = 0; index < rows_count(rows); index++) {
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < view->n_columns; i++) {
			AUTO(string) text = table_cell_text(&view->columns[i], row);
			size_t width = text_width(text);

			widths[i] = MAX(widths[i], width);
		}
	}
	leave_utf8(previous);
}

static void print_part(const struct view *view, json_object *rows, size_t first, const size_t *widths)
{
	AUTO(libscols_table) grid = grid_new();

	scols_table_enable_noheadings(grid, first > 0);
	for (size_t i = 0; i < view->n_columns; i++)
		must(scols_table_new_column(grid, view->columns[i].heading, (double)widths[i],
					    table_is_number(&view->columns[i]) ? SCOLS_FL_RIGHT : 0));
	for (size_t index = first; index < MIN(first + ROWS_AT_ONCE, rows_count(rows)); index++) {
		struct libscols_line *line = must(scols_table_new_line(grid, NULL));
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < view->n_columns; i++) {
			AUTO(string) text = table_cell_text(&view->columns[i], row);

			grid_set(line, i, text);
		}
	}
	grid_print(grid);
}

void table_print_rows(const struct view *view, json_object *rows)
{
	size_t count = rows_count(rows), widths[VIEW_COLUMNS_MAX] = { 0 };

	if (count == 0) {
		puts(view->if_empty);
		return;
	}
	if (view->print_row) {
		for (size_t i = 0; i < count; i++) {
			AUTO(json) row = rows_get(rows, i);

			view->print_row(row);
		}
		return;
	}
	if (count > ROWS_AT_ONCE)
		measure_columns(view, rows, widths);
	for (size_t first = 0; first < count; first += ROWS_AT_ONCE)
		print_part(view, rows, first, widths);
}

void table_print_facts(json_object *facts)
{
	AUTO(libscols_table) grid = grid_new();

	scols_table_enable_noheadings(grid, true);
	must(scols_table_new_column(grid, "LABEL", 0, 0));
	must(scols_table_new_column(grid, "TEXT", 0, 0));
	json_object_object_foreach (facts, label, text) {
		struct libscols_line *line = must(scols_table_new_line(grid, NULL));

		grid_set(line, 0, label);
		grid_set(line, 1, json_object_get_string(text) ?: "-");
	}
	grid_print(grid);
}
