// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/qualify/report.h"

#include "client/export/charts.h"
#include "client/export/markup.h"
#include "client/export/page.h"
#include "client/qualify/print.h"
#include "client/stalls/print.h"
#include "client/stalls/summary.h"
#include "common/base/text.h"

#define CULPRITS_SHOWN 15
#define REMEDIES_SHOWN 3
#define SHARES_SHOWN 3

/* What the gaps' time divides into. */
static const struct {
	const char *key, *style, *label, *meaning;
} parts[] = {
	{ "explained_ns", "explained", "Explained", "the kernel or another task had the CPU" },
	{ "unexplained_ns", "unexplained", "Not explained", UNEXPLAINED_GAPS_MEAN },
	{ "unknown_ns", "unexamined", "Unknown", "not examined, or hits were missing" },
};

static double percent_of(uint64_t part, uint64_t whole)
{
	return 100 * (double)part / (double)MAX(whole, 1);
}

static void print_verdict(struct exporter *out, json_object *answer)
{
	const char *verdict = json_text(answer, "verdict"), *label = "Passed";
	const char *reason = strchr(json_text(answer, "summary"), ' ') + 1;

	if (!streq(verdict, "ok"))
		label = streq(verdict, "over") ? "Failed" : "No verdict";
	else if (!json_get(answer, "max_single_ns"))
		label = "Measured";
	markup(out, "<div id=verdict class=%s><strong>%s</strong><p>%s.</div>\n", verdict, label, reason);
}

static void print_figures(struct exporter *out, json_object *answer)
{
	uint64_t gaps = json_number(answer, "gaps"), gaps_ns = json_number(answer, "gaps_ns");

	markup(out, "<dl class=figures>");
	page_figure(out, "Longest gap", true, gaps ? "%t" : "none", json_number(answer, "max_ns"));
	page_figure(out, "Limit", true, json_get(answer, "max_single_ns") ? "%t" : "none",
		    json_number(answer, "max_single_ns"));
	page_figure(out, "Gaps", true, "%n", gaps);
	page_figure(out, "Threshold", true, "%t", json_number(answer, "threshold_ns"));
	page_figure(out, "Time in gaps", true, gaps ? "%t" : "none", gaps_ns);
	markup(out, "<div><dt>Explained<dd>%s</div></dl>\n",
	       gaps ? format_share(json_number(answer, "explained_ns"), gaps_ns).text : NULL);
}

static void print_coverage(struct exporter *out, json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage");
	bool is_complete = json_flag(coverage, "complete");

	markup(out, "<div id=coverage class=%s><strong>%s</strong>", is_complete ? "complete" : "incomplete",
	       is_complete ? "ipid watched all of it, nothing lost."
			   : "Incomplete: ipid may have missed hits.");
	JSON_FOREACH (note, json_get(coverage, "notes"))
		markup(out, "\n<br>%s", json_object_get_string(note));
	JSON_FOREACH (warning, json_get(answer, "warnings"))
		markup(out, "\n<br>At the start: %s", json_object_get_string(warning));
	markup(out, "</div>\n");
}

static void print_division(struct exporter *out, json_object *answer)
{
	uint64_t gaps_ns = json_number(answer, "gaps_ns");

	markup(out,
	       "<figure><h3>Where their time went</h3><p class=muted>All gaps together, %t</p><div "
	       "class=division>",
	       gaps_ns);
	FOREACH (part, parts)
		if (json_number(answer, part->key))
			markup(out, "<span class=%s style='width:%f%'></span>", part->style,
			       percent_of(json_number(answer, part->key), gaps_ns));
	markup(out, "</div>\n");
	FOREACH (part, parts) {
		uint64_t ns = json_number(answer, part->key);

		if (ns)
			markup(out,
			       "<p class=part><span class=%s></span><b>%s: %t, %s</b><br><span "
			       "class=muted>%s</span></p>\n",
			       part->style, part->label, ns, format_share(ns, gaps_ns).text, part->meaning);
	}
	markup(out, "</figure>\n");
}

static void print_gaps(struct exporter *out, json_object *answer)
{
	AUTO(json) histogram = json_new_object();
	struct view view = { 0 };

	json_set_text(histogram, "of", "gaps");
	json_set(histogram, "rows", json_object_get(json_get(answer, "histogram")));
	view_add_qualified_cpus(&view);
	markup(out, "<section><h2>The gaps</h2>\n");
	if (json_number(answer, "gaps")) {
		markup(out, "<div class='histograms pair'><figure><h3>How long they were</h3><p "
			    "class=muted>Gaps by length; each bar "
			    "starts at twice the last</p>\n");
		chart_histogram(out, histogram);
		markup(out, "</figure>\n");
		print_division(out, answer);
		markup(out, "</div>\n");
	}
	page_table(out, "cpus", &view, json_get(answer, "rows"));
	markup(out, "</section>\n");
}

static void print_culprits(struct exporter *out, json_object *answer)
{
	json_object *causes = json_get(answer, "causes");

	markup(out,
	       "<section><h2>Who took the time</h2><table id=culprits><thead><tr><th>Culprit<th>Unit<th>Cause"
	       "<th>Share of all gaps<th class=num>Hits<th class=num>Total<th class=num>Most in one "
	       "gap<tbody>\n");
	for (size_t i = 0; i < MIN(json_length(causes), CULPRITS_SHOWN); i++) {
		json_object *row = json_object_array_get_idx(causes, i);
		uint64_t ns = json_number(row, "stolen_ns"), gaps_ns = json_number(answer, "gaps_ns");

		markup(out,
		       "<tr><td class=name>%s<td class=name>%s<td>%s<td><span class=share><span "
		       "style='width:%f%'></span></span> %s"
		       "<td class=num>%n<td class=num>%t<td class=num>%t\n",
		       json_text(row, "culprit"), json_text(row, "unit"), json_text(row, "cause"),
		       percent_of(ns, gaps_ns), format_share(ns, gaps_ns).text, json_number(row, "hits"), ns,
		       json_number(row, "max_ns"));
	}
	markup(out, "</table>");
	if (json_length(causes) > CULPRITS_SHOWN)
		markup(out, "<p class=muted>There are %n smaller ones.",
		       (uint64_t)(json_length(causes) - CULPRITS_SHOWN));
	markup(out, "</section>\n");
}

static void print_shares(struct exporter *out, json_object *gap)
{
	AUTO(stall_summary) summary = stall_summary_new();
	AUTO(json) summed = json_new_object();

	stall_summary_add(summary, gap);
	stall_summary_record(summary, summed);

	json_object *causes = json_get(summed, "causes");

	for (size_t i = 0; i < MIN(json_length(causes), SHARES_SHOWN); i++) {
		json_object *row = json_object_array_get_idx(causes, i);

		markup(out, "%s<span class=name>%s</span> <span class=muted>(%s)</span> %t", i ? ", " : "",
		       json_text(row, "culprit"), json_text(row, "cause"), json_number(row, "stolen_ns"));
	}
	if (json_length(causes) > SHARES_SHOWN)
		markup(out, " and %n more", (uint64_t)(json_length(causes) - SHARES_SHOWN));
	if (!json_flag(gap, "complete"))
		markup(out, " <span class=muted>Incomplete: %s</span>",
		       stall_state_label(json_text(gap, "state")).text);
	else if (!json_length(causes))
		markup(out, "<span class=muted>Not explained: nothing interrupted it</span>");
}

static void print_worst(struct exporter *out, json_object *answer)
{
	markup(out, "<section><h2>The longest gaps</h2><table id=gaps><thead><tr><th>Time<th class=num>CPU"
		    "<th class=num>Length<th>Explained<th>By<tbody>\n");
	JSON_FOREACH (gap, json_get(answer, "worst")) {
		uint64_t took_ns = json_number(gap, "took_ns"),
			 explained_ns = json_number(gap, "explained_ns");

		markup(out,
		       "<tr><td>%s<td class=num>%n<td class=num>%t<td><span class=share><span "
		       "style='width:%f%'></span></span> %s<td class=name>",
		       format_time(json_number(gap, "time_usec"), true).text, json_number(gap, "cpu"),
		       took_ns, percent_of(explained_ns, took_ns), format_share(explained_ns, took_ns).text);
		print_shares(out, gap);
		markup(out, "\n");
	}
	markup(out, "</table></section>\n");
}

/* For the causes that took most of the gaps' time. */
static void print_remedies(struct exporter *out, json_object *answer, json_object *why)
{
	AUTO(json) shown = json_new_object();

	markup(out, "<section id=causes><h2>What to change</h2>\n");
	JSON_FOREACH (culprit, json_get(answer, "causes"))
		JSON_FOREACH (cause, json_get(why, "rows")) {
			const char *id = json_text(cause, "cause");

			if (!id || !streq(id, json_text(culprit, "cause")) || json_flag(shown, id) ||
			    json_object_object_length(shown) == REMEDIES_SHOWN)
				continue;
			json_set_bool(shown, id, true);
			page_cause(out, cause);
		}
	markup(out, "</section>\n");
}

static void print_doctor(struct exporter *out, json_object *doctor)
{
	markup(out, "<section><h2>The set-up, before the run</h2><table "
		    "id=doctor><thead><tr><th>Result<th>Check<th>Finding<tbody>\n");
	JSON_FOREACH (row, json_get(doctor, "rows")) {
		const char *result = json_flag(row, "ok") ? "ok" : "problem";

		if (!json_get(row, "ok"))
			result = "unknown";
		markup(out, "<tr><td class=%s>%s<td>%s<td class=name>%s", result, result,
		       json_text(row, "check"), json_text(row, "detail"));
		if (json_get(row, "remedy"))
			markup(out, "<br><span class=muted>%s: %s</span>",
			       json_flag(row, "risky") ? "Risky fix" : "Fix", json_text(row, "remedy"));
		markup(out, "\n");
	}
	markup(out, "</table></section>\n");
}

static void print_report(struct exporter *out, json_object *answer, json_object *why, json_object *worst_hits)
{
	const char *cpus = json_text(answer, "cpus");
	AUTO(string) title = xasprintf("Qualification of CPU%s %s on %s", plural_of_list(cpus), cpus,
				       json_text(json_get(answer, "host_facts"), "name") ?: "this host");

	page_begin(out, title, answer);
	markup(out, "</header>\n");
	print_verdict(out, answer);
	print_figures(out, answer);
	print_coverage(out, answer);
	page_host(out, answer, json_number(answer, "since_usec"));
	print_gaps(out, answer);
	if (json_length(json_get(answer, "worst")))
		print_worst(out, answer);
	if (json_length(json_get(answer, "causes"))) {
		print_culprits(out, answer);
		print_remedies(out, answer, why);
	}
	page_worst_hits(out, worst_hits);
	print_doctor(out, json_get(answer, "doctor"));
	markup(out,
	       "<section id=signature><div>Accepted by</div><div>Date</div><div>Signature</div></section>\n"
	       "<footer class=muted>On each CPU an ordinary task read the clock in a loop. A gap is the time "
	       "between two "
	       "readings, if that reached the threshold. A hit is one thing that the CPU had to run in the "
	       "task's place, as "
	       "the kernel's tracing showed it. Made by ipictl " IPID_VERSION ".</footer>\n</html>\n");
}

int qualify_report(struct exporter *out, json_object *answer)
{
	AUTO(json) why = NULL;
	AUTO(json) worst_hits = NULL;
	int r = page_ask_worst_hits(out, &worst_hits)
			?: export_ask(out, &(struct question){ .method = "Why" }, &why);

	if (r == 0)
		print_report(out, answer, why, worst_hits);
	return r;
}
