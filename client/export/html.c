// SPDX-License-Identifier: GPL-2.0-or-later
/* The report: one page that needs no script and no other file. */
#include <limits.h>
#include <unistd.h>

#include "client/export/charts.h"
#include "client/export/markup.h"
#include "client/export/page.h"
#include "client/render/noise_table.h"
#include "client/render/task_text.h"
#include "common/base/text.h"
#include "common/machine/container.h"
#include "common/query/answer.h"

#define SENDERS_SHOWN 15
#define CAUSES_SHOWN 20
#define ALERTS_SHOWN 25

enum part {
	NOISE,
	CAUSES,
	SENDERS,
	CPUS,
	TIMELINE,
	STOLEN,
	DELAY,
	GAP,
	ALERTS,
	WORST_HITS,
	STATUS,
	N_PARTS
};

static const char *const by_sender[] = { "comm", "unit", "kind", "function", "cause", NULL };
static const char *const by_cpu[] = { "cpu", NULL };

/* NOISE is asked first, and decides what these cover. */
static const struct question questions[N_PARTS] = {
	[CAUSES] = { .method = "Why" },
	[SENDERS] = { .method = "Top", .by = by_sender, .limit = SENDERS_SHOWN },
	[CPUS] = { .method = "Cpus" },
	[TIMELINE] = { .method = "Histogram", .of = "time", .by = by_cpu },
	[STOLEN] = { .method = "Histogram", .of = "stolen" },
	[DELAY] = { .method = "Histogram", .of = "delay" },
	[GAP] = { .method = "Histogram", .of = "gap" },
	[ALERTS] = { .method = "Alerts", .limit = ALERTS_SHOWN },
};

struct report {
	struct exporter *out;
	json_object *answers[N_PARTS];
	uint64_t hits;
};

static json_object *rows_of(const struct report *report, enum part part)
{
	return json_get(report->answers[part], "rows");
}

/* Whether any row knows the value. */
static bool sum_up(json_object *rows, const char *key, uint64_t *ret)
{
	bool is_known = false;

	*ret = 0;
	JSON_FOREACH (row, rows) {
		is_known |= json_get(row, key) != NULL;
		*ret += json_number(row, key);
	}
	return is_known;
}

static void print_selection(struct exporter *out)
{
	const struct cli_options *options = out->options;
	const char *file = options->from ?: options->db;

	if (file) {
		AUTO(string) name = NEW(char, 4 * strlen(file) + 1);

		text_escape(name, 4 * strlen(file) + 1, basename(file), strlen(basename(file)));
		markup(out, "From <code>%s</code>", name);
	} else {
		AUTO(string) host = container_host_name();

		markup(out, "From ipid on <code>%s</code>", host);
	}
	if (options->isolated)
		markup(out, " \u00b7 only while isolated");
	json_object_object_foreach (options->filters, key, lists) {
		const char *ignored = after_prefix(key, IGNORE_KEY_PREFIX);

		JSON_FOREACH (list, lists)
			markup(out, " \u00b7 <code>--%s%s %s</code>", ignored ? IGNORE_OPTION_PREFIX : "",
			       ignored ?: key, json_object_get_string(list));
	}
}

static void print_head(const struct report *report)
{
	json_object *answer = report->answers[CAUSES];
	const char *cpus = json_text(json_get(answer, "coverage"), "cpus") ?: "";
	AUTO(string) title = xasprintf("Who interrupted %s%s",
				       !*cpus                ? "the CPUs"
				       : strpbrk(cpus, ",-") ? "CPUs "
							     : "CPU ",
				       cpus);

	page_begin(report->out, title, answer);
	markup(report->out, " \u00b7 ");
	print_selection(report->out);
	markup(report->out, "</header>\n");
}

static void print_summary(const struct report *report)
{
	json_object *coverage = json_get(report->answers[CAUSES], "coverage");
	bool saw_any = report->hits || json_number(coverage, "observed_usec");
	bool is_quiet = saw_any && !report->hits;
	uint64_t ipis, stolen_ns;
	bool has_ipis = sum_up(rows_of(report, CAUSES), "ipis", &ipis);
	bool has_stolen = sum_up(rows_of(report, CAUSES), "stolen_ns", &stolen_ns);

	markup(report->out, "<dl class=figures>");
	page_figure(report->out, "Hits", saw_any, "%n", report->hits);
	page_figure(report->out, "IPIs", has_ipis || is_quiet, "%n", ipis);
	page_figure(report->out,
		    has_stolen && json_number(report->answers[STOLEN], "unmeasured") ? "Time stolen, at least"
										     : "Time stolen",
		    has_stolen || is_quiet, "%t", stolen_ns);
	page_figure(report->out, "Longest hit", has_stolen || is_quiet, is_quiet ? "none" : "%t",
		    json_number(report->answers[STOLEN], "max_ns"));
	page_figure(report->out, "Watched", true, "%t",
		    json_number(coverage, "observed_usec") * NSEC_PER_USEC);
	page_figure(report->out, "Events lost", true, "%n", json_number(coverage, "lost_events"));
	markup(report->out, "</dl>\n");
}

static const char *judge_coverage(json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage");

	if (!json_flag(coverage, "complete"))
		return "Incomplete: the counts may be too low.";
	if (!json_number(coverage, "observed_usec"))
		return "Nothing watched.";
	if (!answer_has_local(answer))
		return "Watched all of it, nothing lost. " EXPORT_ONLY_SENT;
	return "Watched all of it, nothing lost.";
}

/* The answers share most notes. Events adds one on hits that were not kept, and Alerts on removed alerts. */
static void print_coverage(const struct report *report)
{
	json_object *coverage = json_get(report->answers[CAUSES], "coverage");
	AUTO(json) told = json_new_object();
	bool is_complete = json_flag(coverage, "complete");

	markup(report->out, "<div id=coverage class=%s><strong>%s</strong>",
	       is_complete ? "complete" : "incomplete", judge_coverage(report->answers[CAUSES]));
	if (json_number(coverage, "ignored_hits"))
		markup(report->out, "\n<br>Hits that are ignored, as asked: %n.",
		       json_number(coverage, "ignored_hits"));
	for (enum part part = 0; part < STATUS; part++)
		JSON_FOREACH (note, json_get(json_get(report->answers[part], "coverage"), "notes")) {
			const char *text = json_object_get_string(note) ?: "";

			if (!json_flag(told, text))
				markup(report->out, "\n<br>%s", text);
			json_set_bool(told, text, true);
		}
	markup(report->out, "</div>\n");
}

/* The table of `ipictl noise`. */
static void print_noise(const struct report *report)
{
	json_object *answer = report->answers[NOISE];
	struct view view = { 0 };

	view_add_noise(&view, answer);
	markup(report->out, "<section><h2>What each CPU lost</h2>");
	page_table(report->out, "noise", &view, rows_of(report, NOISE));
	markup(report->out,
	       "<p class=muted>IPI to PREEMPT count hits by kind. MOSTLY is who took most time.");
	if (!(report->out->options->given & TAKES_FILTERS) && noise_agrees_with_kernel(answer))
		markup(report->out, " " NOISE_AGREES);
	markup(report->out, "</section>\n");
}

static void print_histogram(const struct report *report, enum part part, const char *title,
			    const char *meaning)
{
	json_object *answer = report->answers[part];
	uint64_t unmeasured = json_number(answer, "unmeasured");

	markup(report->out, "<figure><h3>%s</h3><p class=muted>%s</p>\n", title, meaning);
	if (json_number(answer, "count")) {
		chart_histogram(report->out, answer);
		markup(report->out, "<p>p50 &lt; %t \u00b7 p99 &lt; %t \u00b7 max %t",
		       json_number(answer, "p50_ns"), json_number(answer, "p99_ns"),
		       json_number(answer, "max_ns"));
	} else {
		markup(report->out, "<div class=blank>not measured</div>");
	}
	if (unmeasured)
		markup(report->out, "<p class=muted>Unknown for %n hit%s.", unmeasured, plural(unmeasured));
	markup(report->out, "</figure>\n");
}

static void print_histograms(const struct report *report)
{
	markup(report->out, "<section><h2>How long, and how often</h2><div class=histograms>\n");
	print_histogram(report, STOLEN, "Stolen", "The time that a hit took from its CPU");
	print_histogram(report, DELAY, "Delay", "From the send to the handler; a local hit has none");
	print_histogram(report, GAP, "Gap", "Since the previous such hit on that CPU");
	markup(report->out, "</div></section>\n");
}

static double percent_of(const struct report *report, json_object *row)
{
	return 100 * (double)json_number(row, "hits") / (double)MAX(report->hits, 1);
}

/* Causes come by their hits, and one turn of a stray task can take more time than all the ticks. */
static size_t find_costliest(json_object *causes)
{
	size_t costliest = 0;

	for (size_t i = 1; i < json_length(causes); i++)
		if (json_number(json_object_array_get_idx(causes, i), "stolen_ns") >
		    json_number(json_object_array_get_idx(causes, costliest), "stolen_ns"))
			costliest = i;
	return costliest;
}

/* For the reader who gets no further. */
static void print_lead(const struct report *report)
{
	json_object *causes = rows_of(report, CAUSES), *cause = json_object_array_get_idx(causes, 0);
	json_object *costliest = json_object_array_get_idx(causes, find_costliest(causes));

	markup(report->out,
	       "<p class=lead>The most frequent cause is <a href='#causes'>%s</a>, with %n of %n hit%s: "
	       "<span "
	       "class=chain>%s</span></p>\n",
	       json_text(cause, "cause"), json_number(cause, "hits"), report->hits, plural(report->hits),
	       json_text(cause, "chain"));
	if (costliest != cause)
		markup(report->out,
		       "<p class=lead>The most time went to <a href='#causes'>%s</a>, with %t: <span "
		       "class=chain>%s</span></p>\n",
		       json_text(costliest, "cause"), json_number(costliest, "stolen_ns"),
		       json_text(costliest, "chain"));
}

static void print_senders(const struct report *report)
{
	static const char *const measures[] = { "hits", "ipis", "stolen_ns", "max_ns" };
	uint64_t shown;

	markup(report->out, "<section><h2>Senders</h2><table id=senders><thead><tr><th>Task "
			    "(pid)<th>Unit<th>Kind<th>Function<th>Cause"
			    "<th>Share<th class=num>Hits<th class=num>IPIs<th class=num>Stolen<th "
			    "class=num>Longest<tbody>\n");
	JSON_FOREACH (row, rows_of(report, SENDERS)) {
		AUTO(string) sender = task_text_sender(row);

		markup(report->out,
		       "<tr><td class=name>%s<td class=name>%s<td>%s<td class=name><code>%s</code><td>%s"
		       "<td><span class=share><span style='width:%f%'></span></span>",
		       sender, json_text(row, "unit"), json_text(row, "kind"), json_text(row, "function"),
		       json_text(row, "cause"), percent_of(report, row));
		FOREACH (key, measures)
			markup_number_cell(report->out, row, *key);
		markup(report->out, "\n");
	}
	markup(report->out, "</table>");
	if (sum_up(rows_of(report, SENDERS), "hits", &shown) && shown < report->hits)
		markup(report->out,
		       "<p class=muted>Smaller senders have %n more hits; <code>ipictl top --all</code> "
		       "lists them "
		       "all.",
		       report->hits - shown);
	markup(report->out, "</section>\n");
}

static void print_causes(const struct report *report)
{
	json_object *causes = rows_of(report, CAUSES);
	size_t count = json_length(causes), costliest = find_costliest(causes);

	markup(report->out, "<section id=causes><h2>Causes, and what to change</h2>\n");
	/* The costliest takes the last place if it has no other. */
	for (size_t i = 0; i < MIN(count, CAUSES_SHOWN); i++)
		page_cause(report->out,
			   json_object_array_get_idx(causes, i + 1 == CAUSES_SHOWN ? MAX(i, costliest) : i));
	if (count > CAUSES_SHOWN)
		markup(report->out, "<p class=muted><code>ipictl why --all</code> has %n more.",
		       (uint64_t)(count - CAUSES_SHOWN));
	markup(report->out, "</section>\n");
}

static void print_alerts(const struct report *report)
{
	markup(report->out, "<section id=alerts><h2>Alerts</h2>");
	if (!json_length(rows_of(report, ALERTS))) {
		markup(report->out, "<p class=muted>None is recorded for this window.</section>\n");
		return;
	}
	markup(report->out,
	       "<table><thead><tr><th>Time<th>Rule<th class=num>CPU<th class=num>Hits<th>Message<tbody>\n");
	JSON_FOREACH (row, rows_of(report, ALERTS))
		markup(report->out, "<tr><td>%s<td>%s<td class=num>%n<td class=num>%n<td class=name>%s\n",
		       format_time(json_number(row, "time_usec"), false).text, json_text(row, "rule"),
		       json_number(row, "cpu"), json_number(row, "hits"), json_text(row, "message"));
	markup(report->out, "</table>");
	if (json_flag(report->answers[ALERTS], "truncated"))
		markup(report->out,
		       "<p class=muted>These are the latest; <code>ipictl alerts</code> lists them all.");
	markup(report->out, "</section>\n");
}

static void print_report(struct report *report)
{
	sum_up(rows_of(report, CAUSES), "hits", &report->hits);
	print_head(report);
	print_summary(report);
	print_coverage(report);
	if (report->hits)
		print_lead(report);
	if (json_length(rows_of(report, NOISE)))
		print_noise(report);
	if (json_length(rows_of(report, TIMELINE))) {
		markup(report->out, "<section><h2>When, and where</h2>\n");
		chart_heat_map(report->out, report->answers[TIMELINE], report->answers[CPUS]);
		markup(report->out, "</section>\n");
	}
	if (report->hits) {
		print_histograms(report);
		page_worst_hits(report->out, report->answers[WORST_HITS]);
		print_senders(report);
		print_causes(report);
	}
	print_alerts(report);
	page_host(report->out, report->answers[STATUS], json_number(report->answers[CAUSES], "since_usec"));
	markup(report->out, "<footer class=muted>A hit is one thing that one CPU had to run. Another CPU or "
			    "task asks for a sent hit, "
			    "mostly with an inter-processor interrupt (IPI). A local hit starts on the CPU "
			    "itself: a tick, timer, IRQ, "
			    "softirq or NMI, or another task's turn. Where hits nest, each has only its own "
			    "time. A dash is unknown. Made by ipictl " IPID_VERSION ".</footer>\n</html>\n");
}

int export_html(struct exporter *exporter)
{
	struct report report = { .out = exporter };
	int r = export_take_in_local(exporter, &report.answers[NOISE]);

	for (enum part part = NOISE + 1; r == 0 && part <= ALERTS; part++)
		r = export_ask(exporter, &questions[part], &report.answers[part]);
	r = r ?: page_ask_worst_hits(exporter, &report.answers[WORST_HITS]);
	r = r ?: backend_ask(exporter->backend, "Status", NULL, &report.answers[STATUS], exporter->error);
	if (r == 0)
		print_report(&report);
	FOREACH (answer, report.answers)
		json_object_put(*answer);
	return r;
}
