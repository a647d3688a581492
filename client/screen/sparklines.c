// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/sparklines.h"

#include "client/render/paragraphs.h"
#include "client/screen/paint.h"
#include "common/base/times.h"
#include "common/query/query.h"

#define LEVELS 8
/* More than a timeline has intervals. */
#define CELLS_MAX 64
#define CELL_COLUMNS_MAX 4
#define LABEL_COLUMNS 9

struct cell {
	uint64_t hits;
	/* Whether any of what it sums up was watched, and whether any was not watched completely. */
	bool is_watched, is_incomplete;
};

/* One CPU, or the sum of several. */
struct line {
	struct cell cells[CELLS_MAX];
	uint64_t hits;
	bool is_watched;
};

struct layout {
	json_object *timeline, *rows;
	size_t intervals_per_cell, n_cells;
	int cell_columns, total_columns;
	uint64_t peak;
};

/* Level 0 is for no hits. */
static const char *glyph_of(size_t level)
{
	static const char *const glyphs[2][LEVELS + 1] = {
		{ ".", ":", "-", "=", "+", "*", "%", "#", "@" },
		{ "\u00b7", "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588" },
	};

	return glyphs[paint_has_unicode()][level];
}

char *sparklines_legend(void)
{
	char *text = xstrdup("  ");
	int room = PARAGRAPH_LABEL_WIDTH - 2;

	for (size_t level = 1; level <= LEVELS; level++)
		append(&text, "%s", glyph_of(level));
	append(&text, "%*sHits, up to the peak of the busiest CPU\n", room - LEVELS, "");
	append(&text, "  %s%*sWatched, and no hits\n", glyph_of(0), room - 1, "");
	append(&text, "  %-*sIncomplete: there may have been more hits%s\n", room, "!",
	       paint_has_colour() ? ". So is a yellow bar." : "");
	append(&text, "  %-*sNot watched\n", room, "?");
	return text;
}

static void add_cpu(struct line *line, const struct layout *layout, json_object *row)
{
	json_object *counts = json_get(row, "counts");
	const char *states = json_text(row, "states") ?: "";

	for (size_t i = 0; states[i] && i < MIN(json_length(counts), CELLS_MAX); i++) {
		struct cell *cell = &line->cells[i / layout->intervals_per_cell];

		cell->hits += json_object_get_uint64(json_object_array_get_idx(counts, i));
		cell->is_watched |= states[i] != INTERVAL_UNWATCHED;
		cell->is_incomplete |= states[i] != INTERVAL_COMPLETE;
	}
	line->hits += json_number(row, "count");
	line->is_watched |= json_get(row, "count") != NULL;
}

/* Intervals are joined or widened by a whole factor, so that every cell stands for the same time. */
static struct layout lay_out(json_object *timeline)
{
	struct layout layout = { .timeline = timeline, .rows = json_get(timeline, "rows") };
	size_t n_intervals = json_length(json_get(json_object_array_get_idx(layout.rows, 0), "counts"));

	n_intervals = MAX(1, MIN(n_intervals, CELLS_MAX));
	layout.total_columns = snprintf(NULL, 0, " %" PRIu64, json_number(timeline, "count"));

	size_t room = (size_t)MAX(1, COLS - LABEL_COLUMNS - layout.total_columns);

	layout.intervals_per_cell = howmany(n_intervals, room);
	layout.n_cells = howmany(n_intervals, layout.intervals_per_cell);
	layout.cell_columns = (int)MIN(room / layout.n_cells, CELL_COLUMNS_MAX);
	JSON_FOREACH (row, layout.rows) {
		struct line line = { 0 };

		add_cpu(&line, &layout, row);
		FOREACH (cell, line.cells)
			layout.peak = MAX(layout.peak, cell->hits);
	}
	return layout;
}

static int draw_cell(const struct layout *layout, const struct cell *cell, int y, int x)
{
	double share = (double)cell->hits / (double)MAX(MAX(cell->hits, layout->peak), 1);
	const char *glyph = glyph_of(cell->hits ? 1 + (size_t)(share * (LEVELS - 1)) : 0);
	enum style style = cell->is_incomplete ? STYLE_DOUBTFUL : cell->hits ? STYLE_BAR : STYLE_FAINT;

	if (!cell->is_watched)
		glyph = "?";
	else if (cell->is_incomplete && !(cell->hits && paint_has_colour()))
		glyph = "!";
	for (int i = 0; i < layout->cell_columns; i++)
		x = paint(y, x, 1, style, glyph);
	return x;
}

static void draw_line(const struct layout *layout, const struct line *line, const char *label, int y)
{
	AUTO(string) total = line->is_watched ? xasprintf("%" PRIu64, line->hits) : xstrdup("-");
	int x = LABEL_COLUMNS;

	paint(y, 0, LABEL_COLUMNS, STYLE_PLAIN, label);
	for (size_t i = 0; i < layout->n_cells; i++)
		x = draw_cell(layout, &line->cells[i], y, x);
	paint_right(y, x + layout->total_columns, STYLE_PLAIN, total);
}

static void draw_cpu(const struct layout *layout, json_object *row, int y)
{
	AUTO(string) label = xasprintf("CPU %" PRIu64, json_number(row, "cpu"));
	struct line line = { 0 };

	add_cpu(&line, layout, row);
	draw_line(layout, &line, label, y);
}

static void draw_axis(const struct layout *layout, int y)
{
	uint64_t cell_usec = json_number(layout->timeline, "interval_usec") * layout->intervals_per_cell;
	int x = paint_format(y, LABEL_COLUMNS, STYLE_FAINT, "from %s, %s a step",
			     format_time(json_number(layout->timeline, "since_usec"), false).text,
			     format_duration(cell_usec * NSEC_PER_USEC).text);

	if (layout->peak)
		paint_format(y, x, STYLE_FAINT, ", %s = %" PRIu64, glyph_of(LEVELS), layout->peak);
}

/* Whether fewer than `n` CPUs come before this one, by hits and then by number. */
static bool is_among_busiest(json_object *rows, size_t index, size_t n)
{
	uint64_t hits = json_number(json_object_array_get_idx(rows, index), "count");
	size_t n_before = 0;

	for (size_t i = 0; i < json_length(rows) && n_before < n; i++) {
		uint64_t other = json_number(json_object_array_get_idx(rows, i), "count");

		n_before += other > hits || (other == hits && i < index);
	}
	return n_before < n;
}

int sparklines_draw(json_object *timeline, int y, int end)
{
	size_t n_cpus = json_length(json_get(timeline, "rows")), room = (size_t)MAX(0, end - y - 1);

	if (n_cpus == 0 || room < MIN(n_cpus, 2))
		return y - 1;

	struct layout layout = lay_out(timeline);
	size_t n_single = n_cpus <= room ? n_cpus : room - 1;
	struct line rest = { 0 };

	for (size_t i = 0; i < n_cpus; i++)
		if (is_among_busiest(layout.rows, i, n_single))
			draw_cpu(&layout, json_object_array_get_idx(layout.rows, i), y++);
		else
			add_cpu(&rest, &layout, json_object_array_get_idx(layout.rows, i));
	if (n_single < n_cpus) {
		AUTO(string) label = xasprintf("%zu more", n_cpus - n_single);

		draw_line(&layout, &rest, label, y++);
	}
	draw_axis(&layout, y++);
	return y;
}

void sparklines_draw_from(json_object *timeline, size_t skipped, int y, int end)
{
	struct layout layout = lay_out(timeline);

	for (size_t i = skipped; i < json_length(layout.rows) && y < end - 1; i++)
		draw_cpu(&layout, json_object_array_get_idx(layout.rows, i), y++);
	if (y < end)
		draw_axis(&layout, y);
}
