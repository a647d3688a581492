// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/command_line.h"

#include <ctype.h>
#include <unistd.h>

#include "common/base/text.h"

struct given {
	/* For each option: its value, "" for a switch, or NULL. */
	const char **values;
	/* If the word before was an option's value. */
	const struct option_info *latest;
};

/* Takes the option at `**cursor` and its value, and leaves the cursor on the last word taken. */
static int take_option(struct cli_options *options, char ***cursor, struct given *given, struct error *error)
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

	const char **earlier = &given->values[option - option_table];

	if (*earlier && value && option->value && !option_can_repeat(option) && !streq(*earlier, value))
		return fail(error, -EINVAL, "%s is given twice, as '%.60s' and as '%.60s'; keep one", word,
			    *earlier, value);
	*earlier = value ?: "";
	given->latest = value ? option : NULL;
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

/* Refuses a word that seems to be the rest of the value before it, as in `--cpu 2 3`. */
static int check_for_split_value(const struct cli_options *options, const struct given *given,
				 const char *word, struct error *error)
{
	const struct option_info *option = given->latest;
	bool could_be_other = !options->verb || takes(options, TAKES_COMMAND);

	if (!option || takes(options, TAKES_OPERANDS) ||
	    (could_be_other ? !isdigit((unsigned char)*word) : access(word, F_OK) == 0))
		return 0;

	const char *value = given->values[option - option_table];
	int length = (int)MIN(strlen(value), 60);
	AUTO(string) name = text_with_dashes(option->name);

	if (option_takes_list(option))
		return fail(error, -EINVAL, "a list is one word; write --%s %.*s,%.60s", name,
			    length - (length && value[length - 1] == ','), value, word);
	if (streq(option->value, "TIME"))
		return fail(error, -EINVAL, "a time is one word; write --%s '%.*s %.60s'", name, length,
			    value, word);
	return 0;
}

static int take_word(const struct verb *const *verbs, struct cli_options *options, struct given *given,
		     const char *word, struct error *error)
{
	bool follows_db = given->latest && streq(given->latest->name, "db");

	if (after_prefix(word, "\u2014") || after_prefix(word, "\u2013"))
		return fail(error, -EINVAL, "'%.60s' starts with a typographic dash; write --%.60s", word,
			    word + strlen("\u2014") + (word[strlen("\u2014")] == '-'));
	if (check_for_split_value(options, given, word, error) < 0)
		return -EINVAL;
	given->latest = NULL;
	if (takes(options, TAKES_OPERANDS))
		return take_operand(options, word, error);
	if (takes(options, TAKES_COMMAND))
		return fail(error, -EINVAL, "a command goes after two dashes: %s ... -- %.100s",
			    options->verb->name, word);
	if (takes(options, TAKES_MUTE))
		return fail(error, -EINVAL, "mute takes only options, not '%.100s'; a time goes after --for",
			    word);
	if (takes(options, TAKES_FLEET) && follows_db)
		return fail(error, -EINVAL,
			    "--db takes one path, and '%.100s' is a second; repeat --db, or name the folder",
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

static int check_grouping_by_host(const struct cli_options *options, struct error *error)
{
	const struct verb *verb = options->verb;
	bool by_host = cli_options_group_by(options, "host");

	if (by_host && !takes(options, TAKES_FLEET))
		return fail(error, -EINVAL, "%s does not take --by host; " FLEET_VERBS " do", verb->name);
	if (!options->by || takes(options, TAKES_GROUPING))
		return 0;
	if (!by_host || json_length(options->by) > 1U + cli_options_group_by(options, verb->row_field))
		return fail(
			error, -EINVAL,
			"%s does not take --by, but for --by host and --by host,%s; see 'ipictl top --help'",
			verb->name, verb->row_field);
	return 0;
}

static int check_combination(const struct cli_options *options, const char *const *seen, struct error *error)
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
	if (options->n_further_dbs && !takes(options, TAKES_FLEET))
		return fail(error, -EINVAL,
			    "--db is given twice, as '%.60s' and as '%.60s'; %s reads one database, and "
			    "only " FLEET_VERBS " read several",
			    options->db, options->further_dbs[0], verb->name);
	if (check_grouping_by_host(options, error) < 0)
		return -EINVAL;
	if (cli_options_name_hosts(options) && !options->db && !options->operands[0])
		return fail(error, -EINVAL, HOSTS_NEED_DB);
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
	AUTO(memory) values = NEW(const char *, n_options);
	struct given given = { .values = values };
	int r = 0;

	for (char **cursor = argv + 1; r >= 0 && !options->command && cursor < argv + argc && *cursor;
	     cursor++)
		if (streq(*cursor, "--") && takes(options, TAKES_COMMAND))
			r = take_command(options, cursor + 1, error);
		else if (is_option(options, *cursor))
			r = take_option(options, &cursor, &given, error);
		else
			r = take_word(verbs, options, &given, *cursor, error);
	if (r < 0 || (r = check_combination(options, given.values, error)) < 0)
		return r;
	*ret = TAKE(options);
	return 0;
}
