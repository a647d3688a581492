// SPDX-License-Identifier: GPL-2.0-or-later
#include <syslog.h>

#include "common/base/times.h"
#include "daemon/config/rule.h"
#include "tests/unit/support/support.h"

static struct rule new_rule(void)
{
	struct rule rule;
	struct error error;

	assert_int_equal(rule_init(&rule, "test", &error), 0);
	return rule;
}

static void set(struct rule *rule, const char *key, const char *value)
{
	struct error error;

	assert_int_equal(rule_set(rule, key, value, 8, &error), 0);
}

TEST(defaults_and_every_key)
{
	struct rule rule = new_rule();

	assert_true(rule.enabled && !rule.built_in && !rule.ipis_only);
	assert_int_equal(rule.cpus.mode, CPUS_ISOLATED);
	assert_int_equal(rule.window_ns, 10 * NSEC_PER_SEC);
	assert_int_equal(rule.cooldown_ns, 300 * NSEC_PER_SEC);
	assert_int_equal(rule.priority, LOG_WARNING);

	set(&rule, "enabled", "off");
	set(&rule, "CPUS", "4-N");
	set(&rule, "Hits", "100");
	set(&rule, "Window", "1.5ms");
	set(&rule, "Cooldown", "0");
	set(&rule, "Priority", "Err");
	assert_false(rule.enabled);
	assert_int_equal(rule.cpus.mode, CPUS_LISTED);
	assert_cpus(&rule.cpus.list, "4-7");
	assert_int_equal(rule.hits, 100);
	assert_int_equal(rule.window_ns, 1500000);
	assert_int_equal(rule.cooldown_ns, 0);
	assert_int_equal(rule.priority, LOG_ERR);
	set(&rule, "Priority", "6");
	assert_int_equal(rule.priority, LOG_INFO);
	rule_clear(&rule);
}

TEST(every_field_adds_up_and_clears)
{
	for (enum field field = 0; field < N_FIELDS; field++) {
		struct rule rule = new_rule();
		AUTO(string) ignore = xasprintf("ignore%s", fields[field].rule_key);

		/* Globs that a kind and a context can match too. */
		set(&rule, fields[field].rule_key, "*a*");
		set(&rule, fields[field].rule_key, "*r*");
		set(&rule, ignore, "*a*");
		assert_true(globs_match(&rule.filter.only[field], "ab") &&
			    globs_match(&rule.filter.only[field], "r"));
		set(&rule, fields[field].rule_key, "");
		assert_int_equal(rule.filter.only[field].count, 0);
		assert_true(globs_match(&rule.filter.ignore[field], "ab"));
		rule_clear(&rule);
	}
}

TEST(a_wrong_key_or_value_names_the_cause)
{
	static const char *const cases[][3] = {
		{ "Hist", "1", "nearest is Hits" },
		{ "IgnoreUnits", "a", "nearest is IgnoreUnit" },
		{ "Kind", "cal", "'cal' matches none of call," },
		{ "IgnoreContext", "irq", "matches none of task," },
		{ "Hits", "0", "Hits: '0' is not a whole number" },
		{ "Hits", "1000000001", "to 1000000000" },
		{ "Window", "50", "ambiguous" },
		{ "Window", "0", "from 1 ms to 7 d" },
		{ "Cooldown", "8d", "to 7 d" },
		{ "Priority", "8", "0 to 7" },
		{ "Priority", "", "0 to 7" },
		{ "CPUs", "8", "the last CPU is 7" },
		{ "CPUs", "", "no CPU is named" },
		{ "CPUs", "isolate", "did you mean isolated?" },
		{ "Unit", ",", "Unit: the list is empty" },
	};
	struct rule rule = new_rule();

	FOREACH (c, cases) {
		struct error error;

		assert_int_equal(rule_set(&rule, (*c)[0], (*c)[1], 8, &error), -EINVAL);
		assert_contains(error.text, (*c)[2]);
	}
	rule_clear(&rule);
}

TEST(the_limits_of_a_name)
{
	AUTO(string) too_long = xasprintf("%0*d", RULE_NAME_MAX + 1, 0);
	struct rule rule;
	struct error error;

	assert_int_equal(rule_init(&rule, "", &error), -EINVAL);
	assert_int_equal(rule_init(&rule, "two words", &error), -EINVAL);
	assert_int_equal(rule_init(&rule, too_long, &error), -EINVAL);
	assert_int_equal(rule_init(&rule, too_long + 1, &error), 0);
	rule_clear(&rule);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_and_every_key),
		cmocka_unit_test(every_field_adds_up_and_clears),
		cmocka_unit_test(a_wrong_key_or_value_names_the_cause),
		cmocka_unit_test(the_limits_of_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
