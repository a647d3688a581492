// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/config.h"

#include <strings.h>

#include "common/base/ini.h"
#include "common/base/text.h"
#include "common/base/times.h"

#define GIB (1024 * MIB)
#define USER_STACK_RATE_MAX 1000

struct loader {
	struct config *config;
	unsigned int n_cpus;
	/* Takes the keys of the current section. */
	int (*set)(struct loader *loader, const char *key, const char *value, struct error *error);
	struct rule *rule;
	/* "FILE:LINE" of each rule's latest heading. A rule can be judged only after the last file. */
	char *places[RULES_MAX];
};

static void loader_free(struct loader *loader)
{
	FOREACH (place, loader->places)
		free(*place);
	config_free(loader->config);
	free(loader);
}
DEFINE_AUTO(loader, loader_free);

static int parse_size(const char *text, uint64_t min, uint64_t max, const char *range, uint64_t *ret,
		      struct error *error)
{
	uint64_t bytes;
	int r = parse_bytes(text, &bytes, error);

	if (r < 0)
		return r;
	if (bytes < min || bytes > max)
		return fail(error, -EINVAL, "'%.100s' is not from %s", text, range);
	*ret = bytes;
	return 0;
}

static int set_cpus(struct loader *loader, const char *value, struct error *error)
{
	return cpu_choice_parse(value, loader->n_cpus, &loader->config->cpus, error);
}

static int set_isolated(struct loader *loader, const char *value, struct error *error)
{
	return cpuset_parse(value, loader->n_cpus, &loader->config->isolated, error);
}

static int set_stacks(struct loader *loader, const char *value, struct error *error)
{
	return parse_bool(value, &loader->config->stacks, error);
}

static int set_user_stacks(struct loader *loader, const char *value, struct error *error)
{
	struct globs *units = &loader->config->user_stacks;
	bool wanted = false;

	globs_clear(units);
	if (!*value || parse_bool(value, &wanted, error) == 0) {
		if (wanted)
			globs_add_one(units, "*");
		return 0;
	}

	int r = globs_add(units, FIELD_UNIT, value, error);

	/* It would be a misspelt yes or no, or a name that no unit has. */
	for (size_t i = 0; r == 0 && i < units->count; i++)
		if (!strpbrk(units->patterns[i], ".*"))
			r = fail(error, -EINVAL,
				 "'%.100s' is not yes, no or a unit's whole name, such as gateway.service",
				 units->patterns[i]);
	return r;
}

static int set_user_stack_rate(struct loader *loader, const char *value, struct error *error)
{
	return parse_count(value, 1, USER_STACK_RATE_MAX, &loader->config->user_stack_rate, error);
}

static int set_cost(struct loader *loader, const char *value, struct error *error)
{
	return parse_bool(value, &loader->config->cost, error);
}

int noise_choice_parse(const char *text, enum noise_choice *ret, struct error *error)
{
	bool wanted;

	if (strcasecmp(text, "all") == 0)
		*ret = NOISE_ALL;
	else if (strcasecmp(text, "isolated") == 0)
		*ret = NOISE_ISOLATED;
	else if (parse_bool(text, &wanted, error) == 0)
		*ret = wanted ? NOISE_ISOLATED : NOISE_NO;
	else
		return fail(error, -EINVAL, "'%.100s' is not isolated, all or no", text);
	return 0;
}

static int set_noise(struct loader *loader, const char *value, struct error *error)
{
	return noise_choice_parse(value, &loader->config->noise, error);
}

static int set_source(struct loader *loader, const char *value, struct error *error)
{
	static const char *const names[] = {
		[SOURCE_AUTO] = "auto", [SOURCE_BPF] = "bpf", [SOURCE_TRACEFS] = "tracefs"
	};

	FOREACH (name, names)
		if (strcasecmp(value, *name) == 0) {
			loader->config->source = (enum source_choice)(name - names);
			return 0;
		}
	return fail(error, -EINVAL, "'%.100s' is not auto, bpf or tracefs", value);
}

static int set_buffer_size(struct loader *loader, const char *value, struct error *error)
{
	if (strcasecmp(value, "auto") != 0)
		return parse_size(value, 4 * KIB, GIB, "4K to 1G", &loader->config->buffer_bytes, error);
	loader->config->buffer_bytes = 0;
	return 0;
}

static int set_flight_recorder_size(struct loader *loader, const char *value, struct error *error)
{
	return parse_size(value, MIB, GIB, "1M to 1G", &loader->config->flight_recorder_bytes, error);
}

static int set_max_database_size(struct loader *loader, const char *value, struct error *error)
{
	return parse_size(value, MIB, 1024 * GIB, "1M to 1T", &loader->config->max_database_bytes, error);
}

static int set_retention(struct loader *loader, const char *value, struct error *error)
{
	int r = parse_duration(value, &loader->config->retention_ns, error);

	if (r >= 0 && loader->config->retention_ns < NSEC_PER_SEC)
		return fail(error, -EINVAL, "'%.100s' is shorter than 1 s", value);
	return r;
}

static int set_daemon_key(struct loader *loader, const char *key, const char *value, struct error *error)
{
	static const struct {
		const char *name;
		int (*set)(struct loader *loader, const char *value, struct error *error);
	} keys[] = {
		{ "Source", set_source },
		{ "CPUs", set_cpus },
		{ "Isolated", set_isolated },
		{ "Stacks", set_stacks },
		{ "UserStacks", set_user_stacks },
		{ "UserStackRate", set_user_stack_rate },
		{ "Cost", set_cost },
		{ "Noise", set_noise },
		{ "BufferSize", set_buffer_size },
		{ "FlightRecorderSize", set_flight_recorder_size },
		{ "MaxDatabaseSize", set_max_database_size },
		{ "Retention", set_retention },
	};
	struct suggestion nearest = { .word = key };

	FOREACH (known, keys) {
		if (strcasecmp(key, known->name) == 0)
			return known->set(loader, value, error) < 0
				       ? fail_within(error, -EINVAL, "%s", known->name)
				       : 0;
		suggest(&nearest, known->name);
	}
	return fail(error, -EINVAL, "[Daemon] has no key '%.100s'; the nearest is %s", key, nearest.best);
}

static int set_rule_key(struct loader *loader, const char *key, const char *value, struct error *error)
{
	return rule_set(loader->rule, key, value, loader->n_cpus, error);
}

/* Makes the rule of that name the current one, adding it if it is new. */
static int open_rule(struct loader *loader, const char *name, struct error *error)
{
	struct config *config = loader->config;
	size_t i = 0;

	while (i < config->n_rules && strcasecmp(config->rules[i].name, name) != 0)
		i++;
	if (i == RULES_MAX)
		return fail(error, -EINVAL, "more than %d rules, with the built-in ones", RULES_MAX);
	if (i == config->n_rules) {
		config->rules = grow(config->rules, i, sizeof(*config->rules));

		int r = rule_init(&config->rules[i], name, error);

		if (r < 0)
			return r;
		config->n_rules++;
	}
	loader->rule = &config->rules[i];
	return 0;
}

static int on_rule_section(struct loader *loader, const struct ini_line *line, struct error *error)
{
	int r = open_rule(loader, line->name, error);

	if (r < 0)
		return r;

	char **place = &loader->places[loader->rule - loader->config->rules];

	free(*place);
	*place = xasprintf("%s:%u", line->file, line->number);
	loader->rule->source = RULE_FROM_CONFIG;
	loader->set = set_rule_key;
	return 0;
}

static int on_section(void *context, const struct ini_line *line, struct error *error)
{
	struct loader *loader = context;
	struct suggestion nearest = { .word = line->type };

	if (strcasecmp(line->type, "Rule") == 0)
		return on_rule_section(loader, line, error);
	if (strcasecmp(line->type, "Daemon") == 0) {
		loader->set = set_daemon_key;
		return *line->name ? fail(error, -EINVAL, "[Daemon] takes no name") : 0;
	}
	suggest(&nearest, "Daemon");
	suggest(&nearest, "Rule");
	return fail(error, -EINVAL, "there is no section [%.100s]; the nearest is [%s%s]", line->type,
		    nearest.best, streq(nearest.best, "Rule") ? " NAME" : "");
}

static int on_key(void *context, const struct ini_line *line, struct error *error)
{
	struct loader *loader = context;
	int r = loader->set(loader, line->key, line->value, error);

	if (r >= 0 && loader->set == set_rule_key) {
		AUTO(string) place = xasprintf("%s:%u", line->file, line->number);

		rule_note_place(loader->rule, line->key, place);
	}
	return r;
}

static int load_file(struct loader *loader, const char *path, bool must_exist, struct error *error)
{
	struct ini_callbacks callbacks = { .section = on_section, .key = on_key, .context = loader };
	int r = ini_read_file(path, &callbacks, error);

	return r == -ENOENT && !must_exist ? 0 : r;
}

static int load_drop_ins(struct loader *loader, const char *path, struct error *error)
{
	AUTO(string) folder = xasprintf("%s.d", path);
	struct ini_callbacks callbacks = { .section = on_section, .key = on_key, .context = loader };

	return ini_read_folder(folder, &callbacks, error);
}

static int add_built_in_rules(struct loader *loader, struct error *error)
{
	static const struct {
		const char *name;
		const char *keys[4][2];
		bool ipis_only, stuck_work, waiting_work;
	} built_in[] = {
		{ "isolated-ipi", { { "Hits", "1" }, { "IgnoreVictim", "[idle]" } }, .ipis_only = true },
		{ "stuck-work", .stuck_work = true },
		{ "isolated-stray-task",
		  .keys = { { "Hits", "1" }, { "All", "yes" }, { "Cause", "stray-task" } } },
		{ "isolated-device-irq", .keys = { { "Hits", "1" },
						   { "All", "yes" },
						   { "Cause", "device-irq, managed-irq" },
						   { "IgnoreVictim", "[idle]" } } },
		{ "isolated-wakeup",
		  { { "Hits", "10" }, { "Window", "1min" }, { "Victim", "[idle]" }, { "Woken", "*" } },
		  .ipis_only = true },
		{ "waiting-work", { { "Priority", "notice" } }, .waiting_work = true },
	};

	FOREACH (rule, built_in) {
		int r = open_rule(loader, rule->name, error);

		FOREACH (key, rule->keys)
			if (r == 0 && (*key)[0])
				r = set_rule_key(loader, (*key)[0], (*key)[1], error);
		if (r < 0)
			return r;
		loader->rule->built_in = true;
		loader->rule->routine = false;
		loader->rule->ipis_only = rule->ipis_only;
		loader->rule->stuck_work = rule->stuck_work;
		loader->rule->waiting_work = rule->waiting_work;
	}
	return 0;
}

static int check_rules(const struct loader *loader, struct error *error)
{
	const struct config *config = loader->config;

	for (size_t i = 0; i < config->n_rules; i++) {
		if (rule_check(&config->rules[i], error) >= 0)
			continue;

		/* A section that was meant to amend a rule, under a misspelt name, ends up here. */
		struct suggestion nearest = { .word = config->rules[i].name };

		for (size_t earlier = 0; earlier < i; earlier++)
			suggest(&nearest, config->rules[earlier].name);
		suggestion_explain(&nearest, "the rule ", error);
		return fail_within(error, -EINVAL, "%s", loader->places[i]);
	}
	return 0;
}

int config_load(const char *path, bool must_exist, unsigned int n_cpus, struct config **ret,
		struct error *error)
{
	AUTO(loader) loader = NEW(struct loader, 1);

	loader->n_cpus = n_cpus;
	loader->config = NEW(struct config, 1);
	*loader->config = (struct config){
		.cpus.mode = CPUS_ISOLATED,
		.source = SOURCE_AUTO,
		.stacks = true,
		.user_stack_rate = 100,
		.cost = true,
		.flight_recorder_bytes = 16 * MIB,
		.max_database_bytes = 512 * MIB,
	};

	int r = set_retention(loader, "1y", error);

	if (r >= 0)
		r = add_built_in_rules(loader, error);
	if (r >= 0 && path)
		r = load_file(loader, path, must_exist, error);
	if (r >= 0 && path)
		r = load_drop_ins(loader, path, error);
	if (r >= 0)
		r = check_rules(loader, error);
	if (r < 0)
		return r;
	*ret = TAKE(loader->config);
	return 0;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < config->n_rules; i++)
		rule_clear(&config->rules[i]);
	free(config->rules);
	globs_clear(&config->user_stacks);
	causes_free(config->causes);
	free(config);
}
