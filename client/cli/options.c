// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/options.h"

#include <ctype.h>

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/column.h"
#include "common/model/measure.h"
#include "common/model/single_keys.h"

/* The bus carries only valid UTF-8, and stored names are escaped in the same way. */
static char *escaped(const char *text)
{
	size_t size = 4 * strlen(text) + 1;
	char *copy = NEW(char, size);

	text_escape(copy, size, text, strlen(text));
	return copy;
}

static int parse_cpu(struct cli_options *options, UNUSED const char *name, const char *value,
		     struct error *error)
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

char *option_key(const char *name)
{
	char *key = xstrdup(name);

	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	return key;
}

/* Lists are not joined, because a task's name can hold a comma. */
static void add_filter(struct cli_options *options, const char *key, const char *value)
{
	json_object *lists =
		json_get(options->filters, key) ?: json_set(options->filters, key, json_new_array());
	AUTO(string) list = escaped(value);

	json_push_text(lists, "%s", list);
}

static int parse_filter(struct cli_options *options, const char *name, const char *value, struct error *error)
{
	struct globs globs = { 0 };
	enum field field = FIELD_LIKE_RULE;
	AUTO(string) key = option_key(name);
	int r = streq(key, "rule") ? 0
				   : field_parse(after_prefix(key, IGNORE_KEY_PREFIX) ?: key, &field, error);

	if (r >= 0)
		r = globs_add(&globs, field, value, error);
	globs_clear(&globs);
	if (r < 0)
		return r;
	add_filter(options, key, value);
	return 0;
}

static int parse_ids(struct cli_options *options, const char *name, const char *value, struct error *error)
{
	struct ids ids = { 0 };
	AUTO(string) key = option_key(name);
	AUTO(string) list = xstrdup("");
	int r = ids_add(&ids, value, error);

	for (size_t i = 0; i < ids.count; i++)
		append(&list, "%s%" PRIu32, i ? "," : "", ids.values[i]);
	free(ids.values);
	if (r < 0)
		return r;
	add_filter(options, key, list);
	options->needs_singles = true;
	return 0;
}

/* Only commas separate names: like a task's, one can hold blanks. */
static int parse_hosts(struct cli_options *options, const char *name, const char *value, struct error *error)
{
	struct globs *globs = streq(name, "host") ? &options->hosts : &options->ignored_hosts;
	AUTO(string) copy = xstrdup(value);
	int r = value[strspn(value, ", \t")]
			? 0
			: fail(error, -EINVAL, "the list is empty; write * for any host");

	for (char *rest = copy; r == 0 && rest;) {
		const char *glob = text_trim(strsep(&rest, ","));

		r = *glob ? globs_add(globs, FIELD_COMM, glob, error) : 0;
	}
	return r;
}

static int parse_db(struct cli_options *options, UNUSED const char *name, const char *value,
		    struct error *error)
{
	if (!*value)
		return fail(error, -EINVAL, "it needs a value: --db FILE");
	if (!options->db || streq(options->db, value)) {
		options->db = value;
		return 0;
	}
	options->further_dbs = grow(options->further_dbs, options->n_further_dbs, sizeof(value));
	options->further_dbs[options->n_further_dbs++] = value;
	return 0;
}

bool cli_options_group_by(const struct cli_options *options, const char *key)
{
	return json_has_text(options->by, key);
}

bool cli_options_name_hosts(const struct cli_options *options)
{
	return options->hosts.count || options->ignored_hosts.count || cli_options_group_by(options, "host");
}

bool cli_options_read_fleet(const struct cli_options *options)
{
	return options->db && options->verb && (options->verb->takes & TAKES_FLEET) &&
	       (options->n_further_dbs || cli_options_name_hosts(options) || is_folder(options->db));
}

static int find_group_key(const char *word, const char **ret, struct error *error)
{
	struct suggestion nearest = { .word = word };
	enum single_key single = single_key_find(word);
	enum field field;

	if (single < N_SINGLE_KEYS) {
		*ret = single_keys[single];
	} else if (strcasecmp(word, "host") == 0 || strcasecmp(word, "hosts") == 0) {
		*ret = "host";
	} else if (field_parse(word, &field, error) == 0) {
		*ret = fields[field].key;
	} else {
		suggest(&nearest, "host");
		if (!strchr(error->text, '?') && !column_find(word))
			suggestion_explain(&nearest, "", error);
		return -EINVAL;
	}
	return 0;
}

static int parse_by(struct cli_options *options, UNUSED const char *name, const char *value,
		    struct error *error)
{
	AUTO(string) copy = xstrdup(value);

	if (!value[strspn(value, ", \t")])
		return fail(error, -EINVAL, "the list is empty; name fields such as cpu,comm");
	if (!options->by)
		options->by = json_new_array();
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ", \t"), *key;

		if (!*word)
			continue;
		if (find_group_key(word, &key, error) < 0)
			return -EINVAL;
		options->needs_singles |= single_key_find(key) < N_SINGLE_KEYS;
		if (!cli_options_group_by(options, key))
			json_push_text(options->by, "%s", key);
	}
	return 0;
}

static int parse_of(struct cli_options *options, UNUSED const char *name, const char *value,
		    struct error *error)
{
	AUTO(string) choices = histogram_choices();

	options->of = strcasecmp(value, HISTOGRAM_OF_TIME) == 0 ? HISTOGRAM_OF_TIME : NULL;
	FOREACH (measure, measure_info)
		if ((measure->stored & IN_HISTOGRAMS) && strcasecmp(value, measure->name) == 0)
			options->of = measure->name;
	if (!options->of)
		return fail(error, -EINVAL, "there is no histogram of '%.60s'; choose %s", value, choices);
	return 0;
}

static int sign_length(const char *sort)
{
	return *sort == '+' || *sort == '-';
}

const char *cli_options_sort_key(const struct cli_options *options)
{
	return options->sort ? options->sort + sign_length(options->sort) : NULL;
}

/* A heading is its column's key without the unit. An unknown word is left to the query, which knows its
 * columns. */
static int parse_sort(struct cli_options *options, UNUSED const char *name, const char *value,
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

static int parse_stall(struct cli_options *options, const char *name, const char *value, struct error *error)
{
	options->has_within |= streq(name, "within");
	return parse_duration(value, streq(name, "within") ? &options->within_ns : &options->took_ns, error);
}

static int parse_spin(struct cli_options *options, const char *name, const char *value, struct error *error)
{
	uint64_t *ns = streq(name, "duration") ? &options->duration_ns : &options->threshold_ns;

	if (parse_duration(value, ns, error) < 0)
		return -EINVAL;
	return *ns ? 0 : fail(error, -EINVAL, "it must be more than 0");
}

static int parse_limit(struct cli_options *options, UNUSED const char *name, const char *value,
		       struct error *error)
{
	options->has_limit = true;
	return parse_count(value, 0, UINT32_MAX, &options->limit, error);
}

static int parse_budget(struct cli_options *options, const char *name, const char *value, struct error *error)
{
	static const char *const names[N_BUDGETS] = {
		[BUDGET_HITS] = "max-hits",
		[BUDGET_IPIS] = "max-ipis",
		[BUDGET_STOLEN] = "max-stolen",
		[BUDGET_SINGLE] = "max-single",
		[BUDGET_INTERRUPTS] = "max-interrupts",
	};
	size_t i = 0;

	while (i + 1 < N_BUDGETS && !streq(names[i], name))
		i++;
	options->budgets[i].given = true;
	/* Most interrupts are local hits. */
	options->all |= i == BUDGET_INTERRUPTS;
	if (i == BUDGET_STOLEN || i == BUDGET_SINGLE)
		return parse_duration(value, &options->budgets[i].max, error);
	return parse_count(value, 0, INT64_MAX, &options->budgets[i].max, error);
}

static int parse_skip(struct cli_options *options, const char *name, const char *value, struct error *error)
{
	return parse_duration(
		value, streq(name, "skip-start") ? &options->skip_start_ns : &options->skip_end_ns, error);
}

static int parse_min_stolen(struct cli_options *options, UNUSED const char *name, const char *value,
			    struct error *error)
{
	int r = parse_duration(value, &options->min_stolen_ns, error);

	options->needs_singles |= options->min_stolen_ns > 0;
	return r;
}

#define SETS(member) NULL, offsetof(struct cli_options, member)
#define CALLS(function) (function), 0
/* explain takes these two filters, in place of --cpu. */
#define NAMES_VCPU(field) ((field) == FIELD_VM || (field) == FIELD_VCPU)
#define FILTER(constant, key, rule_key, heading, meaning, ...)                                               \
	{ key, "GLOBS", meaning, TAKES_FILTERS | (NAMES_VCPU(FIELD_##constant) ? TAKES_STALLS : 0),          \
	  CALLS(parse_filter) },
#define OPPOSITE_FILTER(constant, key, rule_key, heading, meaning, ...)                                      \
	{ IGNORE_OPTION_PREFIX key, "GLOBS", meaning, TAKES_FILTERS, CALLS(parse_filter) },

const struct option_info option_table[] = {
	{ "isolated", NULL, "only CPUs that were isolated at the time", TAKES_CPUS, SETS(isolated) },
	{ "cpu", "LIST", "only these CPUs, such as 2-3", TAKES_CPUS, CALLS(parse_cpu) },
	{ "all", NULL, "local hits too: ticks, timers, IRQs, softirqs, NMIs, other tasks", TAKES_SCOPE,
	  SETS(all) },
	{ "since", "TIME", "5min, today, 03:10, ... (the last hour; all of a file)", TAKES_WINDOW,
	  SETS(since) },
	{ "until", "TIME", "the end of the window (now); +1ms counts from --since", TAKES_WINDOW,
	  SETS(until) },
	{ "min-stolen", "TIME", "for top, events and why: only hits that stole this long", TAKES_SINGLES,
	  CALLS(parse_min_stolen) },
	{ "pid", "LIST", "for top, events and why: only hits from these processes", TAKES_SINGLES,
	  CALLS(parse_ids) },
	{ "tid", "LIST", "for top, events and why: only hits from these threads", TAKES_SINGLES,
	  CALLS(parse_ids) },
	{ "ignore-pid", "LIST", "leave out the hits from these processes", TAKES_SINGLES, CALLS(parse_ids) },
	{ "ignore-tid", "LIST", "leave out the hits from these threads", TAKES_SINGLES, CALLS(parse_ids) },
	{ "rule", "GLOBS", "only these rules", TAKES_RULE, CALLS(parse_filter) },
	/* clang-format off */
	HIT_FIELDS(FILTER)
	{ "host", "GLOBS", "with --db: the host that recorded it", TAKES_FLEET, CALLS(parse_hosts) },
	HIT_FIELDS(OPPOSITE_FILTER)
	{ "ignore-host", "GLOBS", "with --db: the host that recorded it", TAKES_FLEET, CALLS(parse_hosts) },
	{ "by", "FIELDS", "group by cpu, any of the filters' fields, pid, tid or stack", TAKES_GROUPING | TAKES_FLEET, CALLS(parse_by) },
	/* clang-format on */
	{ "of", "WHAT", "for hist: %s (stolen)", TAKES_MEASURE, CALLS(parse_of) },
	{ "max-hits", "N", "for check: at most N hits in all", TAKES_BUDGET, CALLS(parse_budget) },
	{ "max-ipis", "N", "for check: at most N IPIs in all", TAKES_BUDGET, CALLS(parse_budget) },
	{ "max-stolen", "TIME", "for check: at most this much stolen time in all", TAKES_BUDGET,
	  CALLS(parse_budget) },
	{ "max-single", "TIME", "for check and qualify: no hit or gap longer than this",
	  TAKES_BUDGET | TAKES_QUALIFY, CALLS(parse_budget) },
	{ "max-interrupts", "N", "for check: at most N hardware interrupts; implies --all", TAKES_BUDGET,
	  CALLS(parse_budget) },
	{ "skip-start", "TIME", "for check: do not judge this much of the command's start", TAKES_COMMAND,
	  CALLS(parse_skip) },
	{ "skip-end", "TIME", "for check: nor this much before its exit", TAKES_COMMAND, CALLS(parse_skip) },
	{ "at", "TIME", "for explain: when the stall began", TAKES_STALLS, SETS(at) },
	{ "took", "TIME", "for explain: how long it lasted", TAKES_STALLS, CALLS(parse_stall) },
	{ "spikes", "FILE", "for explain: a file of stalls; - is standard input", TAKES_STALLS,
	  SETS(spikes) },
	{ "within", "TIME", "for explain: the slack on either side (20us)", TAKES_STALLS,
	  CALLS(parse_stall) },
	{ "clock", "CLOCK", "for explain: realtime, monotonic, boottime or tai (realtime)", TAKES_STALLS,
	  SETS(clock) },
	{ "duration", "TIME", "for qualify: how long to spin", TAKES_QUALIFY, CALLS(parse_spin) },
	{ "threshold", "TIME", "for qualify: the shortest gap that counts (10us)", TAKES_QUALIFY,
	  CALLS(parse_spin) },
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
	{ "output", "FILE", "for export, or qualify's report; - is standard output",
	  TAKES_EXPORT | TAKES_QUALIFY, SETS(output) },
	{ "db", "FILE", "read a database instead of asking the daemon", TAKES_SOURCE, CALLS(parse_db) },
	{ "from", "CAPTURE", "read a capture; - is standard input", TAKES_SOURCE, SETS(from) },
	{ "config", "FILE", "with --from: an ipid.conf, for Isolated= and rules", TAKES_SOURCE,
	  SETS(config) },
	{ "for", "TIME", "how long to mute, at most 7d; 0 ends the mute", TAKES_MUTE, SETS(mute_for) },
	{ "emit", "FORMAT", "for doctor: its fixes as sh, systemd, tuned or cmdline", TAKES_EMIT,
	  SETS(emit) },
	{ "risky", NULL, "for doctor --emit: the risky fixes too", TAKES_EMIT, SETS(risky) },
	{ "help", NULL, "this text; with a verb, its options and examples", 0, SETS(help) },
	{ "version", NULL, "print the version", 0, SETS(version) },
	{ 0 },
};
const size_t n_options = ARRAY_SIZE(option_table) - 1;

static const char *option_name(const char *word)
{
	if (streq(word, "-h"))
		return "help";
	if (streq(word, "-V"))
		return "version";
	return after_prefix(word, "--");
}

/* What other tools call so, a misspelt option, or the one that starts so; or NULL. */
static const char *find_meant(const struct suggestion *nearest)
{
	static const char *const synonyms[][2] = {
		{ "file", "from" },    { "input", "from" },   { "trace", "from" },
		{ "capture", "from" }, { "database", "db" },  { "core", "cpu" },
		{ "cores", "cpu" },    { "process", "comm" }, { "name", "comm" },
		{ "task", "comm" },    { "command", "comm" }, { "sender", "comm" },
		{ "thread", "tid" },   { "service", "unit" }, { "start", "since" },
		{ "after", "since" },  { "last", "since" },   { "end", "until" },
		{ "to", "until" },     { "before", "until" }, { "top", "limit" },
		{ "count", "limit" },  { "lines", "limit" },  { "n", "limit" },
		{ "group", "by" },     { "group-by", "by" },  { "order", "sort" },
		{ "sort-by", "sort" }, { "out", "output" },   { "o", "output" },
		{ "f", "follow" },     { "watch", "follow" }, { "exclude", "ignore-comm" },
	};
	const char *word = nearest->word, *started = NULL;

	FOREACH (synonym, synonyms)
		if (streq(word, (*synonym)[0]))
			return (*synonym)[1];
	if (suggestion_is_near(nearest))
		return nearest->best;
	for (const struct option_info *option = option_table; strlen(word) >= 3 && option->name; option++)
		if (after_prefix(option->name, word)) {
			if (started)
				return NULL;
			started = option->name;
		}
	return started;
}

/* No abbreviations: a script that used one would break when an option is added. */
int option_find(const char *word, const struct option_info **ret, struct error *error)
{
	const char *name = option_name(word);
	struct suggestion nearest = { .word = word + strspn(word, "-") };

	for (const struct option_info *option = option_table; option->name; option++) {
		AUTO(string) dashed = text_with_dashes(option->name);

		if (streq(option->name, name) || streq(dashed, name)) {
			*ret = option;
			return 0;
		}
		/* Every short name is within two edits of a single letter. */
		if (strlen(nearest.word) > 1)
			suggest(&nearest, option->name);
	}
	error_format(error, "'%.100s' is not an option (see ipictl --help)", word);

	const char *meant = find_meant(&nearest);
	AUTO(string) dashed = meant ? text_with_dashes(meant) : NULL;

	suggestion_explain(&(struct suggestion){ .word = word, .best = dashed }, "--", error);
	return -EINVAL;
}

bool option_takes_list(const struct option_info *option)
{
	return option->parse == parse_cpu || option->parse == parse_filter || option->parse == parse_ids ||
	       option->parse == parse_by || option->parse == parse_hosts;
}

bool option_can_repeat(const struct option_info *option)
{
	return option_takes_list(option) || option->parse == parse_db;
}

int option_set(struct cli_options *options, const struct option_info *option, const char *value,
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

struct cli_options *cli_options_new(void)
{
	struct cli_options *options = NEW(struct cli_options, 1);

	options->filters = json_new_object();
	return options;
}

void cli_options_free(struct cli_options *options)
{
	if (!options)
		return;
	free(options->cpu);
	free(options->sort);
	free(options->further_dbs);
	globs_clear(&options->hosts);
	globs_clear(&options->ignored_hosts);
	json_object_put(options->filters);
	json_object_put(options->by);
	free(options);
}
