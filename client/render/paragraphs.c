// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/paragraphs.h"

#include <unistd.h>

#include "client/render/render.h"
#include "client/render/task_text.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/query.h"

#define LINE_WIDTH_MIN 40
#define LINE_WIDTH_MAX 100

/* Where the paragraphs go, and how many bytes of prose fit beside a label. */
struct sheet {
	FILE *out;
	size_t room;
};

static size_t line_width(void)
{
	size_t width = render_terminal_width() ?: LINE_WIDTH_MAX;

	return MAX(LINE_WIDTH_MIN, MIN(width, LINE_WIDTH_MAX));
}

/* Only prose is wrapped, and only for a terminal: names and commands stay whole for grep and for pasting. */
static void print_line(const struct sheet *sheet, const char *label, const char *text)
{
	(void)fprintf(sheet->out, "  %-*s%s\n", PARAGRAPH_LABEL_WIDTH - 2, label, text);
}

static void print_prose(const struct sheet *sheet, const char *label, const char *text)
{
	size_t room = sheet->room;

	for (; text && *text; label = "") {
		const char *blank = strlen(text) > room ? memrchr(text, ' ', room + 1) ?: strchrnul(text, ' ')
							: strchr(text, '\0');
		AUTO(string) line = xasprintf("%.*s", (int)(blank - text), text);

		print_line(sheet, label, line);
		text = blank + strspn(blank, " ");
	}
}

/* Only the senders of local hits have a kind. */
static bool is_local(json_object *row)
{
	json_object *senders = json_get(row, "senders");

	return json_length(senders) && json_get(json_object_array_get_idx(senders, 0), "kind");
}

static void print_title(const struct sheet *sheet, json_object *row)
{
	const char *cpus = json_text(row, "cpus") ?: "";
	uint64_t hits = json_number(row, "hits"), ipis = json_number(row, "ipis");

	(void)fprintf(sheet->out, "%s: %" PRIu64 " hit%s on CPU%s %s", json_text(row, "cause") ?: "-", hits,
		      plural(hits), plural_of_list(cpus), cpus);
	if (json_number(row, "hosts") > 1)
		(void)fprintf(sheet->out, " of %s hosts", json_text(row, "hosts"));
	else if (json_get(row, "host") || json_get(row, "worst_host"))
		(void)fprintf(sheet->out, " of %s", json_text(row, "host") ?: json_text(row, "worst_host"));
	if (json_get(row, "ipis") && (ipis || !is_local(row)))
		(void)fprintf(sheet->out, ", %" PRIu64 " IPI%s", ipis, plural(ipis));
	if (json_get(row, "stolen_ns"))
		(void)fprintf(sheet->out, ", %s stolen", format_duration(json_number(row, "stolen_ns")).text);
	/* The rate of one hit tells only how long the window was. */
	if (json_get(row, "rate") && hits > 1)
		(void)fprintf(sheet->out, "; %s%s",
			      render_rate(json_object_get_double(json_get(row, "rate"))).text,
			      json_get(row, "hosts") ? " a host" : "");
	if (json_get(row, "period_ns"))
		(void)fprintf(sheet->out, "%s every %s", json_get(row, "rate") ? "," : ";",
			      format_duration(json_number(row, "period_ns")).text);
	(void)fputc('\n', sheet->out);
}

static void print_chain(const struct sheet *sheet, const char *chain)
{
	const char *arrow = locale_is_utf8() || !isatty(STDOUT_FILENO) ? CHAIN_ARROW : " -> ";
	AUTO(string) text = NULL;

	for (const char *next; (next = strstr(chain, CHAIN_ARROW)); chain = next + strlen(CHAIN_ARROW))
		append(&text, "%.*s%s", (int)(next - chain), chain, arrow);
	append(&text, "%s", chain);
	print_line(sheet, "Chain", text);
}

/* Of a local hit other than a preemption, what ran says more than who is behind it. */
static char *name_sender(json_object *sender)
{
	const char *function = json_text(sender, "function"), *comm = json_text(sender, "comm");

	if (!function || streq(json_text(sender, "kind"), kinds[KIND_PREEMPT].name))
		return task_text_origin(sender);

	AUTO(string) origin = task_text_origin(sender);
	char *text = xstrdup(function);

	if (json_get(sender, "irq"))
		append(&text, " (IRQ %s)", json_text(sender, "irq"));
	if (comm && *comm != '[')
		append(&text, " for %s", origin);
	else if (json_get(sender, "via"))
		append(&text, ", via %s", json_text(sender, "via"));
	return text;
}

static void print_senders(const struct sheet *sheet, json_object *row)
{
	uint64_t rest = json_number(row, "hits");
	const char *label = "Senders";

	JSON_FOREACH (sender, json_get(row, "senders")) {
		AUTO(string) text = name_sender(sender);
		uint64_t hits = json_number(sender, "hits");

		append(&text, ": %" PRIu64 " hit%s", hits, plural(hits));
		if (json_number(sender, "hosts") > 1)
			append(&text, " on %s hosts", json_text(sender, "hosts"));
		print_line(sheet, label, text);
		label = "";
		rest -= MIN(rest, hits);
	}
	if (rest) {
		AUTO(string) text = xasprintf("others: %" PRIu64 " hit%s", rest, plural(rest));

		print_line(sheet, label, text);
	}
}

static void print_callers(const struct sheet *sheet, json_object *row)
{
	const char *label = "Callers";

	JSON_FOREACH (caller, json_get(row, "callers")) {
		uint64_t hits = json_number(caller, "hits");
		AUTO(string) text = xasprintf("%" PRIu64 " hit%s  %s", hits, plural(hits),
					      json_text(caller, "calls") ?: "-");

		print_line(sheet, label, text);
		label = "";
	}
	print_prose(sheet, label, json_text(row, "callers_note"));
}

static void print_settings(const struct sheet *sheet, json_object *settings)
{
	const char *label = "Settings";

	JSON_FOREACH (setting, settings) {
		const char *value = json_text(setting, "value");
		AUTO(string) text = xstrdup(json_text(setting, "file") ?: "-");

		if (value)
			append(&text, " is now %s", *value ? value : "empty");
		print_line(sheet, label, text);
		label = "";
	}
}

static void print_stack(const struct sheet *sheet, json_object *stack)
{
	AUTO(string) text = NULL;

	JSON_FOREACH (frame, stack)
		append(&text, "%s%s", text ? " < " : "", json_object_get_string(frame));
	print_prose(sheet, "Stack", text ?: "none was kept");
}

static void print_worst_host(const struct sheet *sheet, json_object *row)
{
	uint64_t hits = json_number(row, "worst_host_hits");
	AUTO(string) text = xasprintf("%s, with %" PRIu64 " hit%s. What follows is about that host.",
				      json_text(row, "worst_host"), hits, plural(hits));

	print_line(sheet, "Worst", text);
}

static void print_cause(const struct sheet *sheet, json_object *row)
{
	print_title(sheet, row);
	if (json_number(row, "hosts") > 1) {
		print_senders(sheet, row);
		print_worst_host(sheet, row);
		print_chain(sheet, json_text(row, "chain") ?: "-");
	} else {
		print_chain(sheet, json_text(row, "chain") ?: "-");
		print_senders(sheet, row);
	}
	print_callers(sheet, row);
	print_prose(sheet, "Why", json_text(row, "explanation"));
	print_prose(sheet, "Remedy", json_text(row, "remedy"));
	print_settings(sheet, json_get(row, "settings"));
	if (json_get(row, "stack") || !is_local(row))
		print_stack(sheet, json_get(row, "stack"));
	(void)fputc('\n', sheet->out);
}

static struct sheet standard_output(void)
{
	return (struct sheet){ stdout,
			       isatty(STDOUT_FILENO) ? line_width() - PARAGRAPH_LABEL_WIDTH : SIZE_MAX };
}

void paragraph_print(json_object *row)
{
	struct sheet sheet = standard_output();

	print_cause(&sheet, row);
}

void paragraph_print_prose(const char *label, const char *text)
{
	struct sheet sheet = standard_output();

	print_prose(&sheet, label, text);
}

char *paragraphs_text(json_object *rows)
{
	char *text = NULL;
	size_t size;
	struct sheet sheet = { must(open_memstream(&text, &size)), SIZE_MAX };

	JSON_FOREACH (row, rows)
		print_cause(&sheet, row);
	return must(fclose(sheet.out) == 0 ? text : NULL);
}
