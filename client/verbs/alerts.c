// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl alerts: what the rules raised. */
#include "client/backend/request.h"
#include "client/render/render.h"
#include "client/verbs/follow.h"
#include "common/base/times.h"

/* A stream has to choose its widths before it has seen a row. */
static const struct {
	const char *key;
	int width;
} shown[] = {
	{ "time_usec", 26 }, { "rule", 12 },     { "condition", 14 }, { "cpu", 3 },   { "hits", 5 },
	{ "stolen_ns", 7 },  { "function", 22 }, { "comm", 22 },      { "unit", 20 }, { "cause", 0 },
};

static char *condition_cell(json_object *row)
{
	const char *condition = json_text(row, "condition") ?: "-";

	if (json_flag(row, "held_back"))
		return xstrdup("held back");
	if (streq(condition, "osnoise"))
		return xasprintf("osnoise %s", format_duration(json_number(row, "osnoise_ns")).text);
	return xstrdup(condition);
}

static void choose_columns(const struct options *options, struct view *view)
{
	const struct column *order = column_find(options_sort_key(options));

	FOREACH (known, shown) {
		struct view_column *column =
			streq(known->key, "comm") ? view_add_sender(view) : view_add(view, known->key);

		column->width = known->width;
		if (streq(known->key, "condition"))
			column->cell = condition_cell;
		if (order && streq(order->key, known->key))
			order = NULL;
	}
	if (order)
		view_add(view, order->key);
}

int verb_alerts(const struct options *options, struct error *error)
{
	bool narrowed = options->given & (TAKES_CPUS | TAKES_FILTERS | TAKES_RULE);
	struct view view = { .if_empty = narrowed ? "no alerts matched" : "no alerts" };
	AUTO(json) answer = NULL;

	choose_columns(options, &view);
	if (options->follow)
		return follow_rows(options, "Alerts", &view, error);

	int r = request_answer(options, "Alerts", &answer, error);

	if (r < 0)
		return r;
	json_object_object_del(answer, "follow_cursor");
	render_rows(options, answer, &view);
	return 0;
}
