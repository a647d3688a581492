// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/filters.h"
#include "tests/unit/support/support.h"

/* "-" where the form cannot express it. */
static void check(enum event_scope scope, const char *list, enum filter_form form, const char *expected)
{
	struct event_spec spec = { .scope = scope,
				   .field = { [SLOT_TARGET] = "cpu", [SLOT_MASK] = "cpumask" } };
	struct cpuset cpus = cpus_of(list);
	AUTO(string) text = filter_for(&(struct event_use){ &spec, 0 }, 1,
				       &(struct filter_cpus){ .watched = &cpus }, form);

	assert_string_equal(text ?: "-", expected);
}

TEST(a_cpu_list_tests_the_field_of_the_scope)
{
	check(SCOPE_TARGET, "2-3,7", FILTER_CPU_LIST, "cpu & CPUS{2-3,7}");
	check(SCOPE_MASK, "2-3", FILTER_CPU_LIST, "cpumask & CPUS{2-3}");
	check(SCOPE_RUNNING_CPU, "2-3", FILTER_CPU_LIST, "CPU & CPUS{2-3}");
	check(SCOPE_TARGET, "2", FILTER_CPU_LIST, "-");
}

TEST(comparisons_cover_each_range_but_no_mask)
{
	check(SCOPE_TARGET, "0,62-65", FILTER_COMPARISONS,
	      "(cpu >= 0 && cpu <= 0) || (cpu >= 62 && cpu <= 65)");
	check(SCOPE_RUNNING_CPU, "8191", FILTER_COMPARISONS, "(CPU >= 8191 && CPU <= 8191)");
	check(SCOPE_MASK, "2-3", FILTER_COMPARISONS, "-");
}

TEST(no_cpus_or_too_many_ranges_leave_the_filter_that_passes_all)
{
	AUTO(string) scattered = xstrdup("0");

	for (unsigned int cpu = 2; cpu < 4000; cpu += 2)
		append(&scattered, ",%u", cpu);
	for (enum filter_form form = 0; form < N_FILTER_FORMS; form++) {
		check(SCOPE_TARGET, scattered, form, form == FILTER_ALWAYS ? "common_pid >= 0" : "-");
		check(SCOPE_TARGET, "", form, form == FILTER_ALWAYS ? "common_pid >= 0" : "-");
	}
}

TEST(a_filter_gives_back_its_cpus)
{
	static const enum filter_form forms[] = { FILTER_CPU_LIST, FILTER_COMPARISONS };
	struct event_spec spec = { .scope = SCOPE_TARGET, .field = { [SLOT_TARGET] = "cpu" } };
	struct cpuset cpus = cpus_of("0,2-5,70");

	FOREACH (form, forms) {
		AUTO(string) text = filter_for(&(struct event_use){ &spec, 0 }, 1,
					       &(struct filter_cpus){ .watched = &cpus }, *form);
		struct cpuset named = filter_named_cpus(text);

		assert_true(cpuset_equal(&named, &cpus));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cpu_list_tests_the_field_of_the_scope),
		cmocka_unit_test(comparisons_cover_each_range_but_no_mask),
		cmocka_unit_test(no_cpus_or_too_many_ranges_leave_the_filter_that_passes_all),
		cmocka_unit_test(a_filter_gives_back_its_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
