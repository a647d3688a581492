// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl events: single hits. */
#include "client/backend/request.h"
#include "client/render/render.h"
#include "client/render/task_text.h"
#include "client/verbs/follow.h"
#include "common/model/column.h"

static const struct stream_column shown[] = {
	{ "time_usec", 26, NULL }, { "cpu", 3, NULL },       { "ipi", 3, NULL },
	{ "stolen_ns", 7, NULL },  { "function", 22, NULL }, { "comm", 22, NULL },
	{ "unit", 20, NULL },      { "cause", 16, NULL },    { "victim", 15, task_text_victim },
	{ "via", 0, NULL },
};

/* The last comes first. */
static const char *const of_guests[] = { "vcpu", "exit_ns" };
/* Before the function. */
#define PLACE_OF_KIND 4

static int run(const struct cli_options *options, struct error *error)
{
	struct view view = { .if_empty = render_no_hits(options) };
	AUTO(json) answer = NULL;

	view_add_stream(&view, options, shown, ARRAY_SIZE(shown));
	/* A device's or a timer's name does not tell its kind. */
	if (options->all && !streq(cli_options_sort_key(options), "kind"))
		view_insert(&view, PLACE_OF_KIND, "kind")->width = (int)strlen(kinds[KIND_IRQ_WORK].name);
	if (json_get(options->filters, "vm") || json_get(options->filters, "vcpu"))
		FOREACH (key, of_guests)
			if (!streq(cli_options_sort_key(options), *key))
				view_insert(&view, PLACE_OF_KIND, *key)->width = 7;
	if (options->follow)
		return follow_rows(options, "Events", &view, error);

	int r = request_lazy_answer(options, "Events", &answer, error);

	if (r < 0)
		return r;
	if (json_number(answer, "dropped_hits"))
		view.if_empty = "no hits kept";
	json_object_object_del(answer, "follow_cursor");
	render_rows(options, answer, &view);
	return 0;
}

const struct verb verb_events = {
	.name = "events",
	.summary = "Single hits, each with its stack",
	.takes = TAKES_QUERY | TAKES_SINGLES | TAKES_SCOPE | TAKES_FILTERS | TAKES_FOLLOW,
	.run = run,
	.examples = {
		{ "--isolated --follow", "hits on the isolated CPUs as they come" },
		{ "--all --cpu 3 --since 03:10 --until 03:11", "all that interrupted CPU 3 in that minute" },
		{ "--cpu 2 --sort stolen --limit 5", "the five hits that cost CPU 2 most" },
		{ "--cause unknown --limit 1 --json", "the latest unexplained hit, with its stack" },
	},
};
