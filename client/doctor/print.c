// SPDX-License-Identifier: GPL-2.0-or-later
/* Findings are sentences, too long for a table's cells, so each is a paragraph beside its name. */
#include "client/doctor/doctor.h"
#include "common/base/text.h"

#define VERDICT_WIDTH 9
#define NAME_WIDTH 16
#define INDENT (VERDICT_WIDTH + NAME_WIDTH)

/* A command in backquotes is one word, so that it can be copied. */
static size_t word_length(const char *text)
{
	const char *closing = *text == '`' ? strchr(text + 1, '`') : NULL;
	size_t quoted = closing ? (size_t)(closing - text) : 0;

	return quoted + strcspn(text + quoted, " ");
}

/* The cursor stands at INDENT. */
static void print_paragraph(const char *text, size_t width)
{
	for (size_t column = INDENT; *text; text += strspn(text, " ")) {
		size_t length = word_length(text);

		if (column > INDENT && width && column + 1 + length > width) {
			printf("\n%*s", INDENT, "");
			column = INDENT;
		}
		column += (size_t)printf("%s%.*s", column > INDENT ? " " : "", (int)length, text);
		text += length;
	}
	putchar('\n');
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
			printf("%*s", INDENT, "fix: ");
			print_paragraph(json_text(row, "remedy"), width);
		}
	}
	print_summary(answer, n_problems);
}
