// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/help.h"

#include "common/base/text.h"
#include "common/model/measure.h"

/* The choices of --of follow from the table of measures. `groups` are those that the verb takes. */
static char *describe(const struct option_info *option, unsigned int groups)
{
	AUTO(string) choices = histogram_choices();

	if (streq(option->name, "of"))
		return xasprintf(option->meaning, choices);
	if (streq(option->name, "by") && !(groups & TAKES_GROUPING))
		return xstrdup("only host: group the databases of --db by it");
	if (streq(option->name, "db") && (groups & TAKES_FLEET))
		return xstrdup("read a database, not the daemon; for a fleet, repeat it or name a folder");
	return xstrdup(option->meaning);
}

enum section {
	SECTION_OPTIONS,
	SECTION_FILTERS,
	SECTION_OPPOSITES,
	N_SECTIONS,
};

static const struct {
	const char *title;
	int usage_width;
} sections[N_SECTIONS] = {
	[SECTION_OPTIONS] = { "Options:", 19 },
	[SECTION_FILTERS] = { "Filters (globs, separated by commas; repeats add up; - is unknown):", 24 },
	[SECTION_OPPOSITES] = { "Opposite filters (they leave out the hits that match):", 31 },
};

static enum section section_of(const struct option_info *option)
{
	if (!(option->group & TAKES_FILTERS) && option->group != TAKES_FLEET)
		return SECTION_OPTIONS;
	return after_prefix(option->name, IGNORE_OPTION_PREFIX) ? SECTION_OPPOSITES : SECTION_FILTERS;
}

static void print_section(enum section section, unsigned int groups)
{
	const char *title = sections[section].title;

	for (const struct option_info *option = option_table; option->name; option++) {
		if (section_of(option) != section || (option->group && !(option->group & groups)))
			continue;

		AUTO(string) name = text_with_dashes(option->name);
		AUTO(string) usage = xasprintf("--%s %s", name, option->value ?: "");
		AUTO(string) meaning = describe(option, groups);

		if (title)
			printf("\n%s\n", TAKE(title));
		printf("  %-*s %s\n", sections[section].usage_width, usage, meaning);
	}
}

static void print_option_groups(unsigned int groups)
{
	for (enum section section = 0; section < N_SECTIONS; section++)
		print_section(section, groups);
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
	puts("\nExit status: 0, 1 for a failure, 2 for wrong usage; but see check and qualify.");
}

void help_print(const struct verb *const *verbs, const struct verb *verb)
{
	if (verb)
		print_verb(verb);
	else
		print_program(verbs);
}
