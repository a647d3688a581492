// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/rule.h"

#include <ctype.h>
#include <strings.h>
#include <syslog.h>

#include "common/base/text.h"
#include "common/model/priority.h"

int cpu_choice_parse(const char *text, unsigned int n_cpus, struct cpu_choice *ret, struct error *error)
{
	AUTO(string) copy = xstrdup(text);
	const char *word = text_trim(copy);
	struct cpu_choice choice = { .mode = CPUS_LISTED };

	if (strcasecmp(word, "isolated") == 0) {
		choice.mode = CPUS_ISOLATED;
	} else if (strcasecmp(word, "all") == 0) {
		choice.mode = CPUS_ALL;
	} else if (cpuset_parse(word, n_cpus, &choice.list, error) < 0) {
		struct suggestion nearest = { .word = word };

		suggest(&nearest, "isolated");
		suggestion_explain(&nearest, "", error);
		return -EINVAL;
	} else if (cpuset_is_empty(&choice.list)) {
		return fail(error, -EINVAL, "no CPU is named; write isolated, all or a list such as 2-3");
	}
	*ret = choice;
	return 0;
}

static int set_enabled(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return parse_bool(value, &rule->enabled, error);
}

static int set_cpus(struct rule *rule, const char *value, unsigned int n_cpus, struct error *error)
{
	return cpu_choice_parse(value, n_cpus, &rule->cpus, error);
}

static int set_hits(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	if (*value)
		return parse_count(value, 1, RULE_HITS_MAX, &rule->hits, error);
	rule->hits = 0;
	return 0;
}

static int parse_period(const char *text, uint64_t min_ns, uint64_t *ret_ns, struct error *error)
{
	uint64_t ns;
	int r = parse_duration(text, &ns, error);

	if (r < 0)
		return r;
	if (ns < min_ns || ns > RULE_PERIOD_MAX_NS)
		return fail(error, -EINVAL, "'%.100s' is not from %s to %s", text,
			    format_duration(min_ns).text, format_duration(RULE_PERIOD_MAX_NS).text);
	*ret_ns = ns;
	return 0;
}

static int set_threshold(const char *value, uint64_t *ns, struct error *error)
{
	if (*value)
		return parse_period(value, 1, ns, error);
	*ns = 0;
	return 0;
}

static int set_stolen(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return set_threshold(value, &rule->stolen_ns, error);
}

static int set_single(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return set_threshold(value, &rule->single_ns, error);
}

static int set_osnoise(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return set_threshold(value, &rule->osnoise_ns, error);
}

static int set_new(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return parse_bool(*value ? value : "no", &rule->new_senders, error);
}

static int set_all(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return parse_bool(*value ? value : "no", &rule->all, error);
}

static int set_window(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return parse_period(value, NSEC_PER_MSEC, &rule->window_ns, error);
}

static int set_cooldown(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return parse_period(value, 0, &rule->cooldown_ns, error);
}

static int set_grace(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return parse_period(*value ? value : "0", 0, &rule->grace_ns, error);
}

static int set_active(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return schedule_add(&rule->active, value, error);
}

static int set_routine(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return parse_bool(value, &rule->routine, error);
}

static int set_priority(struct rule *rule, const char *value, UNUSED unsigned int n_cpus, struct error *error)
{
	return priority_parse(value, &rule->priority, error);
}

/* Every key but those that the field table gives. */
static const struct {
	const char *name;
	int (*set)(struct rule *rule, const char *value, unsigned int n_cpus, struct error *error);
} keys[] = {
	{ "Enabled", set_enabled },   { "CPUs", set_cpus },       { "Hits", set_hits },
	{ "Stolen", set_stolen },     { "Single", set_single },   { "OSNoise", set_osnoise },
	{ "New", set_new },           { "Window", set_window },   { "Cooldown", set_cooldown },
	{ "Priority", set_priority }, { "All", set_all },         { "Grace", set_grace },
	{ "Active", set_active },     { "Routine", set_routine },
};

static const char *const ignore_keys[N_FIELDS] = {
#define X(constant, key, rule_key, ...) "Ignore" rule_key,
	HIT_FIELDS(X)
#undef X
};

static int set_globs(struct globs *globs, enum field field, const char *key, const char *value,
		     struct error *error)
{
	if (!*value)
		globs_clear(globs);
	else if (globs_add(globs, field, value, error) < 0)
		return fail_within(error, -EINVAL, "%s", key);
	return 0;
}

int rule_set(struct rule *rule, const char *key, const char *value, unsigned int n_cpus, struct error *error)
{
	struct suggestion nearest = { .word = key };

	FOREACH (known, keys) {
		if (strcasecmp(key, known->name) == 0)
			return known->set(rule, value, n_cpus, error) < 0
				       ? fail_within(error, -EINVAL, "%s", known->name)
				       : 0;
		suggest(&nearest, known->name);
	}
	for (enum field field = 0; field < N_FIELDS; field++) {
		if (strcasecmp(key, fields[field].rule_key) == 0)
			return set_globs(&rule->filter.only[field], field, fields[field].rule_key, value,
					 error);
		if (strcasecmp(key, ignore_keys[field]) == 0)
			return set_globs(&rule->filter.ignore[field], field, ignore_keys[field], value,
					 error);
		suggest(&nearest, fields[field].rule_key);
		suggest(&nearest, ignore_keys[field]);
	}
	return fail(error, -EINVAL, "a rule has no key '%.100s'; the nearest is %s", key, nearest.best);
}

const char *rule_filter_key(enum field field, bool is_ignore)
{
	return is_ignore ? ignore_keys[field] : fields[field].rule_key;
}

void rule_note_place(struct rule *rule, const char *key, const char *place)
{
	for (size_t i = 0; i < 2 * (size_t)N_FIELDS; i++) {
		const char *known = rule_filter_key((enum field)(i / 2), i % 2);
		const struct globs *globs = &(i % 2 ? rule->filter.ignore : rule->filter.only)[i / 2];

		/* Backwards, as this line's globs are the last. */
		for (size_t left = strcasecmp(key, known) == 0 ? globs->count : 0; left > 0; left--) {
			AUTO(string) line = xasprintf("%s=%s", known, globs->patterns[left - 1]);

			rule->places = rule->places ?: json_new_object();
			if (json_get(rule->places, line))
				break;
			json_set_text(rule->places, line, place);
		}
	}
}

static bool is_valid_name(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
			return false;
	return *name && strlen(name) <= RULE_NAME_MAX;
}

int rule_init(struct rule *rule, const char *name, struct error *error)
{
	if (!is_valid_name(name))
		return fail(error, -EINVAL,
			    "a rule needs a name of 1 to %d letters, digits, '-', '_' and '.', not '%.100s'",
			    RULE_NAME_MAX, name);
	*rule = (struct rule){
		.name = xstrdup(name),
		.enabled = true,
		.routine = true,
		.cpus.mode = CPUS_ISOLATED,
		.window_ns = 10 * NSEC_PER_SEC,
		.cooldown_ns = 5 * USEC_PER_MINUTE * NSEC_PER_USEC,
		.priority = LOG_WARNING,
	};
	return 0;
}

void rule_clear(struct rule *rule)
{
	filter_clear(&rule->filter);
	json_object_put(TAKE(rule->places));
	schedule_clear(&rule->active);
	free(TAKE(rule->name));
}

int rule_check(const struct rule *rule, struct error *error)
{
	if (!rule->hits && !rule->stolen_ns && !rule->single_ns && !rule->osnoise_ns && !rule->new_senders &&
	    !rule->stuck_work && !rule->waiting_work)
		return fail(error, -EINVAL, "the rule %s has no condition, such as Hits=1", rule->name);
	return 0;
}

bool rule_wants_local_hits(const struct rule *rule, const struct causes *causes)
{
	for (size_t i = 0; causes && i < rule->filter.only[FIELD_CAUSE].count; i++)
		if (causes_is_local(causes, rule->filter.only[FIELD_CAUSE].patterns[i]))
			return true;
	return rule->all || filter_names_local_kind(&rule->filter);
}

static void describe_globs(json_object *lines, const char *key, const struct globs *globs)
{
	for (size_t i = 0; i < globs->count; i++)
		json_push_text(lines, "%s=%s", key, globs->patterns[i]);
}

json_object *rule_to_json(const struct rule *rule)
{
	static const char *const sources[] = { "built-in", "config", "bus" };
	AUTO(string) list = cpuset_format(&rule->cpus.list);
	const char *const cpus[] = { [CPUS_ISOLATED] = "isolated", [CPUS_ALL] = "all", [CPUS_LISTED] = list };
	json_object *row = json_new_object();
	json_object *filters = json_set(row, "filters", json_new_array());

	json_set_text(row, "rule", rule->name);
	json_set_text(row, "source", sources[rule->source]);
	json_set_text(row, "cpus", cpus[rule->cpus.mode]);
	json_set_known(row, "hits", rule->hits, rule->hits);
	json_set_known(row, "stolen_ns", rule->stolen_ns, rule->stolen_ns);
	json_set_known(row, "single_ns", rule->single_ns, rule->single_ns);
	json_set_known(row, "osnoise_ns", rule->osnoise_ns, rule->osnoise_ns);
	json_set_bool(row, "new", rule->new_senders);
	json_set_bool(row, "stuck", rule->stuck_work);
	json_set_number(row, "window_ns", rule->window_ns);
	json_set_number(row, "cooldown_ns", rule->cooldown_ns);
	json_set_text(row, "priority", priority_name(rule->priority));
	json_set_bool(row, "all", rule->all);
	json_set_bool(row, "ipis_only", rule->ipis_only);
	json_set_known(row, "grace_ns", rule->grace_ns, rule->grace_ns);
	json_set_text(row, "active", rule->active.text);
	json_set_bool(row, "routine", rule->routine);
	json_set_bool(row, "waiting", rule->waiting_work);
	for (enum field field = 0; field < N_FIELDS; field++) {
		describe_globs(filters, fields[field].rule_key, &rule->filter.only[field]);
		describe_globs(filters, ignore_keys[field], &rule->filter.ignore[field]);
	}
	return row;
}
