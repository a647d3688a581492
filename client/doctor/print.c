// SPDX-License-Identifier: GPL-2.0-or-later
/* Findings are sentences, too long for a table's cells, so each is a paragraph beside its name. */
#include "client/doctor/doctor.h"
#include "common/base/text.h"
#include "common/base/times.h"

#define VERDICT_WIDTH 9
#define NAME_WIDTH 16
#define INDENT (VERDICT_WIDTH + NAME_WIDTH)

size_t doctor_word_length(const char *text)
{
	const char *closing = *text == '`' ? strchr(text + 1, '`') : NULL;
	size_t quoted = closing ? (size_t)(closing - text) : 0;

	return quoted + strcspn(text + quoted, " ");
}

/* The cursor stands at INDENT. */
static void print_paragraph(const char *text, size_t width)
{
	for (size_t column = INDENT; *text; text += strspn(text, " ")) {
		size_t length = doctor_word_length(text);

		if (column > INDENT && width && column + 1 + length > width) {
			printf("\n%*s", INDENT, "");
			column = INDENT;
		}
		column += (size_t)printf("%s%.*s", column > INDENT ? " " : "", (int)length, text);
		text += length;
	}
	putchar('\n');
}

char *doctor_describe_saving(json_object *answer, json_object *row)
{
	bool is_whole = json_flag(json_get(json_get(answer, "history"), "coverage"), "complete");
	uint64_t hits = json_number(row, "saved_hits");

	if (!json_get(row, "rank"))
		return NULL;

	char *text = xstrdup(is_whole ? "" : "at least ");

	if (json_get(row, "saved_ns"))
		append(&text, "%s in ", format_duration(json_number(row, "saved_ns")).text);
	append(&text, "%" PRIu64 " hit%s", hits, plural(hits));
	return text;
}

static void print_ranking(json_object *answer, size_t width)
{
	json_object *history = json_get(answer, "history");
	uint64_t observed_usec = json_number(json_get(history, "coverage"), "observed_usec");
	AUTO(json) problems = doctor_problems(answer);

	JSON_FOREACH (row, problems) {
		AUTO(string) saving = doctor_describe_saving(answer, row);

		if (!saving)
			return;
		if (json_number(row, "rank") == 1)
			printf("\nIn %s of ipid's history, the fixes would have saved:\n",
			       format_duration(observed_usec * NSEC_PER_USEC).text);
		printf("%*" PRIu64 ". %-*s", VERDICT_WIDTH - 2, json_number(row, "rank"), NAME_WIDTH,
		       json_text(row, "check"));
		print_paragraph(saving, width);
	}
}

static void print_summary(json_object *answer, size_t n_problems)
{
	json_object *coverage = json_get(answer, "coverage");
	const char *cpus = json_text(coverage, "cpus");

	printf("\n%zu of %zu checks found a problem", n_problems, json_length(json_get(answer, "rows")));
	if (*cpus)
		printf(" for CPU%s %s", plural_of_list(cpus), cpus);
	putchar('.');
	JSON_FOREACH (note, json_get(coverage, "notes"))
		printf(" %s", json_object_get_string(note));
	putchar('\n');
}

void doctor_print(json_object *answer, size_t width)
{
	size_t n_problems = 0;

	JSON_FOREACH (row, json_get(answer, "rows")) {
		bool problem = json_get(row, "ok") && !json_flag(row, "ok");
		const char *verdict = problem ? "PROBLEM" : json_flag(row, "ok") ? "ok" : "unknown";

		n_problems += problem;
		printf("%-*s%-*s", VERDICT_WIDTH, verdict, NAME_WIDTH, json_text(row, "check"));
		print_paragraph(json_text(row, "detail"), width);
		if (json_get(row, "remedy")) {
			printf("%*s", INDENT, json_flag(row, "risky") ? "risky fix: " : "fix: ");
			print_paragraph(json_text(row, "remedy"), width);
		}
	}
	print_ranking(answer, width);
	print_summary(answer, n_problems);
}
