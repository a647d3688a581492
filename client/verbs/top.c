// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl top: who hits which CPU. */
#include "client/backend/request.h"
#include "client/render/hint.h"
#include "client/render/render.h"
#include "client/screen/screen.h"
#include "common/base/rows.h"

static int run(const struct cli_options *options, struct error *error)
{
	/* The screen's timeline and noise view are made of totals, which do not know each hit's length, ids
	 * or stack. */
	if (screen_is_wanted(options) && !options->needs_singles)
		return screen_run(options, SCREEN_SENDERS, error);

	struct view view = { .if_empty = render_no_hits(options) };
	AUTO(json) answer = NULL;
	int r = request_lazy_answer(options, "Top", &answer, error);

	if (r < 0)
		return r;
	view_add_groups(&view, options, answer);

	json_object *rows = json_get(answer, "rows");
	AUTO(json) first = rows_count(rows) ? rows_get(rows, 0) : NULL;
	AUTO(string) hint = first ? hint_at_why(options, answer, first) : NULL;

	view.hint = hint;
	render_rows(options, answer, &view);
	return 0;
}

const struct verb verb_top = {
	.name = "top",
	.summary = "Who hits which CPU",
	.takes = TAKES_QUERY | TAKES_SINGLES | TAKES_SCOPE | TAKES_FILTERS | TAKES_GROUPING | TAKES_FLEET,
	.run = run,
	.examples = {
		{ "--isolated", "who hit the isolated CPUs in the last hour" },
		{ "--cpu 2 --since 10min --by unit --sort stolen", "which services cost CPU 2 most" },
		{ "--function 'flush_tlb*' --json", "TLB shootdowns, for a script" },
		{ "--from trace.dat", "the hits in a capture; needs no root and no daemon" },
	},
};
