// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl why: for each cause, who is behind it, what it means and what to change. */
#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/render.h"
#include "client/request.h"
#include "common/query/query.h"
#include "common/times.h"

#define LABEL_WIDTH 12
#define LINE_WIDTH_MIN 40
#define LINE_WIDTH_MAX 100

static size_t line_width(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
		return LINE_WIDTH_MAX;
	return MAX(LINE_WIDTH_MIN, MIN((size_t)size.ws_col, LINE_WIDTH_MAX));
}

static bool can_show_arrows(void)
{
	locale_t user = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
	bool is_utf8 = user && streq(nl_langinfo_l(CODESET, user), "UTF-8");

	if (user)
		freelocale(user);
	return is_utf8 || !isatty(STDOUT_FILENO);
}

/* Only prose is wrapped, and only for a terminal: names and commands stay whole for grep and for pasting. */
static void print_line(const char *label, const char *text)
{
	printf("  %-*s%s\n", LABEL_WIDTH - 2, label, text);
}

static void print_prose(const char *label, const char *text)
{
	size_t room = isatty(STDOUT_FILENO) ? line_width() - LABEL_WIDTH : SIZE_MAX;

	for (; text && *text; label = "") {
		const char *blank = strlen(text) > room ? memrchr(text, ' ', room + 1) ?: strchrnul(text, ' ')
							: strchr(text, '\0');
		AUTO(string) line = xasprintf("%.*s", (int)(blank - text), text);

		print_line(label, line);
		text = blank + strspn(blank, " ");
	}
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_title(json_object *row)
{
	const char *cpus = json_text(row, "cpus") ?: "";
	uint64_t hits = json_number(row, "hits"), ipis = json_number(row, "ipis");

	printf("%s: %" PRIu64 " hit%s on CPU%s %s", json_text(row, "cause") ?: "-", hits, plural(hits),
	       strpbrk(cpus, ",-") ? "s" : "", cpus);
	if (json_get(row, "ipis"))
		printf(", %" PRIu64 " IPI%s", ipis, plural(ipis));
	if (json_get(row, "stolen_ns"))
		printf(", %s stolen", format_duration(json_number(row, "stolen_ns")).text);
	putchar('\n');
}

static void print_chain(const char *chain)
{
	const char *arrow = can_show_arrows() ? CHAIN_ARROW : " -> ";
	AUTO(string) text = NULL;

	for (const char *next; (next = strstr(chain, CHAIN_ARROW)); chain = next + strlen(CHAIN_ARROW))
		append(&text, "%.*s%s", (int)(next - chain), chain, arrow);
	append(&text, "%s", chain);
	print_line("Chain", text);
}

static char *describe_sender(json_object *sender)
{
	static const struct {
		const char *key, *before;
	} parts[] = { { "unit", " in " }, { "pod", ", pod " }, { "via", ", via " } };
	char *text = table_sender_text(sender);

	FOREACH (part, parts)
		if (json_get(sender, part->key))
			append(&text, "%s%s", part->before, json_text(sender, part->key));
	/* Container tools take an ID's first 12 digits. */
	if (json_get(sender, "container"))
		append(&text, ", container %.12s", json_text(sender, "container"));
	return text;
}

static void print_senders(json_object *row)
{
	uint64_t rest = json_number(row, "hits");
	const char *label = "Senders";

	JSON_FOREACH (sender, json_get(row, "senders")) {
		AUTO(string) text = describe_sender(sender);
		uint64_t hits = json_number(sender, "hits");

		append(&text, ": %" PRIu64 " hit%s", hits, plural(hits));
		print_line(label, text);
		label = "";
		rest -= MIN(rest, hits);
	}
	if (rest) {
		AUTO(string) text = xasprintf("others: %" PRIu64 " hit%s", rest, plural(rest));

		print_line(label, text);
	}
}

static void print_settings(json_object *settings)
{
	const char *label = "Settings";

	JSON_FOREACH (setting, settings) {
		const char *value = json_text(setting, "value");
		AUTO(string) text = xstrdup(json_text(setting, "file") ?: "-");

		if (value)
			append(&text, " is now %s", *value ? value : "empty");
		print_line(label, text);
		label = "";
	}
}

static void print_stack(json_object *stack)
{
	AUTO(string) text = NULL;

	JSON_FOREACH (frame, stack)
		append(&text, "%s%s", text ? " < " : "", json_object_get_string(frame));
	print_prose("Stack", text ?: "none was kept");
}

static void print_cause(json_object *row)
{
	print_title(row);
	print_chain(json_text(row, "chain") ?: "-");
	print_senders(row);
	print_prose("Why", json_text(row, "explanation"));
	print_prose("Remedy", json_text(row, "remedy"));
	print_settings(json_get(row, "settings"));
	print_stack(json_get(row, "stack"));
	putchar('\n');
}

/* The bus leaves unknown values out, in nested objects too. `keys` ends with NULL. */
static void restore_nulls(json_object *list, const char *const *keys)
{
	for (size_t i = 0; i < json_length(list); i++) {
		json_object *whole = json_new_object();

		for (const char *const *key = keys; *key; key++)
			json_set(whole, *key,
				 json_object_get(json_get(json_object_array_get_idx(list, i), *key)));
		if (json_object_array_put_idx(list, i, whole) < 0)
			must(NULL);
	}
}

int verb_why(const struct options *options, struct error *error)
{
	static const char *const sender_keys[] = { "comm", "unit", "pod",  "container",
						   "via",  "pid",  "hits", NULL };
	static const char *const setting_keys[] = { "file", "value", NULL };
	AUTO(json) answer = NULL;
	int r = request_answer(options, "Why", &answer, error);

	if (r < 0)
		return r;
	JSON_FOREACH (row, json_get(answer, "rows")) {
		restore_nulls(json_get(row, "senders"), sender_keys);
		restore_nulls(json_get(row, "settings"), setting_keys);
	}
	render_rows(options, answer,
		    &(struct view){ .if_empty = render_no_hits(options), .print_row = print_cause });
	return 0;
}
