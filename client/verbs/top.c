// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl top: who hits which CPU. */
#include "client/backend/request.h"
#include "client/render/render.h"
#include "client/screen/screen.h"
#include "common/base/rows.h"

/* In a form that a shell reads back as the same value. */
static void add_option(char **command, const char *name, const char *value)
{
	if (!value)
		return;

	const char *quote = strpbrk(value, " \t\n!\"#$&'()*;<>?[\\]`{|}~") ? "'" : "";

	append(command, " --%s %s", name, quote);
	for (; *value; value++)
		append(command, *value == '\'' ? "'\\%c'" : "%c", *value);
	append(command, "%s", quote);
}

/* Asks about the first row's CPU, in the same source and window. NULL if there is nothing to explain. */
static char *point_to_why(const struct cli_options *options, json_object *rows)
{
	if (rows_count(rows) == 0)
		return NULL;

	AUTO(json) first = rows_get(rows, 0);
	const char *cpu = json_text(first, "cpu");
	char *hint = xstrdup(!cpu && options->isolated ? "`ipictl why --isolated" : "`ipictl why");

	add_option(&hint, "cpu", cpu ?: options->cpu);
	add_option(&hint, "since", options->since);
	add_option(&hint, "until", options->until);
	add_option(&hint, "db", options->db);
	/* Standard input has been used up. */
	add_option(&hint, "from", streq(options->from, "-") ? "CAPTURE" : options->from);
	add_option(&hint, "config", options->config);
	append(&hint, "` says what to change.");
	return hint;
}

/* A file does not change, so its table is printed, and stays in the scrollback. */
static bool wants_screen(const struct cli_options *options)
{
	return !options->once && !options->json && !options->csv && !options->db && !options->from;
}

static int run(const struct cli_options *options, struct error *error)
{
	if (wants_screen(options) && screen_is_possible())
		return screen_run(options, error);

	struct view view = { .if_empty = render_no_hits(options) };
	AUTO(json) answer = NULL;
	int r = request_lazy_answer(options, "Top", &answer, error);

	if (r < 0)
		return r;
	view_add_groups(&view, options, answer);

	AUTO(string) hint = point_to_why(options, json_get(answer, "rows"));

	view.hint = hint;
	render_rows(options, answer, &view);
	return 0;
}

const struct verb verb_top = {
	.name = "top",
	.summary = "Who hits which CPU",
	.takes = TAKES_QUERY | TAKES_FILTERS | TAKES_GROUPING,
	.run = run,
	.examples = {
		{ "--isolated", "who hit the isolated CPUs in the last hour" },
		{ "--cpu 2 --since 10min --by unit --sort stolen", "which services cost CPU 2 most" },
		{ "--function 'flush_tlb*' --json", "TLB shootdowns, for a script" },
		{ "--from trace.dat", "the hits in a capture; needs no root and no daemon" },
	},
};
