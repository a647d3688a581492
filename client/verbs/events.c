// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl events: single hits. */
#include "client/backend/request.h"
#include "client/render/render.h"
#include "client/verbs/follow.h"

/* A stream has to choose its widths before it has seen a row. */
static const struct {
	const char *key;
	int width;
} shown[] = {
	{ "time_usec", 26 }, { "cpu", 3 },   { "ipi", 3 },    { "stolen_ns", 7 }, { "function", 22 },
	{ "comm", 22 },      { "unit", 20 }, { "cause", 16 }, { "victim", 15 },   { "via", 0 },
};

static void choose_columns(const struct options *options, struct view *view)
{
	const struct column *order = column_find(options_sort_key(options));

	FOREACH (column, shown) {
		(streq(column->key, "comm") ? view_add_sender(view) : view_add(view, column->key))->width =
			column->width;
		if (order && streq(order->key, column->key))
			order = NULL;
	}
	if (order)
		view_add(view, order->key);
}

int verb_events(const struct options *options, struct error *error)
{
	struct view view = { .if_empty = render_no_hits(options) };
	AUTO(json) answer = NULL;

	choose_columns(options, &view);
	if (options->follow)
		return follow_rows(options, "Events", &view, error);

	int r = request_answer(options, "Events", &answer, error);

	if (r < 0)
		return r;
	if (json_number(answer, "dropped_hits"))
		view.if_empty = "no hits kept";
	json_object_object_del(answer, "follow_cursor");
	render_rows(options, answer, &view);
	return 0;
}
