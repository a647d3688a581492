// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/help.h"

#include "common/base/text.h"
#include "common/model/measure.h"

/* The choices of --of follow from the table of measures. */
static char *describe(const struct option_info *option)
{
	AUTO(string) choices = histogram_choices();

	return streq(option->name, "of") ? xasprintf(option->meaning, choices) : xstrdup(option->meaning);
}

static void print_options(const char *title, unsigned int groups, bool with_general)
{
	for (const struct option_info *option = option_table; option->name; option++) {
		if (option->group ? !(option->group & groups) : !with_general)
			continue;

		AUTO(string) name = text_with_dashes(option->name);
		AUTO(string) usage = xasprintf("--%s %s", name, option->value ?: "");
		AUTO(string) meaning = describe(option);

		if (title)
			printf("\n%s\n", TAKE(title));
		printf("  %-19s %s\n", usage, meaning);
	}
}

static void print_option_groups(unsigned int groups)
{
	print_options("Options:", groups & ~(unsigned int)TAKES_FILTERS, true);
	print_options("Filters (globs, separated by commas; repeats add up; - is unknown):",
		      groups & TAKES_FILTERS, false);
}

static void print_example(const struct verb *verb, const struct example *example)
{
	if (example->arguments)
		printf("  ipictl %s %s\n      %s\n", verb->name, example->arguments, example->meaning);
}

static void print_verb(const struct verb *verb)
{
	printf("Usage: ipictl %s [OPTION]...%s%s\n%s.\n", verb->name, verb->operands ? " " : "",
	       verb->operands ?: "", verb->summary);
	print_option_groups(verb->takes);
	puts("\nExamples:");
	FOREACH (example, verb->examples)
		print_example(verb, example);
}

static void print_program(const struct verb *const *verbs)
{
	puts("Usage: ipictl VERB [OPTION]...\n"
	     "Says who interrupts which CPU. Asks ipid, or reads a database or a capture.\n"
	     "\nVerbs:");
	for (const struct verb *const *verb = verbs; *verb; verb++)
		printf("  %-8s %s\n", (*verb)->name, (*verb)->summary);
	print_option_groups(~0U);
	puts("\nExamples:");
	for (const struct verb *const *verb = verbs; *verb; verb++)
		print_example(*verb, (*verb)->examples);
	puts("\nExit status: 0, 1 for a failure, 2 for wrong usage; but see check.");
}

void help_print(const struct verb *const *verbs, const struct verb *verb)
{
	if (verb)
		print_verb(verb);
	else
		print_program(verbs);
}
