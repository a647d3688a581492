// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl rules: the rules in force, in the words of the config. */
#include "client/backend/request.h"
#include "client/render/csv.h"
#include "client/render/mutes.h"
#include "client/render/render.h"
#include "common/base/times.h"

static char *conditions_cell(json_object *row)
{
	static const char *const times[][2] = { { "stolen_ns", "Stolen" },
						{ "single_ns", "Single" },
						{ "osnoise_ns", "OSNoise" } };
	char *text = NULL;

	if (json_get(row, "hits"))
		append(&text, "Hits=%" PRIu64, json_number(row, "hits"));
	FOREACH (time, times)
		if (json_get(row, (*time)[0]))
			append(&text, "%s%s=%s", text ? ", " : "", (*time)[1],
			       format_duration(json_number(row, (*time)[0])).text);
	if (json_flag(row, "new"))
		append(&text, "%sNew=yes", text ? ", " : "");
	if (json_flag(row, "stuck"))
		append(&text, "%swork not started", text ? ", " : "");
	if (json_flag(row, "waiting"))
		append(&text, "%swork not started, no one hangs", text ? ", " : "");
	return text ?: xstrdup("-");
}

static char *filters_cell(json_object *row)
{
	char *text = json_flag(row, "ipis_only") ? xstrdup("IPIs only") : NULL;

	if (json_get(row, "routine") && !json_flag(row, "routine"))
		append(&text, "%sRoutine=no", text ? ", " : "");
	if (json_get(row, "grace_ns"))
		append(&text, "%sGrace=%s", text ? ", " : "",
		       format_duration(json_number(row, "grace_ns")).text);
	if (json_get(row, "active"))
		append(&text, "%sActive=%s", text ? ", " : "", json_text(row, "active"));
	JSON_FOREACH (filter, json_get(row, "filters"))
		append(&text, "%s%s", text ? ", " : "", json_object_get_string(filter));
	return text ?: xstrdup("-");
}

static int run(const struct cli_options *options, struct error *error)
{
	struct view view = { .if_empty =
				     options->given & TAKES_RULE ? "no rules matched" : "no rules in force" };
	struct cli_options unlimited = *options;
	AUTO(json) answer = NULL;

	unlimited.has_limit = true;

	int r = request_answer(&unlimited, "Rules", &answer, error);

	if (r < 0)
		return r;
	view_add(&view, "rule");
	view_add(&view, "source");
	view_add(&view, "cpus");
	view_add(&view, "condition")->cell = conditions_cell;
	view_add(&view, "window_ns");
	view_add(&view, "cooldown_ns");
	view_add(&view, "priority");
	view_add(&view, "filters")->cell = filters_cell;
	/* What was watched has no bearing on this answer. */
	if (options->json)
		render_rows(options, answer, &view);
	else if (options->csv)
		csv_print_rows(json_get(answer, "columns"), json_get(answer, "rows"));
	else
		table_print_rows(&view, json_get(answer, "rows"));
	if (!options->json && !options->csv)
		mutes_print(answer);
	return 0;
}

const struct verb verb_rules = {
	.name = "rules",
	.summary = "The alert rules in force, and where each came from",
	.takes = TAKES_RULE | TAKES_FORMAT | TAKES_SOURCE,
	.run = run,
	.examples = {
		{ "--rule isolated-ipi", "what one rule fires on" },
		{ "--json", "every rule with all its keys, for a script" },
	},
};
