// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/export/page.h"

#include "client/export/markup.h"
#include "client/render/task_text.h"
#include "client/report_style.h"
#include "common/base/text.h"
#include "common/machine/host_facts.h"

#define WORST_HITS_SHOWN 10

void page_begin(struct exporter *out, const char *title, json_object *answer)
{
	uint64_t since = json_number(answer, "since_usec"), until = json_number(answer, "until_usec");
	struct label start = format_time(since, false);
	char zone[16] = "";
	struct tm local;

	if (*start.text != '@')
		(void)strftime(zone, sizeof(zone), " %Z",
			       localtime_r(&(time_t){ (time_t)(until / USEC_PER_SEC) }, &local));
	markup(out,
	       "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
	       "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
	       "'unsafe-inline'; "
	       "img-src data:; base-uri 'none'; form-action 'none'\">\n"
	       "<meta name=viewport content='width=device-width'>\n<link rel=icon href='data:,'>\n"
	       "<title>%s</title>\n",
	       title);
	export_print(out, "<style>\n%s</style>\n", REPORT_STYLE);
	markup(out, "<header><h1>%s</h1>\n<p class=muted>%s to %s%s (%t)", title, start.text,
	       format_time(until, false).text, zone, (until - MIN(since, until)) * NSEC_PER_USEC);
}

void page_figure(struct exporter *out, const char *label, bool is_known, const char *form, uint64_t value)
{
	markup(out, "<div><dt>%s<dd>", label);
	markup(out, is_known ? form : "unknown", value);
	markup(out, "</div>\n");
}

void page_table(struct exporter *out, const char *id, const struct view *view, json_object *rows)
{
	const struct view_column *column, *end = view->columns + view->n_columns;

	markup(out, "<table id=%s><thead><tr>", id);
	for (column = view->columns; column < end; column++)
		markup(out, view_is_number(column) ? "<th class=num>%s" : "<th>%s", column->heading);
	markup(out, "<tbody>\n");
	JSON_FOREACH (row, rows) {
		markup(out, "<tr>");
		for (column = view->columns; column < end; column++) {
			AUTO(string) text = view_cell_text(column, row);

			markup(out, view_is_number(column) ? "<td class=num>%s" : "<td class=name>%s", text);
		}
		markup(out, "\n");
	}
	markup(out, "</table>");
}

static void print_cause_senders(struct exporter *out, json_object *cause)
{
	uint64_t rest = json_number(cause, "hits");

	markup(out, "<dt>Senders<dd>");
	JSON_FOREACH (sender, json_get(cause, "senders")) {
		AUTO(string) text = task_text_origin(sender);

		markup(out, "<div>%s <span class=muted>\u00d7 %n</span></div>", text,
		       json_number(sender, "hits"));
		rest -= MIN(rest, json_number(sender, "hits"));
	}
	if (rest)
		markup(out, "<div class=muted>others \u00d7 %n</div>", rest);
}

static void print_cause_callers(struct exporter *out, json_object *cause)
{
	if (json_get(cause, "callers") || json_get(cause, "callers_note"))
		markup(out, "\n<dt>Callers<dd>");
	JSON_FOREACH (caller, json_get(cause, "callers"))
		markup(out, "<div><code>%s</code> <span class=muted>\u00d7 %n</span></div>",
		       json_text(caller, "calls"), json_number(caller, "hits"));
	if (json_get(cause, "callers_note"))
		markup(out, "<div class=muted>%s</div>", json_text(cause, "callers_note"));
}

void page_cause(struct exporter *out, json_object *cause)
{
	uint64_t hits = json_number(cause, "hits");
	const char *cpus = json_text(cause, "cpus") ?: "";
	json_object *stack = json_get(cause, "stack");
	const char *before = "";

	markup(out, "<article><h3>%s <span class=muted>%n hit%s on CPU%s %s", json_text(cause, "cause"), hits,
	       plural(hits), plural_of_list(cpus), cpus);
	if (json_get(cause, "stolen_ns"))
		markup(out, " \u00b7 %t stolen", json_number(cause, "stolen_ns"));
	markup(out, "</span></h3>\n<p class=chain>%s<dl><dt>Why<dd>%s\n<dt>Remedy<dd class=remedy>%s\n",
	       json_text(cause, "chain"), json_text(cause, "explanation"), json_text(cause, "remedy"));
	if (json_length(json_get(cause, "settings")))
		markup(out, "<dt>Settings");
	JSON_FOREACH (setting, json_get(cause, "settings")) {
		const char *value = json_text(setting, "value");

		markup(out, "<dd><code>%s</code>", json_text(setting, "file"));
		if (value)
			markup(out, " is now <code>%s</code>", *value ? value : "empty");
	}
	print_cause_senders(out, cause);
	print_cause_callers(out, cause);
	markup(out, "\n<dt>Stack<dd class=stack>%s", json_length(stack) ? "" : "none was kept");
	JSON_FOREACH (frame, stack) {
		markup(out, "%s<code>%s</code>", before, json_object_get_string(frame));
		before = " \u2190 ";
	}
	markup(out, "</dl></article>\n");
}

int page_ask_worst_hits(struct exporter *out, json_object **ret)
{
	AUTO(json) request = json_copy(out->request);

	json_set_text(request, "sort", "stolen_ns");
	json_set_number(request, "limit", WORST_HITS_SHOWN);
	return backend_ask(out->backend, "Events", request, ret, out->error);
}

void page_worst_hits(struct exporter *out, json_object *answer)
{
	json_object *rows = json_get(answer, "rows");

	markup(out, "<section><h2>The worst hits</h2>");
	if (!json_get(json_object_array_get_idx(rows, 0), "stolen_ns")) {
		markup(out, "<p class=muted>No hit with a measured time is on record.</section>\n");
		return;
	}
	markup(out,
	       "<table id=worst><thead><tr><th>Time<th class=num>CPU<th class=num>Stolen<th>Kind<th>Function"
	       "<th>Sender<th>Cause<th>Victim<tbody>\n");
	JSON_FOREACH (row, rows) {
		AUTO(string) sender = task_text_origin(row);

		if (json_get(row, "stolen_ns"))
			markup(out,
			       "<tr><td>%s<td class=num>%n<td class=num>%t<td>%s<td "
			       "class=name><code>%s</code>"
			       "<td class=name>%s<td>%s<td class=name>%s\n",
			       format_time(json_number(row, "time_usec"), true).text, json_number(row, "cpu"),
			       json_number(row, "stolen_ns"), json_text(row, "kind"),
			       json_text(row, "function"), sender, json_text(row, "cause"),
			       json_text(row, "victim"));
	}
	markup(out, "</table></section>\n");
}

/* Only what the source itself recorded: the machine that makes the report may be another. */
void page_host(struct exporter *out, json_object *status, uint64_t since_usec)
{
	json_object *facts = json_get(status, "host_facts");
	const char *isolated = json_text(status, "isolated_cpus");

	markup(out, "<section id=host><h2>The host</h2>");
	if (!facts) {
		markup(out, "<p class=muted>Unknown: %s.</section>\n",
		       streq(json_text(status, "source"), "capture")
			       ? "a capture tells ipid nothing about its machine"
			       : "the version of ipid that recorded this did not note it");
		return;
	}
	markup(out, "<dl class=facts>");
	for (const struct host_fact *fact = host_facts; fact->key; fact++)
		markup(out, "<div class=fact-%s><dt>%s<dd class=name>%s</div>\n", fact->key, fact->label,
		       json_text(facts, fact->key));
	markup(out, "<div><dt>Isolated CPUs<dd>%s</div></dl>", streq(isolated, "") ? "none" : isolated);
	if (since_usec < json_number(facts, "boot_usec"))
		markup(out,
		       "<p class=muted>As of the boot at %s. Before that, the kernel or its boot line may "
		       "have been another.",
		       format_time(json_number(facts, "boot_usec"), false).text);
	markup(out, "</section>\n");
}
