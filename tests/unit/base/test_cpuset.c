// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/support.h"

TEST(every_form_of_a_list)
{
	static const char *const cases[][2] = {
		{ "2-3", "2-3" },    { "2,3", "2-3" },
		{ "3,2", "2-3" },    { "2 3", "2-3" },
		{ "2, 3", "2-3" },   { "2-3\n", "2-3" },
		{ "2 - 3", "2-3" },  { "2\u20133", "2-3" },
		{ "2,2-3,", "2-3" }, { "0-23:2/8", "0-1,8-9,16-17" },
		{ "4-N", "4-255" },  { "N", "255" },
		{ "all", "0-255" },  { "all:1/128", "0,128" },
		{ "", "" },          { "\n", "" },
		{ "(null)\n", "" },  { "nohz,domain,managed_irq,2-3", "2-3" },
	};

	FOREACH (c, cases) {
		struct cpuset set;
		struct error error;

		assert_int_equal(cpuset_parse((*c)[0], 256, &set, &error), 0);
		assert_cpus(&set, (*c)[1]);
	}
}

TEST(a_wrong_list_names_the_cause_and_changes_nothing)
{
	static const char *const cases[][2] = {
		{ "4", "the last CPU is 3" },
		{ "2-4", "no CPU 4" },
		{ "99999999999999999999999", "no CPU" },
		{ "3-2", "write 2-3" },
		{ "2-", "not a CPU list" },
		{ "-1", "not a CPU list" },
		{ "0x3", "not a CPU list" },
		{ "0-3:1/0", "not a CPU list" },
		{ "0-3:3/2", "not a CPU list" },
		{ "two", "not a CPU list" },
	};

	FOREACH (c, cases) {
		struct cpuset set = cpus_of("1");
		struct error error;

		assert_int_equal(cpuset_parse((*c)[0], 4, &set, &error), -EINVAL);
		assert_contains(error.text, (*c)[1]);
		assert_cpus(&set, "1");
	}
}

TEST(the_largest_machine)
{
	struct cpuset set = cpus_of("all");
	struct error error;

	assert_int_equal(cpuset_count(&set), 8192);
	assert_int_equal(cpuset_end(&set), 8192);
	assert_cpus(&set, "0-8191");
	assert_int_equal(cpuset_parse("8192", 10000, &set, &error), -EINVAL);
}

TEST(sets_in_a_sentence)
{
	static const char *const cases[][2] = { { "", "no CPU" }, { "2", "CPU 2" }, { "2,3", "CPUs 2-3" } };

	FOREACH (c, cases) {
		struct cpuset set = cpus_of((*c)[0]);
		AUTO(string) text = cpuset_describe(&set);

		assert_string_equal(text, (*c)[1]);
	}
}

static struct cpuset random_set(void)
{
	struct cpuset set = { 0 };

	for (unsigned int runs = random_below(20); runs > 0; runs--)
		for (unsigned int cpu = random_below(CPUS_MAX), left = random_below(200); left > 0; left--)
			cpuset_add(&set, cpu++);
	return set;
}

TEST(random_sets_survive_formatting_and_obey_set_algebra)
{
	for (int round = 0; round < 200; round++) {
		struct cpuset a = random_set(), b = random_set(), either = a, both = a, only = a;
		AUTO(string) text = cpuset_format(&a);
		struct cpuset parsed = cpus_of(text);
		unsigned int count = 0, end = 0;

		assert_true(cpuset_equal(&a, &parsed));
		cpuset_join(&either, &b);
		cpuset_intersect(&both, &b);
		cpuset_subtract(&only, &b);
		assert_int_equal(cpuset_count(&either), cpuset_count(&only) + cpuset_count(&b));
		CPUSET_FOREACH (cpu, &a) {
			assert_int_equal(cpuset_has(&both, cpu), cpuset_has(&b, cpu));
			assert_int_equal(cpuset_has(&only, cpu), !cpuset_has(&b, cpu));
			count++;
			end = cpu + 1;
		}
		assert_int_equal(cpuset_count(&a), count);
		assert_int_equal(cpuset_end(&a), end);
	}
}

TEST(random_text_never_names_a_cpu_past_the_last)
{
	for (int round = 0; round < 20000; round++) {
		char text[12];
		struct cpuset set = { 0 };
		struct error error;

		random_text(text, sizeof(text), "01239N-,:/ ");
		if (cpuset_parse(text, 16, &set, &error) == 0)
			assert_int_in_range(cpuset_end(&set), 0, 16);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_a_list),
		cmocka_unit_test(a_wrong_list_names_the_cause_and_changes_nothing),
		cmocka_unit_test(the_largest_machine),
		cmocka_unit_test(sets_in_a_sentence),
		cmocka_unit_test(random_sets_survive_formatting_and_obey_set_algebra),
		cmocka_unit_test(random_text_never_names_a_cpu_past_the_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
