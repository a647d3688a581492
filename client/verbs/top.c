// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl top: who hits which CPU. */
#include "client/render.h"
#include "client/request.h"

static char *sender_cell(json_object *row)
{
	const char *comm = json_text(row, "comm") ?: "-";

	if (json_get(row, "pid"))
		return xasprintf("%s (%" PRIu64 ")", comm, json_number(row, "pid"));
	if (json_get(row, "tid"))
		return xasprintf("%s (tid %" PRIu64 ")", comm, json_number(row, "tid"));
	return xstrdup(comm);
}

static bool is_shown_field(const struct options *options, const char *key)
{
	/* The function implies the kind, so the default table saves the room. */
	if (streq(key, "kind") && !options_group_by(options, key))
		return false;
	for (size_t i = 0; i < N_FIELDS; i++)
		if (streq(fields[i].key, key))
			return true;
	return false;
}

static void add_field(struct view *view, const char *key)
{
	struct view_column *column = view_add(view, key);

	if (streq(key, "comm")) {
		column->heading = "COMM (PID)";
		column->cell = sender_cell;
	}
}

int verb_top(const struct options *options, struct error *error)
{
	static const char *const measures[] = { "hits", "ipis", "stolen_ns", "max_ns" };
	bool narrowed = options->cpu || (options->given & (TAKES_FILTERS | TAKES_WINDOW));
	struct view view = { .if_empty = narrowed ? "no hits matched" : "no hits yet" };
	const struct column *order = column_find(options_sort_key(options));
	AUTO(json) answer = NULL;
	int r = request_answer(options, "Top", &answer, error);

	if (r < 0)
		return r;
	if (!options->by || options_group_by(options, "cpu"))
		view_add(&view, "cpu");
	FOREACH (key, measures)
		view_add(&view, *key);
	if (order && order->type == COLUMN_TIME)
		view_add(&view, order->key);
	JSON_FOREACH (column, json_get(answer, "columns"))
		if (is_shown_field(options, json_object_get_string(column)))
			add_field(&view, json_object_get_string(column));
	render_rows(options, answer, &view);
	return 0;
}
