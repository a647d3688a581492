// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl noise: for each CPU, all that interrupted it. */
#include "client/backend/request.h"
#include "client/render/hint.h"
#include "client/render/noise_table.h"
#include "client/render/render.h"
#include "client/screen/screen.h"
#include "common/base/rows.h"

/* The row that lost most time, to be released; or NULL if none was hit. */
static json_object *find_worst_row(json_object *rows)
{
	json_object *worst = NULL;

	for (size_t i = 0; i < rows_count(rows); i++) {
		AUTO(json) row = rows_get(rows, i);

		if (json_get(row, "mostly") &&
		    (!worst || json_number(row, "stolen_ns") > json_number(worst, "stolen_ns"))) {
			json_object_put(worst);
			worst = TAKE(row);
		}
	}
	return worst;
}

/* The bus leaves unknown values out, in nested objects too. */
static void restore_nulls(json_object *row)
{
	static const char *const of_kind[] = { "hits", "stolen_ns", "max_ns", NULL };
	static const char *const of_sender[] = { "comm",     "unit", "function",  "cause", "namespace",
						 "pod_name", "hits", "stolen_ns", NULL };
	json_object *by_kind = json_get(row, "kinds");

	FOREACH (kind, kinds)
		if (by_kind)
			json_set(by_kind, kind->name,
				 answer_with_nulls(json_get(by_kind, kind->name), of_kind));
	if (json_get(row, "mostly"))
		json_set(row, "mostly", answer_with_nulls(json_get(row, "mostly"), of_sender));
}

/* For an answer that is complete; NULL if there is nothing to say of the kernel's count. */
static const char *compare_with_kernel(json_object *answer)
{
	if (noise_agrees_with_kernel(answer))
		return NOISE_AGREES;
	if (!json_get(json_get(answer, "coverage"), "untraced_interrupts") || json_flag(answer, "truncated"))
		return NULL;
	return "Watched all of it, nothing lost; KERNEL is read each second, and can reach back before the "
	       "window.";
}

static int run(const struct cli_options *options, struct error *error)
{
	if (screen_is_wanted(options))
		return screen_run(options, SCREEN_CPUS, error);

	struct view view = { .if_empty =
				     options->given & TAKES_CPUS ? "no CPUs matched" : "no CPUs seen yet" };
	struct cli_options uncut = *options;
	AUTO(json) answer = NULL;

	/* A terminal's default limit would hide CPUs, however noisy. */
	uncut.has_limit = true;

	bool is_fleet = cli_options_read_fleet(options);
	int r = (is_fleet ? request_lazy_answer : request_answer)(&uncut, "Noise", &answer, error);

	if (r < 0)
		return r;

	AUTO(json) worst = find_worst_row(json_get(answer, "rows"));
	AUTO(string) hint = worst ? hint_at_why(options, answer, worst) : NULL;

	JSON_FOREACH (row, is_fleet ? NULL : json_get(answer, "rows"))
		restore_nulls(row);
	view_add_noise(&view, answer);
	view.hint = hint;
	if (!(options->given & TAKES_FILTERS))
		view.if_complete = compare_with_kernel(answer);
	render_rows(options, answer, &view);
	return 0;
}

const struct verb verb_noise = {
	.name = "noise",
	.summary = "All that interrupts each CPU: IPIs, ticks, timers, IRQs and other tasks",
	.takes = TAKES_QUERY | TAKES_SCOPE | TAKES_FILTERS | TAKES_FLEET,
	.row_field = "cpu",
	.run = run,
	.examples = {
		{ "--isolated", "what the isolated CPUs lost in the last hour, and to whom" },
		{ "--cpu 3 --since 5min --json", "one CPU by kind, beside the kernel's count of interrupts" },
		{ "--from trace.dat --sort stolen", "the CPUs of a capture, the noisiest first" },
		{ "--db fleet/ --isolated --by host", "a row for each host whose database is in that folder" },
	},
};
