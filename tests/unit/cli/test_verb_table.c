// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/options.h"
#include "client/verbs/verbs.h"
#include "tests/unit/support/support.h"

TEST(every_verb_has_all_its_parts)
{
	assert_non_null(verb_table[0]);
	for (const struct verb *const *row = verb_table; *row; row++) {
		const struct verb *verb = *row, *found;
		struct error error;

		assert_non_null(verb->name);
		assert_int_equal(verb_find(verb_table, verb->name, &found, &error), 0);
		assert_ptr_equal(found, verb);
		assert_non_null(verb->summary);
		assert_non_null(verb->run);
		assert_int_not_equal(verb->takes, 0);
		assert_int_equal(!verb->operands, !(verb->takes & (TAKES_COMMAND | TAKES_OPERANDS)));
		assert_non_null(verb->examples[0].arguments);
		assert_non_null(verb->examples[1].arguments);
		FOREACH (example, verb->examples)
			assert_int_equal(!example->arguments, !example->meaning);
	}
}

TEST(every_option_has_all_its_parts_and_a_verb)
{
	unsigned int taken = 0;

	for (const struct verb *const *row = verb_table; *row; row++)
		taken |= (*row)->takes;
	for (const struct option_info *option = option_table; option < option_table + n_options; option++) {
		AUTO(string) word = xasprintf("--%s", option->name);
		const struct option_info *found;
		struct error error;

		assert_int_equal(option_find(word, &found, &error), 0);
		assert_ptr_equal(found, option);
		assert_non_null(option->meaning);
		assert_true(option->parse || option->offset);
		assert_int_equal(option->group & ~taken, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_verb_has_all_its_parts),
		cmocka_unit_test(every_option_has_all_its_parts_and_a_verb),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
