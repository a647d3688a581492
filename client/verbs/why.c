// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl why: for each cause, who is behind it, what it means and what to change. */
#include "client/backend/request.h"
#include "client/render/paragraphs.h"
#include "client/render/render.h"
#include "client/render/waiting.h"

static const char *const *sender_keys(json_object *sender)
{
	static const char *const of_sent[] = { "comm", "unit", "pod",       "container", "via",
					       "pid",  "hits", "namespace", "pod_name",  "container_name",
					       NULL };
	static const char *const of_local[] = {
		"comm", "unit",      "pod",      "container",      "via", "pid", "hits", "kind", "function",
		"irq",  "namespace", "pod_name", "container_name", NULL
	};

	return json_get(sender, "kind") ? of_local : of_sent;
}

static const char *const *setting_keys(UNUSED json_object *setting)
{
	static const char *const keys[] = { "file", "value", NULL };

	return keys;
}

static const char *const *caller_keys(UNUSED json_object *caller)
{
	static const char *const keys[] = { "caller", "hits", "calls", "user_stack", NULL };

	return keys;
}

/* The bus leaves unknown values out, in nested objects too. */
static void restore_nulls(json_object *list, const char *const *(*keys_of)(json_object *item))
{
	for (size_t i = 0; i < json_length(list); i++) {
		json_object *item = json_object_array_get_idx(list, i);

		if (json_object_array_put_idx(list, i, answer_with_nulls(item, keys_of(item))) < 0)
			must(NULL);
	}
}

static int run(const struct cli_options *options, struct error *error)
{
	AUTO(json) answer = NULL;
	bool is_fleet = cli_options_read_fleet(options);
	int r = (is_fleet ? request_lazy_answer : request_answer)(options, "Why", &answer, error);

	if (r < 0)
		return r;
	JSON_FOREACH (row, is_fleet ? NULL : json_get(answer, "rows")) {
		restore_nulls(json_get(row, "senders"), sender_keys);
		restore_nulls(json_get(row, "settings"), setting_keys);
		restore_nulls(json_get(row, "callers"), caller_keys);
	}
	if (!options->json && !options->csv)
		waiting_print(answer);
	render_rows(options, answer,
		    &(struct view){ .if_empty = render_no_hits(options), .print_row = paragraph_print });
	return 0;
}

const struct verb verb_why = {
	.name = "why",
	.summary = "What causes the hits, and what to change",
	.takes = TAKES_QUERY | TAKES_SINGLES | TAKES_SCOPE | TAKES_FILTERS | TAKES_FLEET,
	.row_field = "cause",
	.run = run,
	.examples = {
		{ "--cpu 2", "each cause of hits on CPU 2, with its remedy" },
		{ "--all --cpu 3", "the same with ticks, timers, IRQs and stray tasks" },
		{ "--isolated --unit telemetry.service", "what one service does to the isolated CPUs" },
		{ "--from trace.dat --sort stolen", "the causes in a capture, the costliest first" },
	},
};
