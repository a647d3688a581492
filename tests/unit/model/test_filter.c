// SPDX-License-Identifier: GPL-2.0-or-later
#include <fnmatch.h>

#include "common/model/filter.h"
#include "tests/unit/support/support.h"

static bool matches(enum field field, const char *list, const char *value)
{
	struct globs globs = { 0 };
	struct error error;

	assert_int_equal(globs_add(&globs, field, list, &error), 0);

	bool result = globs_match(&globs, value);

	globs_clear(&globs);
	return result;
}

TEST(lists_split_at_commas_and_at_blanks_where_values_have_none)
{
	assert_true(matches(FIELD_FUNCTION, "flush_*, __rdmsr*", "__rdmsr_safe_on_cpu"));
	assert_true(matches(FIELD_FUNCTION, "flush_* __rdmsr*", "flush_tlb_func"));
	assert_false(matches(FIELD_FUNCTION, "flush", "flush_tlb_func"));
	assert_true(matches(FIELD_COMM, "agent, web worker-?", "web worker-1"));
	assert_false(matches(FIELD_COMM, "web worker-1", "web"));
}

TEST(odd_task_names_match_themselves)
{
	static const char *const names[] = { "web worker-1", "kworker/u8:3", "<...>",
					     "(sd-pam)",     "a[0]",         "[",
					     "a,b",          " lead",        "\"quoted\"",
					     "=1+1",         "qemu\\x2d1" };

	FOREACH (name, names) {
		assert_true(matches(FIELD_COMM, *name, *name));
		assert_false(matches(FIELD_COMM, *name, "other"));
	}
	assert_true(matches(FIELD_COMM, "a\nb", "a\\x0ab"));
}

TEST(placeholders_are_not_character_classes)
{
	static const char *const placeholders[] = { "[idle]", "[softirq]", "[hardirq]", "[nmi]", "[other]" };

	FOREACH (placeholder, placeholders) {
		char letter[] = { (*placeholder)[1], '\0' };

		assert_true(matches(FIELD_VICTIM, *placeholder, *placeholder));
		assert_false(matches(FIELD_VICTIM, *placeholder, letter));
	}
	assert_true(matches(FIELD_VICTIM, "[abc]", "b"));
}

TEST(an_unknown_value_matches_only_a_dash)
{
	assert_true(matches(FIELD_UNIT, "-", NULL));
	assert_false(matches(FIELD_UNIT, "*", NULL));
	assert_false(matches(FIELD_UNIT, "-", "a.service"));
}

TEST(empty_and_endless_lists_are_refused)
{
	struct globs globs = { 0 };
	struct error error;

	assert_int_equal(globs_add(&globs, FIELD_UNIT, " , ", &error), -EINVAL);
	assert_contains(error.text, "empty");
	for (int i = 0; i < FILTER_GLOBS_MAX; i++)
		assert_int_equal(globs_add(&globs, FIELD_UNIT, "a", &error), 0);
	assert_int_equal(globs_add(&globs, FIELD_UNIT, "a", &error), -EINVAL);
	globs_clear(&globs);
}

TEST(every_field_must_match_and_ignoring_wins)
{
	struct filter filter = { 0 };
	struct sender sender = { .field = { [FIELD_KIND] = "call", [FIELD_COMM] = "agent" } };
	struct error error;

	assert_true(filter_passes(&filter, &sender));
	assert_int_equal(globs_add(&filter.only[FIELD_KIND], FIELD_KIND, "call", &error), 0);
	assert_int_equal(globs_add(&filter.only[FIELD_COMM], FIELD_COMM, "a*", &error), 0);
	assert_int_equal(globs_add(&filter.ignore[FIELD_COMM], FIELD_COMM, "atop", &error), 0);
	assert_true(filter_passes(&filter, &sender));
	sender.field[FIELD_COMM] = "atop";
	assert_false(filter_passes(&filter, &sender));
	sender.field[FIELD_COMM] = "bash";
	assert_false(filter_passes(&filter, &sender));
	filter_clear(&filter);
}

TEST(a_glob_matches_itself_and_what_fnmatch_does)
{
	for (int i = 0; i < 50000; i++) {
		char pattern[6], value[5];
		struct globs globs = { .patterns = (char *[]){ pattern }, .count = 1 };

		random_text(pattern, sizeof(pattern), "aab*?[]!");
		random_text(value, sizeof(value), "aaab*[]");
		assert_int_equal(globs_match(&globs, value),
				 streq(pattern, value) || fnmatch(pattern, value, FNM_NOESCAPE) == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_glob_matches_itself_and_what_fnmatch_does),
		cmocka_unit_test(lists_split_at_commas_and_at_blanks_where_values_have_none),
		cmocka_unit_test(odd_task_names_match_themselves),
		cmocka_unit_test(placeholders_are_not_character_classes),
		cmocka_unit_test(an_unknown_value_matches_only_a_dash),
		cmocka_unit_test(empty_and_endless_lists_are_refused),
		cmocka_unit_test(every_field_must_match_and_ignoring_wins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
