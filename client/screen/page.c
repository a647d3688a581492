// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/page.h"

#include "client/render/paragraphs.h"
#include "client/screen/keys.h"
#include "client/screen/paint.h"
#include "client/screen/sparklines.h"

/* Longer lines are hard to read. */
#define PROSE_COLUMNS_MAX 100

/* Shows a text's lines in the rows from `top` to before `end`; its first line is at `y`, which may be above.
 */
struct flow {
	int y, top, end;
};

/* A line that starts with a blank has a label, and goes on under the text beside it. Others are titles. */
static void flow_line(struct flow *flow, const char *line)
{
	bool has_label = *line == ' ';
	int x = 0;

	do {
		size_t length = paint_wrap(line, MIN(COLS, PROSE_COLUMNS_MAX) - x);

		if (flow->y >= flow->top && flow->y < flow->end)
			paint_format(flow->y, x, has_label ? STYLE_PLAIN : STYLE_STRONG, "%.*s", (int)length,
				     line);
		flow->y++;
		line += length + strspn(line + length, " ");
		x = has_label && COLS > 2 * PARAGRAPH_LABEL_WIDTH ? PARAGRAPH_LABEL_WIDTH : 0;
	} while (*line);
}

/* Returns the line after the text. */
static int flow_text(struct flow flow, const char *text)
{
	AUTO(string) copy = xstrdup(text);

	for (char *rest = copy; rest && *rest;)
		flow_line(&flow, strsep(&rest, "\n"));
	return flow.y;
}

static char *page_text(const struct screen *screen)
{
	char *text = NULL;

	if (screen->page == PAGE_HELP)
		return keys_help();
	if (screen->page == PAGE_WHY)
		return xasprintf("Why %s\n\n%s", screen->why_title ?: "", screen->why);
	JSON_FOREACH (note, json_get(json_get(screen->top, "coverage"), "notes"))
		append(&text, "  %-*s%s\n", PARAGRAPH_LABEL_WIDTH - 2, text ? "" : "Coverage",
		       json_object_get_string(note));
	append(&text, "%s", text ? "\n" : "");
	return text;
}

void page_draw(struct screen *screen, int y, int end)
{
	AUTO(string) text = page_text(screen);
	size_t n_cpus = screen->page == PAGE_CPUS ? json_length(json_get(screen->timeline, "rows")) : 0;
	int n_text = flow_text((struct flow){ 0 }, text);
	/* The sparklines have their axis below them. */
	int n_lines = n_text + (int)n_cpus + (n_cpus > 0);

	screen->page_height = MAX(1, end - y);
	screen->first_line = MAX(0, MIN(screen->first_line, n_lines - screen->page_height));

	int after = flow_text((struct flow){ y - screen->first_line, y, end }, text);

	if (n_cpus)
		sparklines_draw_from(screen->timeline, (size_t)MAX(0, y - after), MAX(y, after), end);
	screen->n_lines = n_lines;
}
