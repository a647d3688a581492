// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl cpus: the state of each CPU, and ipid's count of its IPIs beside the kernel's. */
#include "client/backend/request.h"
#include "client/render/render.h"

static int run(const struct cli_options *options, struct error *error)
{
	struct view view = { .if_empty =
				     options->given & TAKES_CPUS ? "no CPUs matched" : "no CPUs seen yet" };
	AUTO(json) answer = NULL;
	int r = request_answer(options, "Cpus", &answer, error);

	if (r < 0)
		return r;
	JSON_FOREACH (column, json_get(answer, "columns"))
		if (options->all || !streq(json_object_get_string(column), "interrupts"))
			view_add(&view, json_object_get_string(column));
	render_rows(options, answer, &view);
	return 0;
}

const struct verb verb_cpus = {
	.name = "cpus",
	.summary = "Which CPUs are watched and isolated, and their IPIs",
	.takes = TAKES_QUERY | TAKES_SCOPE,
	.run = run,
	.examples = {
		{ "--since today", "ipid's count of IPIs beside the kernel's" },
		{ "--isolated", "what isolates each isolated CPU" },
	},
};
