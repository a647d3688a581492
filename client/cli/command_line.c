// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/command_line.h"

#include <ctype.h>

/* Takes the option at `**cursor` and its value, and leaves the cursor on the last word taken. */
static int take_option(struct cli_options *options, char ***cursor, bool *seen, struct error *error)
{
	const char *equals = strchr(**cursor, '=');
	AUTO(string) word = xasprintf("%.*s", (int)strcspn(**cursor, "="), **cursor);
	const char *value = equals ? equals + 1 : NULL;
	const char *next = (*cursor)[1];
	const struct option_info *option;
	int r = option_find(word, &option, error);

	if (r < 0)
		return r;
	/* One dash starts values such as -2h and -hits. Two mean that the value was forgotten. */
	if (option->value && !value && next && !after_prefix(next, "--"))
		value = *++*cursor;
	seen[option - option_table] = true;
	return option_set(options, option, value, error);
}

static bool takes(const struct cli_options *options, enum option_group group)
{
	return options->verb && (options->verb->takes & group);
}

static int take_operand(struct cli_options *options, const char *word, struct error *error)
{
	if (options->operands[1])
		return fail(error, -EINVAL,
			    "%s compares two things, and '%.100s' is a third; quote a time with blanks",
			    options->verb->name, word);
	options->operands[options->operands[0] != NULL] = word;
	return 0;
}

static int take_command(struct cli_options *options, char **words, struct error *error)
{
	options->command = words;
	return *words ? 0 : fail(error, -EINVAL, "no command follows --");
}

static int take_word(const struct verb *const *verbs, struct cli_options *options, const char *word,
		     struct error *error)
{
	if (takes(options, TAKES_OPERANDS))
		return take_operand(options, word, error);
	if (takes(options, TAKES_COMMAND))
		return fail(error, -EINVAL, "a command goes after two dashes: %s ... -- %.100s",
			    options->verb->name, word);
	if (takes(options, TAKES_MUTE))
		return fail(error, -EINVAL, "mute takes only options, not '%.100s'; a time goes after --for",
			    word);
	if (options->verb)
		return fail(error, -EINVAL,
			    "%s takes only options, not '%.100s'; a file goes after --from or --db",
			    options->verb->name, word);
	if (!streq(word, "help"))
		return verb_find(verbs, word, &options->verb, error);
	options->help = true;
	return 0;
}

static int check_combination(const struct cli_options *options, const bool *seen, struct error *error)
{
	const struct verb *verb = options->verb;

	if (options->help || options->version)
		return 0;
	if (!verb)
		return fail(error, -EINVAL,
			    "a verb is missing; try 'ipictl top --isolated' or 'ipictl --help'");
	for (const struct option_info *option = option_table; option->name; option++)
		if (seen[option - option_table] && option->group && !(option->group & verb->takes))
			return fail(error, -EINVAL, "%s does not take --%s; see 'ipictl %s --help'",
				    verb->name, option->name, verb->name);
	if (options->json && options->csv)
		return fail(error, -EINVAL, "give --json or --csv, not both");
	if (options->db && options->from)
		return fail(error, -EINVAL, "give --db or --from, not both");
	if (options->config && !options->from && !options->operands[0])
		return fail(error, -EINVAL,
			    "--config needs --from; the daemon and a database have their settings already");
	return 0;
}

/* An operand can be standard input, or a time such as -2h. */
static bool is_option(const struct cli_options *options, const char *word)
{
	return *word == '-' &&
	       !(takes(options, TAKES_OPERANDS) && (!word[1] || isdigit((unsigned char)word[1])));
}

int command_line_parse(const struct verb *const *verbs, int argc, char **argv, struct cli_options **ret,
		       struct error *error)
{
	AUTO(cli_options) options = cli_options_new();
	AUTO(memory) seen = NEW(bool, n_options);
	int r = 0;

	for (char **cursor = argv + 1; r >= 0 && !options->command && cursor < argv + argc && *cursor;
	     cursor++)
		if (streq(*cursor, "--") && takes(options, TAKES_COMMAND))
			r = take_command(options, cursor + 1, error);
		else if (is_option(options, *cursor))
			r = take_option(options, &cursor, seen, error);
		else
			r = take_word(verbs, options, *cursor, error);
	if (r < 0 || (r = check_combination(options, seen, error)) < 0)
		return r;
	*ret = TAKE(options);
	return 0;
}
