// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/names.h"
#include "tests/unit/support/support.h"

TEST(equal_names_are_one_pointer)
{
	AUTO(names) names = names_new(10);
	const char *name = names_intern(names, "agent");

	assert_ptr_equal(names_intern_bytes(names, "agent-7", 5), name);
	assert_ptr_equal(names_intern_bytes(names, "agent\0stale", 11), name);
	assert_ptr_not_equal(names_intern(names, "Agent"), name);
	assert_null(names_intern(names, NULL));
}

TEST(names_are_escaped_once)
{
	AUTO(names) names = names_new(10);
	const char *name = names_intern(names, "a\n\xc3");

	assert_string_equal(name, "a\\x0a\\xc3");
	assert_ptr_equal(names_intern(names, name), name);
	assert_ptr_equal(names_intern(names, "a\n\xc3"), name);
}

TEST(a_long_name_is_cut)
{
	AUTO(names) names = names_new(10);
	AUTO(string) text = xasprintf("%*s", 2 * NAME_MAX_BYTES, "");

	assert_int_equal(strlen(names_intern(names, text)), NAME_MAX_BYTES - 1);
}

TEST(a_full_table_folds_new_names_but_takes_pinned_ones)
{
	AUTO(names) names = names_new(1);

	assert_string_equal(names_intern(names, "first"), "first");
	assert_string_equal(names_intern(names, "second"), NAME_OTHER);
	assert_string_equal(names_intern(names, "first"), "first");
	assert_string_equal(names_pin(names, "do_sync_core"), "do_sync_core");
}

TEST(a_sweep_keeps_marked_and_pinned_names_only)
{
	AUTO(names) names = names_new(2);
	const char *pinned = names_pin(names, "pinned");
	const char *marked = names_intern(names, "marked");

	names_intern(names, "dropped");
	assert_true(names_want_sweep(names));
	names_mark(marked);
	names_mark(NULL);
	names_sweep(names);
	assert_string_equal(names_intern(names, "new"), "new");
	assert_string_equal(names_intern(names, "dropped"), NAME_OTHER);
	assert_ptr_equal(names_intern(names, "marked"), marked);

	/* A mark lasts for one sweep. */
	names_sweep(names);
	assert_string_equal(names_intern(names, "one"), "one");
	assert_string_equal(names_intern(names, "two"), "two");
	assert_ptr_equal(names_intern(names, "pinned"), pinned);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_names_are_one_pointer),
		cmocka_unit_test(names_are_escaped_once),
		cmocka_unit_test(a_long_name_is_cut),
		cmocka_unit_test(a_full_table_folds_new_names_but_takes_pinned_ones),
		cmocka_unit_test(a_sweep_keeps_marked_and_pinned_names_only),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
