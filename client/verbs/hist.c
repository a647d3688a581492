// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl hist: the spread of stolen times, delays or gaps, or the hits over time. */
#include "client/backend/request.h"
#include "client/render/bar.h"
#include "client/render/render.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/column.h"

/* With the other columns and the longest remark, a line fits in 80. */
#define BINS_WIDTH 48
#define TIMELINE_WIDTH 32

static const struct {
	const char *key, *label;
} figures[] = { { "p50_ns", "p50" }, { "p99_ns", "p99" }, { "p999_ns", "p99.9" }, { "max_ns", NULL } };

/* The bus leaves unknown values out; JSON has the same keys from every source. */
static void restore_nulls(json_object *answer)
{
	FOREACH (figure, figures)
		if (!json_get(answer, figure->key))
			json_set(answer, figure->key, NULL);
}

static const char *remark_on(json_object *row)
{
	if (!json_get(row, "count"))
		return "not watched";
	if (!json_get(row, "complete") || json_flag(row, "complete"))
		return NULL;
	return json_number(row, "observed_usec") < json_number(row, "to") - json_number(row, "from")
		       ? "(partly watched)"
		       : "(some lost)";
}

static void add_bars(struct view *view, json_object *rows, unsigned int width)
{
	uint64_t highest = 0;

	JSON_FOREACH (row, rows)
		highest = MAX(highest, json_number(row, "count"));
	JSON_FOREACH (row, rows) {
		AUTO(string) bar = bar_text(json_number(row, "count"), highest, width);
		const char *remark = remark_on(row);

		if (remark)
			append(&bar, "%s%s", *bar ? " " : "", remark);
		json_set_text(row, "bar", bar);
	}
	view_add(view, "count");
	view_add(view, "bar")->heading = "";
}

static char *count_hits(uint64_t count)
{
	return xasprintf("%" PRIu64 " hit%s", count, plural(count));
}

static char *start_cell(json_object *row)
{
	return xstrdup(format_time(json_number(row, "from"), false).text);
}

/* Both return the line below the table. */
static char *shape_timeline(struct view *view, json_object *answer)
{
	char *summary = count_hits(json_number(answer, "count"));

	view_add(view, "from")->cell = start_cell;
	add_bars(view, json_get(answer, "rows"), TIMELINE_WIDTH);
	append(&summary, ", in intervals of %s.",
	       format_duration(json_number(answer, "interval_usec") * NSEC_PER_USEC).text);
	return summary;
}

static char *shape_bins(struct view *view, json_object *answer)
{
	uint64_t count = json_number(answer, "count"), unmeasured = json_number(answer, "unmeasured");
	AUTO(string) measured = count_hits(count);
	AUTO(string) others = count_hits(unmeasured);
	char *summary = NULL;

	view_add(view, "from")->type = COLUMN_NS;
	view_add(view, "to")->type = COLUMN_NS;
	add_bars(view, json_get(answer, "rows"), BINS_WIDTH);
	if (count) {
		append(&summary, "%s, %s:", json_text(answer, "of"), measured);
		FOREACH (figure, figures) {
			struct label time = format_duration(json_number(answer, figure->key));

			if (figure->label)
				append(&summary, " %s < %s,", figure->label, time.text);
			else
				append(&summary, " max %s.", time.text);
		}
	} else if (unmeasured) {
		view->if_empty = "nothing was measured";
	}
	if (unmeasured)
		append(&summary, "%s%s had no known %s.", summary ? " " : "", others,
		       streq(json_text(answer, "of"), "stolen") ? "stolen time" : json_text(answer, "of"));
	return summary;
}

static int run(const struct cli_options *options, struct error *error)
{
	bool narrowed = options->cpu || (options->given & (TAKES_FILTERS | TAKES_WINDOW));
	bool is_timeline = streq(options->of, "time");
	struct view view = { .if_empty = narrowed ? "no hits matched" : "no hits yet" };
	struct cli_options uncut = *options;
	AUTO(json) answer = NULL;
	AUTO(string) summary = NULL;

	/* A terminal's default limit would cut off the tail, which is what one looks for. */
	uncut.has_limit = true;

	int r = request_answer(&uncut, "Histogram", &answer, error);

	if (r < 0)
		return r;
	if (!is_timeline)
		restore_nulls(answer);
	if (!options->json && !options->csv)
		view.summary = summary = (is_timeline ? shape_timeline : shape_bins)(&view, answer);
	render_rows(options, answer, &view);
	return 0;
}

const struct verb verb_hist = {
	.name = "hist",
	.summary = "How long hits take, how far apart they are, and when they come",
	.takes = TAKES_QUERY | TAKES_SCOPE | TAKES_FILTERS | TAKES_MEASURE,
	.run = run,
	.examples = {
		{ "--isolated", "the time that each hit took from the isolated CPUs" },
		{ "--of delay --function 'flush_tlb*'", "how long TLB shootdowns took to arrive" },
		{ "--of gap --cpu 2", "how long CPU 2 is left alone" },
		{ "--of time --isolated --since today", "when the hits came" },
	},
};
