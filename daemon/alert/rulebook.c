// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/rulebook.h"

#include <strings.h>

#include "daemon/config/rule_doubts.h"

struct rulebook {
	struct rules *rules;
	unsigned int n_cpus;
	const struct config *config;
	/* Each hides the config's rule of its name. A removal is one that is not enabled. */
	struct rule changes[BUS_RULES_MAX];
	size_t n_changes;
	/* Shallow copies, side by side as the rules need them. */
	struct rule *in_force;
	size_t n_in_force;
};

struct rulebook *rulebook_new(struct rules *rules, unsigned int n_cpus)
{
	struct rulebook *book = NEW(struct rulebook, 1);

	book->rules = rules;
	book->n_cpus = n_cpus;
	return book;
}

void rulebook_free(struct rulebook *book)
{
	if (!book)
		return;
	for (size_t i = 0; i < book->n_changes; i++)
		rule_clear(&book->changes[i]);
	free(book->in_force);
	free(book);
}

static struct rule *find(struct rule *rules, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcasecmp(rules[i].name, name) == 0)
			return &rules[i];
	return NULL;
}

/* The rules still read the names of the old definitions, so those may be freed only afterwards. */
static void put_in_force(struct rulebook *book)
{
	const struct config *config = book->config;
	struct rule *rules = NEW(struct rule, config->n_rules + book->n_changes);
	size_t count = 0;

	for (const struct rule *rule = config->rules; rule < config->rules + config->n_rules; rule++)
		if (rule->enabled && !find(book->changes, book->n_changes, rule->name))
			rules[count++] = *rule;
	for (const struct rule *rule = book->changes; rule < book->changes + book->n_changes; rule++)
		if (rule->enabled)
			rules[count++] = *rule;
	for (struct rule *rule = rules; rule < rules + count; rule++)
		rule->all = rule_wants_local_hits(rule, config->causes);
	rules_configure(book->rules, rules, count);
	free(book->in_force);
	book->in_force = rules;
	book->n_in_force = count;
}

void rulebook_set_config(struct rulebook *book, const struct config *config)
{
	book->config = config;
	put_in_force(book);
}

static int start_rule(const struct rulebook *book, const char *name, struct rule *ret, struct error *error)
{
	AUTO(config) defaults = NULL;
	int r = config_load(NULL, false, book->n_cpus, &defaults, error);

	if (r < 0)
		return r;

	struct rule *built_in = find(defaults->rules, defaults->n_rules, name);
	/* Alerts and cooldowns go by the name as it was first spelt. */
	const struct rule *old = find(book->in_force, book->n_in_force, name);

	if (!built_in)
		return rule_init(ret, old ? old->name : name, error);
	*ret = *built_in;
	*built_in = (struct rule){ 0 };
	return 0;
}

static int set_key(struct rule *rule, const char *key, json_object *value, unsigned int n_cpus,
		   struct error *error)
{
	int r = 0;

	if (json_object_is_type(value, json_type_object))
		return fail(error, -EINVAL, "%.100s: expected text, a number, a boolean or a list", key);
	if (!json_length(value))
		return rule_set(rule, key,
				json_object_is_type(value, json_type_array) ? ""
									    : json_object_get_string(value),
				n_cpus, error);
	JSON_FOREACH (item, value)
		r = r ?: set_key(rule, key, item, n_cpus, error);
	return r;
}

/* Takes over `rule`, even if it fails. */
static int add_change(struct rulebook *book, struct rule *rule, struct error *error)
{
	struct rule *place = find(book->changes, book->n_changes, rule->name);

	if (!place && book->n_changes == BUS_RULES_MAX) {
		rule_clear(rule);
		return fail(error, -E2BIG, "%d rules were set over the bus already; remove one",
			    BUS_RULES_MAX);
	}
	place = place ?: &book->changes[book->n_changes++];

	struct rule old = *place;

	*place = *rule;
	place->source = RULE_FROM_BUS;
	put_in_force(book);
	rule_clear(&old);
	return 0;
}

int rulebook_set(struct rulebook *book, const char *name, json_object *keys, struct error *error)
{
	struct rule rule;
	int r = start_rule(book, name, &rule, error);

	if (r < 0)
		return r;
	json_object_object_foreach (keys, key, value)
		r = r ?: set_key(&rule, key, value, book->n_cpus, error);
	if (r == 0 && rule.enabled)
		r = rule_check(&rule, error);
	if (r == 0)
		return add_change(book, &rule, error);
	rule_clear(&rule);
	return r;
}

int rulebook_remove(struct rulebook *book, const char *name, struct error *error)
{
	struct rule *change = find(book->changes, book->n_changes, name);
	struct rule rule;

	if (find(book->config->rules, book->config->n_rules, name)) {
		int r = rule_init(&rule, name, error);

		rule.enabled = false;
		return r ?: add_change(book, &rule, error);
	}
	if (!change)
		return fail(error, -EINVAL, "there is no rule '%.100s'; see: ipictl rules", name);
	rule = *change;
	*change = book->changes[--book->n_changes];
	book->changes[book->n_changes] = (struct rule){ 0 };
	put_in_force(book);
	rule_clear(&rule);
	return 0;
}

int rulebook_mute(struct rulebook *book, json_object *keys, uint64_t now_usec, struct error *error)
{
	return mutes_change(rules_mutes(book->rules), keys, book->in_force, book->n_in_force, now_usec,
			    error);
}

json_object *rulebook_describe(const struct rulebook *book)
{
	json_object *rows = json_new_array();

	for (size_t i = 0; i < book->n_in_force; i++) {
		AUTO(json) doubts = rule_find_doubts(&book->in_force[i], book->config->causes);
		json_object *row = json_push(rows, rule_to_json(&book->in_force[i]));

		if (json_length(doubts))
			json_set(row, "unmatchable", json_object_get(json_object_array_get_idx(doubts, 0)));
	}
	return rows;
}
