// SPDX-License-Identifier: GPL-2.0-or-later
/* Which keys make a rule count local hits. */
#include "daemon/config/cause_match.h"
#include "daemon/config/rule.h"
#include "tests/unit/support/support.h"

#define SITE_CAUSE "[Cause nic]\nFunctions=eth*\nExplanation=e\nRemedy=r\n"

/* `lines` are keys and their values in turn, with NULL after the last. */
static bool wants_local(const struct causes *causes, const char *const *lines)
{
	struct rule rule;
	struct error error;

	assert_int_equal(rule_init(&rule, "test", &error), 0);
	for (; *lines; lines += 2)
		assert_int_equal(rule_set(&rule, lines[0], lines[1], 8, &error), 0);

	bool wants = rule_wants_local_hits(&rule, causes);

	rule_clear(&rule);
	return wants;
}

#define WANTS_LOCAL(causes, ...) wants_local((causes), (const char *const[]){ __VA_ARGS__, NULL })

static int load(const char *site_file, struct causes **ret, struct error *error)
{
	put_file("d/site.conf", site_file);
	return causes_load("d", ret, error);
}

TEST(all_takes_any_boolean_and_the_last_one_holds)
{
	static const char *const words[][2] = {
		{ "yes", "no" }, { "True", "false" }, { "on", "OFF" }, { "1", "0" }
	};

	assert_false(WANTS_LOCAL(NULL, "Hits", "1"));
	FOREACH (pair, words) {
		assert_true(WANTS_LOCAL(NULL, "All", (*pair)[1], "all", (*pair)[0]));
		assert_false(WANTS_LOCAL(NULL, "All", (*pair)[0], "ALL", (*pair)[1]));
	}
}

TEST(a_wrong_value_names_its_key)
{
	static const char *const cases[][3] = {
		{ "All", "sometimes", "All: 'sometimes'" },
		{ "Kind", "tik", "did you mean tick?" },
		{ "Kinds", "tick", "the nearest is Kind" },
	};
	struct rule rule;
	struct error error;

	assert_int_equal(rule_init(&rule, "test", &error), 0);
	FOREACH (c, cases) {
		assert_int_equal(rule_set(&rule, (*c)[0], (*c)[1], 8, &error), -EINVAL);
		assert_contains(error.text, (*c)[2]);
	}
	assert_false(rule_wants_local_hits(&rule, NULL));
	rule_clear(&rule);
}

TEST(only_the_exact_name_of_a_local_kind_brings_local_hits_in)
{
	static const char *const local[] = {
		"tick", "timer", "irq", "softirq", "nmi", "preempt", "call, tick"
	};
	static const char *const others[] = { "call", "resched", "irq_work", "work", "other", "*", "irq*" };

	FOREACH (kind, local) {
		assert_true(WANTS_LOCAL(NULL, "Kind", *kind));
		assert_true(WANTS_LOCAL(NULL, "Kind", *kind, "All", "no"));
		assert_false(WANTS_LOCAL(NULL, "Kind", *kind, "Kind", ""));
		assert_false(WANTS_LOCAL(NULL, "IgnoreKind", *kind));
	}
	FOREACH (kind, others)
		assert_false(WANTS_LOCAL(NULL, "Kind", *kind));
}

TEST(a_cause_with_kinds_brings_local_hits_in)
{
	AUTO(causes) causes = NULL;
	struct error error;

	assert_int_equal(load(SITE_CAUSE "Kinds=irq, softirq\nKinds=nmi\n", &causes, &error), 0);
	for (enum kind kind = 0; kind < N_KINDS; kind++) {
		const char *id = causes_match(causes, &(struct evidence){ .kind = kind, .function = "eth0" });

		assert_int_equal(streq(id, "nic"),
				 kind == KIND_IRQ || kind == KIND_SOFTIRQ || kind == KIND_NMI);
	}
	assert_true(WANTS_LOCAL(causes, "Cause", "nic"));
	assert_true(WANTS_LOCAL(causes, "Cause", "msr-read,stray-task"));
	assert_false(WANTS_LOCAL(causes, "Cause", "msr-read,ni*,unknown"));
	assert_false(WANTS_LOCAL(causes, "IgnoreCause", "nic"));
}

TEST(empty_kinds_make_a_cause_one_of_sent_hits_again)
{
	AUTO(causes) causes = NULL;
	struct error error;

	assert_int_equal(load(SITE_CAUSE "Kinds=irq\nKinds=\n", &causes, &error), 0);
	assert_false(WANTS_LOCAL(causes, "Cause", "nic"));
}

TEST(kinds_takes_only_local_ones)
{
	static const char *const files[] = { SITE_CAUSE "Kinds=call\n", SITE_CAUSE "Kinds=tick,irq*\n" };

	FOREACH (file, files) {
		AUTO(causes) causes = NULL;
		struct error error;

		assert_int_equal(load(*file, &causes, &error), -EINVAL);
		assert_contains(error.text, "site.conf:5");
		assert_contains(error.text, "is none of tick, timer,");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_takes_any_boolean_and_the_last_one_holds),
		cmocka_unit_test(a_wrong_value_names_its_key),
		cmocka_unit_test(only_the_exact_name_of_a_local_kind_brings_local_hits_in),
		scratch_test(a_cause_with_kinds_brings_local_hits_in),
		scratch_test(empty_kinds_make_a_cause_one_of_sent_hits_again),
		scratch_test(kinds_takes_only_local_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
