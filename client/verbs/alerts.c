// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl alerts: what the rules raised. */
#include "client/backend/request.h"
#include "client/render/render.h"
#include "client/render/task_text.h"
#include "client/verbs/follow.h"
#include "common/base/times.h"
#include "common/model/column.h"

static char *condition_cell(json_object *row)
{
	const char *condition = json_text(row, "condition") ?: "-";

	if (json_flag(row, "held_back"))
		return xstrdup("held back");
	if (streq(condition, "osnoise"))
		return xasprintf("osnoise %s", format_duration(json_number(row, "osnoise_ns")).text);
	return xstrdup(condition);
}

/* No task is behind an interrupt, so what ran in it, or whom it woke, has to name the alert. */
static char *sender_cell(json_object *row)
{
	char *text = task_text_sender(row);

	if (!json_get(row, "pid") && json_get(row, "via"))
		append(&text, " %s", json_text(row, "via"));
	if (json_get(row, "woken"))
		append(&text, " woke %s", json_text(row, "woken"));
	return text;
}

static const struct stream_column shown[] = {
	{ "time_usec", 26, NULL }, { "rule", 12, NULL },        { "condition", 14, condition_cell },
	{ "cpu", 3, NULL },        { "hits", 5, NULL },         { "stolen_ns", 7, NULL },
	{ "function", 22, NULL },  { "comm", 22, sender_cell }, { "unit", 20, NULL },
	{ "cause", 0, NULL },
};

static int run(const struct cli_options *options, struct error *error)
{
	bool narrowed = options->given & (TAKES_CPUS | TAKES_FILTERS | TAKES_RULE);
	struct view view = { .if_empty = narrowed ? "no alerts matched" : "no alerts" };
	AUTO(json) answer = NULL;

	view_add_stream(&view, options, shown, ARRAY_SIZE(shown));
	if (options->follow)
		return follow_rows(options, "Alerts", &view, error);

	int r = request_lazy_answer(options, "Alerts", &answer, error);

	if (r < 0)
		return r;
	json_object_object_del(answer, "follow_cursor");
	render_rows(options, answer, &view);
	return 0;
}

const struct verb verb_alerts = {
	.name = "alerts",
	.summary = "What the rules have raised",
	.takes = TAKES_QUERY | TAKES_SCOPE | TAKES_FILTERS | TAKES_RULE | TAKES_FOLLOW,
	.run = run,
	.examples = {
		{ "--follow", "alerts as they are raised" },
		{ "--since today --rule stuck-work", "today's alerts of one rule" },
		{ "--from trace.dat --config new.conf", "what a config's rules would have raised" },
	},
};
