// SPDX-License-Identifier: GPL-2.0-or-later
/* Changes to the rules at run time, as the Rules query then shows them. */
#include "tests/unit/support/rig.h"

#define T0 (20000 * USEC_PER_DAY)
#define BUILT_IN "isolated-ipi:built-in stuck-work:built-in"

static struct error error;

static int set(struct rig *rig, const char *name, const char *text)
{
	AUTO(json) keys = json_tokener_parse(text);

	assert_non_null(keys);
	return pipeline_change_rule(rig->pipeline, name, keys, &error);
}

static int drop(struct rig *rig, const char *name)
{
	return pipeline_change_rule(rig->pipeline, name, NULL, &error);
}

/* Of the built-in rules, only isolated-ipi and stuck-work. */
static void assert_in_force(struct rig *rig, const char *expected)
{
	rig_commit(rig);

	AUTO(json) answer = rig_ask(rig, "Rules", "{}");
	AUTO(string) found = NULL;

	JSON_FOREACH (row, json_get(answer, "rows"))
		if (!json_flag(row, "all") && !json_flag(row, "waiting") &&
		    !streq(json_text(row, "rule"), "isolated-wakeup"))
			append(&found, "%s%s:%s", found ? " " : "", json_text(row, "rule"),
			       json_text(row, "source"));
	assert_string_equal(found ?: "", expected);
}

static void assert_key(struct rig *rig, const char *rule, const char *key, const char *expected)
{
	rig_commit(rig);

	AUTO(json) answer = rig_ask(rig, "Rules", "{'rule': '%s'}", rule);

	assert_int_equal(json_length(json_get(answer, "rows")), 1);
	assert_string_equal(
		json_serialize(json_get(json_object_array_get_idx(json_get(answer, "rows"), 0), key)),
		expected);
}

TEST(keys_take_any_case_and_text_numbers_booleans_or_lists)
{
	AUTO(rig) rig = rig_new(T0);

	assert_int_equal(set(rig, "mine",
			     "{'hits': 20, 'STOLEN': '1.5ms', 'New': true, 'cpus': 3, 'priority': 3,"
			     " 'Comm': ['a b', 'c'], 'ignoreunit': 'x y', 'Cooldown': 0, 'Via': []}"),
			 0);
	assert_key(rig, "mine", "hits", "20");
	assert_key(rig, "mine", "stolen_ns", "1500000");
	assert_key(rig, "mine", "single_ns", "null");
	assert_key(rig, "mine", "new", "true");
	assert_key(rig, "mine", "cpus", "\"3\"");
	assert_key(rig, "mine", "priority", "\"err\"");
	assert_key(rig, "mine", "cooldown_ns", "0");
	assert_key(rig, "mine", "window_ns", "10000000000");
	assert_key(rig, "mine", "filters", "[\"Comm=a b\",\"Comm=c\",\"IgnoreUnit=x\",\"IgnoreUnit=y\"]");
}

TEST(a_bad_rule_leaves_the_old_one)
{
	static const char *const cases[][2] = {
		{ "{'Comm': 'a', 'Hist': 1}", "nearest is Hits" },
		{ "{'Hits': -1}", "Hits: '-1'" },
		{ "{'Hits': 1, 'Window': 10}", "ambiguous" },
		{ "{'Hits': 1, 'CPUs': 4}", "the last CPU is 3" },
		{ "{'Hits': {'a': 1}}", "Hits: expected text" },
		{ "{'Comm': 'a'}", "no condition" },
	};
	AUTO(rig) rig = rig_new(T0);

	assert_int_equal(set(rig, "mine", "{'Hits': 7}"), 0);
	FOREACH (c, cases) {
		assert_int_equal(set(rig, "mine", (*c)[0]), -EINVAL);
		assert_contains(error.text, (*c)[1]);
	}
	assert_int_equal(set(rig, "a b", "{'Hits': 1}"), -EINVAL);
	assert_int_equal(drop(rig, "other"), -EINVAL);
	assert_in_force(rig, "isolated-ipi:built-in mine:bus stuck-work:built-in");
	assert_key(rig, "mine", "hits", "7");
}

TEST(changes_outlast_a_reload_but_not_a_restart)
{
	static const char config[] = "[Rule a]\nHits=1\nComm=x\n[Rule b]\nHits=2\n";
	AUTO(rig) rig = rig_new(T0);

	rig_configure(rig, config);
	assert_int_equal(set(rig, "A", "{'Hits': 5}"), 0);
	assert_int_equal(set(rig, "c", "{'Hits': 6}"), 0);
	assert_int_equal(drop(rig, "b"), 0);
	rig_configure(rig, config);
	assert_in_force(rig, "a:bus c:bus " BUILT_IN);
	assert_key(rig, "a", "filters", "[]");
	rig_restart(rig, T0 + USEC_PER_SEC);
	assert_in_force(rig, "a:config b:config " BUILT_IN);
}

TEST(a_removed_rule_of_the_bus_frees_its_name_for_the_config)
{
	AUTO(rig) rig = rig_new(T0);

	assert_int_equal(set(rig, "a", "{'Hits': 5}"), 0);
	assert_int_equal(set(rig, "b", "{'Hits': 6}"), 0);
	assert_int_equal(drop(rig, "A"), 0);
	assert_in_force(rig, "b:bus " BUILT_IN);
	rig_configure(rig, "[Rule a]\nHits=1\n");
	assert_in_force(rig, "a:config b:bus " BUILT_IN);
}

TEST(a_built_in_rule_keeps_its_own_defaults)
{
	AUTO(rig) rig = rig_new(T0);

	rig_configure(rig, "[Rule isolated-ipi]\nIgnoreComm=a\n[Rule stuck-work]\nEnabled=no\n");
	assert_in_force(rig, "isolated-ipi:config");
	assert_int_equal(set(rig, "isolated-ipi", "{'Enabled': false}"), 0);
	assert_in_force(rig, "");
	assert_int_equal(set(rig, "isolated-ipi", "{'IgnoreComm': 'b'}"), 0);
	assert_int_equal(set(rig, "stuck-work", "{}"), 0);
	assert_key(rig, "isolated-ipi", "filters", "[\"IgnoreComm=b\",\"IgnoreVictim=[idle]\"]");
	assert_key(rig, "stuck-work", "stuck", "true");
}

TEST(the_last_of_the_most_rules_still_fires)
{
	AUTO(rig) rig = rig_new(T0);
	AUTO(string) config = NULL;

	for (unsigned int i = 0; i < BUS_RULES_MAX; i++) {
		AUTO(string) name = xasprintf("bus-%u", i);

		assert_int_equal(set(rig, name, "{'Hits': 1}"), 0);
	}
	assert_int_equal(set(rig, "one-more", "{'Hits': 1}"), -E2BIG);
	for (size_t i = rig->config->n_rules; i < RULES_MAX; i++)
		append(&config, "[Rule config-%zu]\nHits=2\n", i);
	rig_configure(rig, config);
	scene_on(rig->scene, 0, 100, CONTEXT_TASK);
	scene_call(rig->scene, 2, "ipi_mb", 1);
	rig_at(rig, T0 + USEC_PER_SEC);
	rig_commit(rig);
	assert_int_equal(db_query_number(rig->db, "SELECT count(*) FROM alerts WHERE rule LIKE 'bus-%'"),
			 BUS_RULES_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(keys_take_any_case_and_text_numbers_booleans_or_lists),
		scratch_test(a_bad_rule_leaves_the_old_one),
		scratch_test(changes_outlast_a_reload_but_not_a_restart),
		scratch_test(a_removed_rule_of_the_bus_frees_its_name_for_the_config),
		scratch_test(a_built_in_rule_keeps_its_own_defaults),
		scratch_test(the_last_of_the_most_rules_still_fires),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
