// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/main_table.h"

#include "client/render/noise_table.h"
#include "client/render/task_text.h"
#include "client/screen/paint.h"

#define GAP 2
/* Names are cut to this before a measure is left out, and to the minimum after. */
#define NAME_COLUMNS_WANTED 16
#define NAME_COLUMNS_MIN 6

static char *heading_text(const struct view_column *column, json_object *choice)
{
	static const char *const arrows[2][2] = { { "v", "^" }, { "\u25be", "\u25b4" } };

	if (!streq(column->key, choice_sort_key(choice)))
		return xstrdup(column->heading);
	return xasprintf("%s%s", column->heading, arrows[paint_has_unicode()][choice_sorts_upwards(choice)]);
}

/* Over all rows, so that columns stay put while scrolling. */
static void measure(struct view_column *column, const struct screen *screen)
{
	AUTO(string) heading = heading_text(column, screen->shown_choice);

	column->width = paint_width(heading);
	JSON_FOREACH (row, screen_rows(screen)) {
		AUTO(string) text = view_cell_text(column, row);
		int width = paint_width(text);

		column->width = MAX(column->width, width);
	}
}

static int width_of(const struct view_column *column, int name_columns)
{
	return column->type == COLUMN_TEXT ? MIN(column->width, name_columns) : column->width;
}

static bool fits(const struct view *view, int name_columns)
{
	int width = -GAP;

	for (size_t i = 0; i < view->n_columns; i++)
		if (view->columns[i].width)
			width += width_of(&view->columns[i], name_columns) + GAP;
	return width <= COLS;
}

static bool is_all(const struct view_column *column, const struct screen *screen, const char *value)
{
	JSON_FOREACH (row, screen_rows(screen)) {
		AUTO(string) text = view_cell_text(column, row);

		if (!streq(text, value))
			return false;
	}
	return true;
}

/* A column that is left out gets no width. The one that gives the order always stays. */
static void leave_out(struct view *view, const char *key, const char *sort_key)
{
	for (size_t i = 0; i < view->n_columns; i++)
		if (streq(view->columns[i].key, key) && !streq(key, sort_key))
			view->columns[i].width = 0;
}

static void leave_out_ids(struct view *view, const struct screen *screen)
{
	for (struct view_column *column = view->columns; column < view->columns + view->n_columns; column++)
		if (column->cell == task_text_sender && column->width) {
			column->cell = NULL;
			column->heading = column_find(column->key)->heading;
			measure(column, screen);
		}
}

/* What tells least goes first. */
static void fit_senders(struct view *view, const struct screen *screen, const char *sort_key)
{
	/* The table of CPUs has these. */
	leave_out(view, "interrupts", sort_key);
	if (!fits(view, COLS) && !json_get(screen->shown_choice, "by"))
		leave_out(view, "kind", sort_key);
	for (struct view_column *column = view->columns; column < view->columns + view->n_columns; column++)
		if (column->type == COLUMN_TEXT && !fits(view, COLS) && is_all(column, screen, "-"))
			leave_out(view, column->key, sort_key);
	if (!fits(view, NAME_COLUMNS_WANTED))
		leave_out(view, "max_ns", sort_key);
	if (!fits(view, NAME_COLUMNS_WANTED))
		leave_out(view, "ipis", sort_key);
	if (!fits(view, COLS))
		leave_out_ids(view, screen);
	if (!fits(view, NAME_COLUMNS_MIN))
		leave_out(view, "stolen_ns", sort_key);
}

/* A kind that is unknown on a CPU stays as long as any kind does, so that it is not taken for none. */
static void fit_cpus(struct view *view, const struct screen *screen, const char *sort_key)
{
	for (struct view_column *column = view->columns; column < view->columns + view->n_columns; column++)
		if (streq(column->key, "kinds") && !fits(view, COLS) && is_all(column, screen, "0"))
			column->width = 0;
	if (!fits(view, NAME_COLUMNS_WANTED))
		leave_out(view, "victim", sort_key);
	if (!fits(view, NAME_COLUMNS_MIN))
		leave_out(view, "max_ns", sort_key);
	if (!fits(view, NAME_COLUMNS_MIN))
		leave_out(view, "interrupts", sort_key);
	if (!fits(view, NAME_COLUMNS_MIN))
		leave_out(view, "kernel_interrupts", sort_key);
	if (!fits(view, NAME_COLUMNS_MIN))
		leave_out(view, "kinds", sort_key);
}

static void cut_names(struct view *view)
{
	int name_columns = COLS;

	while (name_columns > NAME_COLUMNS_MIN && !fits(view, name_columns))
		name_columns--;
	for (size_t i = 0; i < view->n_columns; i++)
		view->columns[i].width = width_of(&view->columns[i], name_columns);
}

/* With no row, the headings. */
static void draw_row(const struct screen *screen, const struct view *view, json_object *row, int y)
{
	enum style style = row ? STYLE_PLAIN : STYLE_HEADING;
	int x = 0;

	if (row && row == screen_selected_row(screen))
		style = STYLE_SELECTED;
	paint_fill(y, style);
	for (const struct view_column *column = view->columns; column < view->columns + view->n_columns;
	     column++) {
		if (!column->width)
			continue;

		AUTO(string) text =
			row ? view_cell_text(column, row) : heading_text(column, screen->shown_choice);

		if (view_is_number(column))
			paint_right(y, x + column->width, style, text);
		else
			paint(y, x, column->width, style, text);
		x += column->width + GAP;
	}
}

void main_table_draw(struct screen *screen, int y, int end)
{
	json_object *rows = screen_rows(screen);
	AUTO(string) sort = xstrdup(choice_sort_key(screen->shown_choice));
	struct cli_options shape = { .by = json_get(screen->shown_choice, "by"),
				     .sort = sort,
				     .all = json_flag(screen->shown_choice, "all") };
	bool is_noise = choice_is_noise(screen->shown_choice);
	struct view view = { 0 };
	int selected = (int)screen->selected;

	if (y >= end)
		return;
	if (json_length(rows) == 0) {
		paint(y, 0, COLS, STYLE_PLAIN, is_noise ? "no CPUs matched" : "no hits matched");
		return;
	}
	if (is_noise)
		view_add_noise(&view, screen->top);
	else
		view_add_groups(&view, &shape, screen->top);
	for (size_t i = 0; i < view.n_columns; i++)
		measure(&view.columns[i], screen);
	(is_noise ? fit_cpus : fit_senders)(&view, screen, sort);
	cut_names(&view);
	if (end - y > 1)
		draw_row(screen, &view, NULL, y++);

	screen->n_lines = (int)json_length(rows);
	screen->page_height = end - y;
	screen->first_line = MIN(screen->first_line, MIN(selected, screen->n_lines - screen->page_height));
	screen->first_line = MAX(screen->first_line, MAX(0, selected - screen->page_height + 1));
	for (int i = screen->first_line; i < screen->n_lines && y < end; i++)
		draw_row(screen, &view, json_object_array_get_idx(rows, (size_t)i), y++);
}
