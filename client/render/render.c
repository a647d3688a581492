// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/render.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "client/render/csv.h"
#include "common/base/rows.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/answer.h"

/* The notes, each after a blank. */
static char *notes_text(json_object *coverage)
{
	char *text = xstrdup("");

	JSON_FOREACH (note, json_get(coverage, "notes"))
		append(&text, " %s", json_object_get_string(note));
	return text;
}

static void print_window(const struct cli_options *options, json_object *answer)
{
	uint64_t since = json_number(answer, "since_usec");
	uint64_t until = MAX(since, json_number(answer, "until_usec"));
	struct label length = format_duration((until - since) * NSEC_PER_USEC);

	if (until == since)
		printf("An empty window");
	else if (!options->db && !options->from && !options->until)
		printf("Last %s", length.text);
	else
		printf("%s to %s (%s)", format_time(since, false).text, format_time(until, false).text,
		       length.text);
}

char *render_left_out(json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage");
	uint64_t others = json_number(coverage, "other_interruptions");
	uint64_t untraced = answer_has_local(answer) ? 0 : json_number(coverage, "untraced_interrupts");
	uint64_t ignored = json_number(coverage, "ignored_hits");
	char *text = xstrdup("");

	if (ignored)
		append(&text, " %" PRIu64 " hit%s ignored, as asked.", ignored,
		       ignored == 1 ? " is" : "s are");
	if (others)
		append(&text, " %" PRIu64 " other interruption%s left out; --all shows %s.", others,
		       others == 1 ? " is" : "s are", others == 1 ? "it" : "them");
	if (untraced)
		append(&text,
		       " The kernel counted %" PRIu64
		       " more interrupt%s that ipid did not see; `ipictl noise` says where.",
		       untraced, plural(untraced));
	return text;
}

/* Hosts have notes of their own, too many for one line. */
static void print_fleet_coverage(const struct cli_options *options, json_object *answer, const char *hint)
{
	json_object *coverage = json_get(answer, "coverage");
	size_t n_hosts = rows_count(json_get(coverage, "hosts"));
	AUTO(string) left_out = render_left_out(answer);

	print_window(options, answer);
	printf(", %zu host%s. ", n_hosts, plural(n_hosts));
	if (!json_flag(coverage, "complete"))
		printf("Incomplete on %" PRIu64 ".", json_number(coverage, "incomplete_hosts"));
	else if (json_number(coverage, "observed_usec") == 0)
		printf("Nothing watched.");
	else
		printf("Each was watched for all of its window, nothing lost.");
	printf("%s%s%s\n", left_out, hint ? " " : "", hint ?: "");
	JSON_FOREACH (note, json_get(coverage, "notes"))
		printf("  %s\n", json_object_get_string(note));
}

static void print_coverage(const struct cli_options *options, json_object *answer, const char *if_complete,
			   const char *hint)
{
	if (answer_is_of_fleet(answer)) {
		print_fleet_coverage(options, answer, hint);
		return;
	}

	json_object *coverage = json_get(answer, "coverage");
	const char *cpus = json_text(coverage, "cpus") ?: "";
	AUTO(string) notes = notes_text(coverage);
	AUTO(string) left_out = render_left_out(answer);

	append(&notes, "%s", left_out);
	if (hint)
		append(&notes, " %s", hint);
	print_window(options, answer);
	if (*cpus)
		printf(", CPU%s %s", plural_of_list(cpus), cpus);
	if (!json_flag(coverage, "complete"))
		printf(". Incomplete:%s\n", notes);
	else if (json_number(coverage, "observed_usec") == 0)
		printf(". Nothing watched.%s\n", notes);
	else
		printf(". %s%s\n", if_complete ?: "Watched all of it, nothing lost.", notes);
}

void render_coverage(const struct cli_options *options, json_object *answer, const char *hint)
{
	print_coverage(options, answer, NULL, hint);
}

static void print_cut(FILE *out, const char *prefix, json_object *answer)
{
	size_t n_rows = rows_count(json_get(answer, "rows"));
	uint64_t kept = json_number(answer, "kept_hits");

	if (!json_flag(answer, "truncated"))
		return;
	if (!json_get(answer, "kept_hits"))
		(void)fprintf(out, "%struncated after %zu row%s; --limit 0 lifts the limit\n", prefix, n_rows,
			      plural(n_rows));
	else if (kept > n_rows)
		(void)fprintf(out,
			      "%struncated to %zu of %" PRIu64
			      " rows; raise --limit, filter or shorten the window\n",
			      prefix, n_rows, kept);
}

void render_cut(json_object *answer)
{
	print_cut(stdout, "... ", answer);
}

char *render_shortfall(json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage");
	AUTO(string) notes = notes_text(coverage);

	if (!json_flag(coverage, "complete"))
		return xasprintf("incomplete:%s", notes);
	if (json_number(coverage, "possible_copies"))
		return xasprintf("may count twice:%s", notes);
	return json_number(answer, "dropped_hits") ? xasprintf("truncated:%s", notes) : xstrdup("");
}

/* CSV has no place for these, and a reader must not take a part for the whole. */
static void warn_if_partial(json_object *answer)
{
	AUTO(string) shortfall = render_shortfall(answer);

	(void)fflush(stdout);
	print_cut(stderr, "ipictl: ", answer);
	if (*shortfall)
		(void)fprintf(stderr, "ipictl: %s\n", shortfall);
}

struct label render_rate(double per_second)
{
	struct label label = { "0" };

	if (per_second >= 1)
		(void)snprintf(label.text, sizeof(label.text), "%.*f/s", per_second < 10, per_second);
	else if (per_second >= 1.0 / 60)
		(void)snprintf(label.text, sizeof(label.text), "%.2g/min", per_second * 60);
	else if (per_second > 0)
		(void)snprintf(label.text, sizeof(label.text), "%.2g/h", per_second * 3600);
	return label;
}

const char *render_no_hits(const struct cli_options *options)
{
	return options->cpu || (options->given & (TAKES_FILTERS | TAKES_WINDOW)) ? "no hits matched"
										 : "no hits yet";
}

static void print_json_rows(json_object *rows)
{
	putchar('[');
	for (size_t i = 0; i < rows_count(rows); i++) {
		if (i > 0)
			putchar(',');
		rows_print(rows, i, stdout);
	}
	putchar(']');
}

/* One row at a time, so that the text of all is never in memory. */
static void print_json(json_object *answer)
{
	const char *separator = "";

	putchar('{');
	json_object_object_foreach (answer, key, value) {
		if (streq(key, "columns"))
			continue;

		AUTO(json) name = must(json_object_new_string(key));

		printf("%s%s:", separator, json_serialize(name));
		separator = ",";
		if (streq(key, "rows"))
			print_json_rows(value);
		else
			printf("%s", json_serialize(value));
	}
	puts("}");
}

void render_rows(const struct cli_options *options, json_object *answer, const struct view *view)
{
	json_object *rows = json_get(answer, "rows");

	if (options->json) {
		print_json(answer);
	} else if (options->csv) {
		csv_print_rows(json_get(answer, "columns"), rows);
		warn_if_partial(answer);
	} else {
		table_print_rows(view, rows);
		render_cut(answer);
		if (view->summary)
			puts(view->summary);
		print_coverage(options, answer, view->if_complete, view->hint);
	}
}

void render_object(const struct cli_options *options, json_object *answer, json_object *facts,
		   bool (*goes_last)(const char *column))
{
	if (options->json) {
		print_json(answer);
	} else if (options->csv) {
		csv_print_object(answer, goes_last);
		warn_if_partial(answer);
	} else {
		table_print_facts(facts);
		render_coverage(options, answer, NULL);
	}
}

size_t render_terminal_width(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
