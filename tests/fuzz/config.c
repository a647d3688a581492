// SPDX-License-Identifier: GPL-2.0-or-later
/* What an administrator writes: INI text, ipid.conf, a site's causes, and rules sent over the bus. */
#include "common/base/ini.h"
#include "daemon/alert/rulebook.h"
#include "daemon/config/cause_match.h"
#include "daemon/config/rule_doubts.h"
#include "tests/fuzz/harness.h"

#define N_CPUS 66

static struct error error;

static int check_line(void *context, const struct ini_line *line, UNUSED struct error *unused)
{
	unsigned int *previous = context;

	require(line->number > *previous);
	*previous = line->number;
	require(line->type && line->name && !line->key == !line->value);
	require(!line->key || (!strchr(line->key, '\n') && !strchr(line->value, '\n')));
	return 0;
}

static void ini(char *text, size_t size)
{
	unsigned int number = 0;
	struct ini_callbacks callbacks = { check_line, check_line, &number };

	if (ini_read_text("input", text, size, &callbacks, &error) < 0)
		require(after_prefix(error.text, "input"));
}

static void config_file(char *text, size_t size)
{
	AUTO(string) path = scratch_path("ipid.conf");
	AUTO(config) config = NULL;

	scratch_write("ipid.conf", text, size);
	if (config_load(path, true, N_CPUS, &config, &error) < 0) {
		require(strstr(error.text, path));
		return;
	}
	require(cpuset_end(&config->isolated) <= N_CPUS && cpuset_end(&config->cpus.list) <= N_CPUS);
	for (const struct rule *rule = config->rules; rule < config->rules + config->n_rules; rule++) {
		AUTO(json) row = rule_to_json(rule);

		require(strlen(rule->name) <= RULE_NAME_MAX && rule->hits <= RULE_HITS_MAX);
		require_printable_json(row);
		json_object_put(rule_find_doubts(rule, NULL));
	}
}

static void site_causes(char *text, size_t size)
{
	static const struct evidence hits[] = {
		{ 0 },
		{ .function = "do_sync_core",
		  .callsite = "on_each_cpu",
		  .stack = "text_poke_bp;site_function" },
		{ .function = "site_function", .via = "site_work", .own = true },
	};
	AUTO(string) folder = scratch_path("causes.d");
	AUTO(causes) causes = NULL;

	scratch_write("causes.d/site.conf", text, size);
	if (causes_load(folder, &causes, &error) < 0) {
		require(strstr(error.text, "site.conf"));
		return;
	}

	AUTO(json) described = causes_describe(causes);

	require_printable_json(described);
	FOREACH (hit, hits) {
		const char *id = causes_match(causes, hit);

		require(streq(id, CAUSE_UNKNOWN) || json_get(described, id));
	}
}

/* On each line a rule's name and its keys as JSON; or a name alone, to remove it. */
static void bus_rules(char *text, UNUSED size_t size)
{
	AUTO(config) config = NULL;
	struct rules *rules = rules_new(N_CPUS, (struct fates){ 0 }, (struct alert_sink){ 0 });
	struct rulebook *book = rulebook_new(rules, N_CPUS);

	require(config_load(NULL, false, N_CPUS, &config, &error) == 0);
	rulebook_set_config(book, config);
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *name = strsep(&line, " ");
		AUTO(json) keys = line ? json_tokener_parse(line) : NULL;
		AUTO(json) before = rulebook_describe(book);
		int r = json_object_is_type(keys, json_type_object) ? rulebook_set(book, name, keys, &error)
								    : rulebook_remove(book, name, &error);
		AUTO(json) after = rulebook_describe(book);

		require(accepted(r, &error) || json_object_equal(before, after));
		require_printable_json(after);
	}
	rules_free(rules);
	rulebook_free(book);
}

const struct parser parsers[] = {
	{ "ini", ini }, { "config", config_file }, { "causes", site_causes }, { "rules", bus_rules }, { 0 },
};
