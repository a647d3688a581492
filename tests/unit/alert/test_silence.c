// SPDX-License-Identifier: GPL-2.0-or-later
/* Active= and mutes. */
#include "daemon/alert/mutes.h"
#include "tests/unit/support/rig.h"

/* A Monday, at midnight in UTC. */
#define T0 (20003 * USEC_PER_DAY)
#define HOUR "3600000000000"

static struct error error;

static struct rig *rig_with(uint64_t start_usec, const char *keys)
{
	struct rig *rig = rig_new(start_usec);
	AUTO(string) text =
		xasprintf("[Rule isolated-ipi]\nEnabled=no\n[Rule r]\nHits=1\nCooldown=0\n%s\n", keys);

	rig_configure(rig, text);
	return rig;
}

static bool alerts_at(struct rig *rig, uint64_t usec, unsigned int cpu)
{
	uint64_t before = db_query_number(rig->db, "SELECT count(*) FROM alerts");

	rig_at(rig, usec);
	scene_on(rig->scene, 0, 100, CONTEXT_TASK);
	scene_call(rig->scene, cpu, "ipi_mb", 1);
	rig_at(rig, usec + USEC_PER_SEC / 2);
	rig_commit(rig);
	return db_query_number(rig->db, "SELECT count(*) FROM alerts") > before;
}

static int mute(struct rig *rig, const char *text)
{
	AUTO(json) keys = json_tokener_parse(text);

	assert_non_null(keys);
	return pipeline_mute(rig->pipeline, keys, rig->scene->now_ns, &error);
}

TEST(a_rule_is_active_from_its_first_second_to_its_last)
{
	AUTO(rig) rig = rig_with(T0, "Active=Mon-Fri 09:00-17:30");
	uint64_t opens = T0 + 9 * USEC_PER_HOUR, closes = opens + 510 * USEC_PER_MINUTE;

	assert_false(alerts_at(rig, opens - USEC_PER_SEC, 2));
	assert_true(alerts_at(rig, opens, 2));
	assert_true(alerts_at(rig, closes - USEC_PER_SEC, 2));
	assert_false(alerts_at(rig, closes, 2));
	assert_false(alerts_at(rig, opens + 5 * USEC_PER_DAY, 2));
	pipeline_set_clock_offset(rig->pipeline, (int64_t)(2 * USEC_PER_DAY * NSEC_PER_USEC));
	assert_true(alerts_at(rig, opens + 5 * USEC_PER_DAY + USEC_PER_SEC, 2));
}

TEST(a_clock_that_starts_at_boot_has_no_time_of_day)
{
	AUTO(rig) rig = rig_with(USEC_PER_HOUR, "Active=Mon 09:00-09:01");

	assert_true(alerts_at(rig, 2 * USEC_PER_HOUR, 2));
}

TEST(a_mute_covers_its_rules_and_cpus_for_its_time_and_shows)
{
	AUTO(rig) rig = rig_with(T0, "");

	assert_int_equal(mute(rig, "{'duration_ns': " HOUR ", 'rule': ['r'], 'cpu': '2'}"), 0);
	assert_int_equal(mute(rig, "{'duration_ns': " HOUR ", 'rule': 'stuck-*'}"), 0);
	assert_true(alerts_at(rig, T0 + USEC_PER_SEC, 3));
	assert_false(alerts_at(rig, T0 + USEC_PER_HOUR - USEC_PER_SEC, 2));

	AUTO(json) during = rig_ask(rig, "Rules", "{}");

	assert_true(alerts_at(rig, T0 + USEC_PER_HOUR, 2));

	AUTO(json) after = rig_ask(rig, "Rules", "{}");
	AUTO(json) alerts = rig_ask(rig, "Alerts", "{}");

	assert_int_equal(json_length(json_get(during, "mutes")), 2);
	assert_int_equal(json_length(json_get(after, "mutes")), 0);
	assert_contains(json_serialize(alerts), "01:00:00: r on CPU 2.");
}

TEST(a_mute_can_be_shortened_and_ended)
{
	AUTO(rig) rig = rig_with(T0, "");

	assert_int_equal(mute(rig, "{'duration_ns': " HOUR "}"), 0);
	assert_int_equal(mute(rig, "{'duration_ns': 1000000000}"), 0);
	assert_true(alerts_at(rig, T0 + USEC_PER_SEC, 2));
	assert_int_equal(mute(rig, "{'duration_ns': " HOUR ", 'cpu': '2'}"), 0);
	assert_int_equal(mute(rig, "{'duration_ns': " HOUR ", 'cpu': '3'}"), 0);
	assert_int_equal(mute(rig, "{'duration_ns': 0, 'cpu': '2'}"), 0);
	assert_true(alerts_at(rig, T0 + 2 * USEC_PER_SEC, 2));
	assert_false(alerts_at(rig, T0 + 3 * USEC_PER_SEC, 3));
	assert_int_equal(mute(rig, "{'duration_ns': 0}"), 0);
	assert_true(alerts_at(rig, T0 + 4 * USEC_PER_SEC, 3));
}

TEST(a_bad_mute_is_refused)
{
	static const char *const bad[][2] = {
		{ "{}", "duration_ns" },
		{ "{'duration_ns': '1h'}", "duration_ns" },
		{ "{'duration_ns': -1}", "duration_ns" },
		{ "{'duration_ns': 604800000000001}", "at most 7 d" },
		{ "{'duration_ns': " HOUR ", 'rules': 'r'}", "'rules'" },
		{ "{'duration_ns': " HOUR ", 'rule': 'r,typo'}", "'typo'" },
		{ "{'duration_ns': " HOUR ", 'rule': []}", "rule: " },
		{ "{'duration_ns': " HOUR ", 'cpu': '4'}", "cpu: " },
		{ "{'duration_ns': " HOUR ", 'cpu': ''}", "cpu: " },
		{ "{'duration_ns': 0, 'cpu': '2'}", "no mute" },
	};
	AUTO(rig) rig = rig_with(T0, "");

	FOREACH (each, bad) {
		assert_int_equal(mute(rig, (*each)[0]), -EINVAL);
		assert_contains(error.text, (*each)[1]);
	}
	assert_true(alerts_at(rig, T0, 2));
}

TEST(mutes_that_are_over_make_room)
{
	AUTO(rig) rig = rig_with(T0, "");
	AUTO(string) rules = xstrdup("r");

	for (int i = 0; i <= MUTES_MAX; i++, append(&rules, ",r")) {
		AUTO(string) keys = xasprintf("{'duration_ns': " HOUR ", 'rule': '%s'}", rules);

		assert_int_equal(mute(rig, keys), i < MUTES_MAX ? 0 : -E2BIG);
	}
	rig_at(rig, T0 + USEC_PER_HOUR);
	assert_int_equal(mute(rig, "{'duration_ns': " HOUR "}"), 0);
	assert_false(alerts_at(rig, T0 + USEC_PER_HOUR, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_rule_is_active_from_its_first_second_to_its_last),
		scratch_test(a_clock_that_starts_at_boot_has_no_time_of_day),
		scratch_test(a_mute_covers_its_rules_and_cpus_for_its_time_and_shows),
		scratch_test(a_mute_can_be_shortened_and_ended),
		scratch_test(a_bad_mute_is_refused),
		scratch_test(mutes_that_are_over_make_room),
	};

	if (setenv("TZ", "UTC0", true) < 0)
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
