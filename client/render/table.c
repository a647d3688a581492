// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/table.h"

#include <libsmartcols.h>
#include <locale.h>
#include <wchar.h>

#include "common/base/rows.h"

/* libsmartcols holds all that it prints, so a long table is printed in parts. */
#define ROWS_AT_ONCE 1000

DEFINE_AUTO(libscols_table, scols_unref_table);

void table_print_line(struct view *view, json_object *row)
{
	for (size_t i = 0; i < view->n_columns; i++) {
		struct view_column *column = &view->columns[i];
		AUTO(string) text = row ? view_cell_text(column, row) : xstrdup(column->heading);
		bool is_last = i + 1 == view->n_columns;

		column->width = MAX(column->width, (int)strlen(text));
		printf("%*s%s",
		       view_is_number(column) ? column->width
		       : is_last              ? 0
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
			AUTO(string) text = view_cell_text(&view->columns[i], row);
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
					    view_is_number(&view->columns[i]) ? SCOLS_FL_RIGHT : 0));
	for (size_t index = first; index < MIN(first + ROWS_AT_ONCE, rows_count(rows)); index++) {
		struct libscols_line *line = must(scols_table_new_line(grid, NULL));
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < view->n_columns; i++) {
			AUTO(string) text = view_cell_text(&view->columns[i], row);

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
