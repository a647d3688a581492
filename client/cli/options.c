// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/options.h"

#include <ctype.h>

#include "common/base/text.h"
#include "common/base/times.h"

/* The bus carries only valid UTF-8, and stored names are escaped in the same way. */
static char *escaped(const char *text)
{
	size_t size = 4 * strlen(text) + 1;
	char *copy = NEW(char, size);

	text_escape(copy, size, text, strlen(text));
	return copy;
}

static int parse_cpu(struct options *options, UNUSED const char *name, const char *value, struct error *error)
{
	AUTO(string) list = xstrdup(value);

	for (char *c = list; *c; c++)
		if (isspace((unsigned char)*c))
			*c = ' ';
	if (!list[strspn(list, " ,")])
		return fail(error, -EINVAL, "the list is empty; write one such as 2-3");

	AUTO(string) safe = escaped(list);

	append(&options->cpu, "%s%s", options->cpu ? "," : "", safe);
	return 0;
}

static int parse_filter(struct options *options, const char *name, const char *value, struct error *error)
{
	struct globs globs = { 0 };
	enum field field = FIELD_LIKE_RULE;
	int r = streq(name, "rule") ? 0 : field_parse(name, &field, error);

	if (r >= 0)
		r = globs_add(&globs, field, value, error);
	globs_clear(&globs);
	if (r < 0)
		return r;

	/* Lists are not joined, because a task's name can hold a comma. */
	json_object *lists =
		json_get(options->filters, name) ?: json_set(options->filters, name, json_new_array());
	AUTO(string) list = escaped(value);

	json_push_text(lists, "%s", list);
	return 0;
}

bool options_group_by(const struct options *options, const char *key)
{
	JSON_FOREACH (item, options->by)
		if (streq(json_object_get_string(item), key))
			return true;
	return false;
}

static int parse_by(struct options *options, UNUSED const char *name, const char *value, struct error *error)
{
	AUTO(string) copy = xstrdup(value);

	if (!value[strspn(value, ", \t")])
		return fail(error, -EINVAL, "the list is empty; name fields such as cpu,comm");
	if (!options->by)
		options->by = json_new_array();
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ", \t");
		enum field field;

		if (!*word)
			continue;
		if (field_parse(word, &field, error) < 0)
			return -EINVAL;
		if (!options_group_by(options, fields[field].key))
			json_push_text(options->by, "%s", fields[field].key);
	}
	return 0;
}

static int parse_of(struct options *options, UNUSED const char *name, const char *value, struct error *error)
{
	static const char *const choices[] = { "stolen", "delay", "gap", "time" };

	FOREACH (choice, choices)
		if (strcasecmp(*choice, value) == 0) {
			options->of = *choice;
			return 0;
		}
	return fail(error, -EINVAL, "there is no histogram of '%.60s'; choose stolen, delay, gap or time",
		    value);
}

static int sign_length(const char *sort)
{
	return *sort == '+' || *sort == '-';
}

const char *options_sort_key(const struct options *options)
{
	return options->sort ? options->sort + sign_length(options->sort) : NULL;
}

/* A heading is its column's key without the unit. An unknown word is left to the query, which knows its
 * columns. */
static int parse_sort(struct options *options, UNUSED const char *name, const char *value,
		      struct error *error)
{
	static const char *const units[] = { "", "_usec", "_ns" };
	AUTO(string) word = escaped(value + sign_length(value));
	const struct column *column = NULL;

	if (!*word)
		return fail(error, -EINVAL, "name a column, such as hits");
	for (char *c = word; *c; c++)
		*c = (char)(*c == ' ' || *c == '-' ? '_' : tolower((unsigned char)*c));
	FOREACH (unit, units) {
		AUTO(string) key = xasprintf("%s%s", word, *unit);

		column = column ?: column_find(key);
	}
	free(options->sort);
	options->sort = xasprintf("%.*s%s", sign_length(value), value, column ? column->key : word);
	return 0;
}

static int parse_limit(struct options *options, UNUSED const char *name, const char *value,
		       struct error *error)
{
	options->has_limit = true;
	return parse_count(value, 0, UINT32_MAX, &options->limit, error);
}

static int parse_budget(struct options *options, const char *name, const char *value, struct error *error)
{
	struct budget *budget = &options->budgets[streq(name, "max-hits")   ? BUDGET_HITS
						  : streq(name, "max-ipis") ? BUDGET_IPIS
									    : BUDGET_STOLEN];

	budget->given = true;
	return budget == &options->budgets[BUDGET_STOLEN]
		       ? parse_duration(value, &budget->max, error)
		       : parse_count(value, 0, INT64_MAX, &budget->max, error);
}

#define SETS(member) NULL, offsetof(struct options, member)
#define CALLS(function) (function), 0
#define FILTER(constant, key, rule_key, heading, has_blanks, meaning)                                        \
	{ key, "GLOBS", meaning, TAKES_FILTERS, CALLS(parse_filter) },

const struct option_info option_table[] = {
	{ "isolated", NULL, "only CPUs that were isolated at the time", TAKES_CPUS, SETS(isolated) },
	{ "cpu", "LIST", "only these CPUs, such as 2-3", TAKES_CPUS, CALLS(parse_cpu) },
	{ "since", "TIME", "5min, today, 03:10, ... (the last hour; all of a file)", TAKES_WINDOW,
	  SETS(since) },
	{ "until", "TIME", "the end of the window (now)", TAKES_WINDOW, SETS(until) },
	{ "rule", "GLOBS", "only these rules", TAKES_RULE, CALLS(parse_filter) },
	/* clang-format off */
	HIT_FIELDS(FILTER)
	{ "by", "FIELDS", "group by cpu and by any of the filters' fields", TAKES_GROUPING, CALLS(parse_by) },
	/* clang-format on */
	{ "of", "WHAT", "for hist: stolen, delay, gap or time (stolen)", TAKES_MEASURE, CALLS(parse_of) },
	{ "max-hits", "N", "for check: at most N hits in all", TAKES_BUDGET, CALLS(parse_budget) },
	{ "max-ipis", "N", "for check: at most N IPIs in all", TAKES_BUDGET, CALLS(parse_budget) },
	{ "max-stolen", "TIME", "for check: at most this much stolen time in all", TAKES_BUDGET,
	  CALLS(parse_budget) },
	{ "sort", "COLUMN", "a key or heading; +COLUMN ascends, -COLUMN descends", TAKES_ORDER,
	  CALLS(parse_sort) },
	{ "limit", "N", "at most N rows; 0 is all of them", TAKES_ORDER, CALLS(parse_limit) },
	{ "json", NULL, "print one JSON object", TAKES_FORMAT, SETS(json) },
	{ "csv", NULL, "print CSV with a header", TAKES_FORMAT, SETS(csv) },
	{ "once", NULL, "print one answer and exit", TAKES_FORMAT, SETS(once) },
	{ "follow", NULL, "print new rows as they come", TAKES_FOLLOW, SETS(follow) },
	{ "textfile", "FILE", "replace this file, for node_exporter", TAKES_METRICS, SETS(textfile) },
	{ "listen", "ADDRESS", "serve HTTP on HOST:PORT; a bare PORT is on loopback", TAKES_METRICS,
	  SETS(listen) },
	{ "format", "FORMAT", "perfetto, folded, html or db (by the file's extension)", TAKES_EXPORT,
	  SETS(format) },
	{ "output", "FILE", "where to export to; - is standard output (-)", TAKES_EXPORT, SETS(output) },
	{ "db", "FILE", "read a database instead of asking the daemon", TAKES_SOURCE, SETS(db) },
	{ "from", "CAPTURE", "read a capture; - is standard input", TAKES_SOURCE, SETS(from) },
	{ "config", "FILE", "with --from: an ipid.conf, for Isolated= and rules", TAKES_SOURCE,
	  SETS(config) },
	{ "help", NULL, "this text; with a verb, its options and examples", 0, SETS(help) },
	{ "version", NULL, "print the version", 0, SETS(version) },
	{ 0 },
};

/* No abbreviations: a script that used one would break when an option is added. */
static int option_find(const char *word, const struct option_info **ret, struct error *error)
{
	const char *name = streq(word, "-h")   ? "help"
			   : streq(word, "-V") ? "version"
					       : after_prefix(word, "--");
	struct suggestion nearest = { .word = word + strspn(word, "-") };

	for (const struct option_info *option = option_table; option->name; option++) {
		if (streq(option->name, name)) {
			*ret = option;
			return 0;
		}
		/* Every short name is within two edits of a single letter. */
		if (strlen(nearest.word) > 1)
			suggest(&nearest, option->name);
	}
	error_format(error, "'%.100s' is not an option (see ipictl --help)", word);
	suggestion_explain(&nearest, "--", error);
	return -EINVAL;
}

static int option_set(struct options *options, const struct option_info *option, const char *value,
		      struct error *error)
{
	void *member = (char *)options + option->offset;

	options->given |= option->group;
	if (!option->value && value)
		return fail(error, -EINVAL, "--%s takes no value", option->name);
	if (option->value && (!value || (!*value && !option->parse)))
		return fail(error, -EINVAL, "--%s needs a value: --%s %s", option->name, option->name,
			    option->value);
	if (option->parse) {
		int r = option->parse(options, option->name, value, error);

		return r < 0 ? fail_within(error, r, "--%s", option->name) : 0;
	}
	if (option->value)
		*(const char **)member = value;
	else
		*(bool *)member = true;
	return 0;
}

/* Takes the option at `**cursor` and its value, and leaves the cursor on the last word taken. */
static int take_option(struct options *options, char ***cursor, bool *seen, struct error *error)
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

static bool takes(const struct options *options, enum option_group group)
{
	return options->verb && (options->verb->takes & group);
}

static int take_operand(struct options *options, const char *word, struct error *error)
{
	if (options->operands[1])
		return fail(error, -EINVAL,
			    "%s compares two things, and '%.100s' is a third; quote a time with blanks",
			    options->verb->name, word);
	options->operands[options->operands[0] != NULL] = word;
	return 0;
}

static int take_word(struct options *options, const char *word, struct error *error)
{
	if (takes(options, TAKES_OPERANDS))
		return take_operand(options, word, error);
	if (takes(options, TAKES_COMMAND))
		return fail(error, -EINVAL, "a command goes after two dashes: %s ... -- %.100s",
			    options->verb->name, word);
	if (options->verb)
		return fail(error, -EINVAL,
			    "%s takes only options, not '%.100s'; a file goes after --from or --db",
			    options->verb->name, word);
	if (!streq(word, "help"))
		return verb_find(word, &options->verb, error);
	options->help = true;
	return 0;
}

static int check_combination(const struct options *options, const bool *seen, struct error *error)
{
	const struct verb *verb = options->verb;

	if (options->help || options->version)
		return 0;
	if (!verb)
		return fail(error, -EINVAL,
			    "a verb is missing; try 'ipictl top --isolated' or 'ipictl --help'");
	for (const struct option_info *option = option_table; option->name; option++)
		if (seen[option - option_table] && (option->group & ~verb->takes))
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
static bool is_option(const struct options *options, const char *word)
{
	return *word == '-' &&
	       !(takes(options, TAKES_OPERANDS) && (!word[1] || isdigit((unsigned char)word[1])));
}

int options_parse(int argc, char **argv, struct options **ret, struct error *error)
{
	AUTO(options) options = NEW(struct options, 1);
	bool seen[ARRAY_SIZE(option_table)] = { 0 };
	int r = 0;

	options->filters = json_new_object();
	for (char **cursor = argv + 1; r >= 0 && !options->command && cursor < argv + argc && *cursor;
	     cursor++)
		if (streq(*cursor, "--") && takes(options, TAKES_COMMAND))
			r = *(options->command = cursor + 1) ? 0
							     : fail(error, -EINVAL, "no command follows --");
		else if (is_option(options, *cursor))
			r = take_option(options, &cursor, seen, error);
		else
			r = take_word(options, *cursor, error);
	if (r < 0 || (r = check_combination(options, seen, error)) < 0)
		return r;
	*ret = TAKE(options);
	return 0;
}

void options_free(struct options *options)
{
	if (!options)
		return;
	free(options->cpu);
	free(options->sort);
	json_object_put(options->filters);
	json_object_put(options->by);
	free(options);
}
