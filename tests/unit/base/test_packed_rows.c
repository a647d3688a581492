// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/packed_rows.h"
#include "common/base/rows.h"
#include "tests/unit/support/support.h"

static json_object *copy_cell(const void *row, const char *key)
{
	return json_object_get(json_get(row, key));
}

static void add_random_row(struct packed_rows *rows)
{
	AUTO(json) row = json_tokener_parse("{'flag': true, 'other': [-1, 0.25, 'a/b'], 'blank': 1}");
	char text[8];

	random_text(text, sizeof(text), "abcdef/\"\\\n\x01\x7f\xc3\xa9");
	json_set_text(row, "te\"xt", random_below(10) ? text : NULL);
	json_set_number(row, "number", random_below(10) ? UINT64_MAX >> random_below(64) : 0);
	packed_rows_add(rows, copy_cell, row);
}

TEST(a_row_prints_as_its_object_does)
{
	static const char *const keys[] = { "number", "te\"xt", "flag", "number", "other", "blank", "none" };
	struct packed_rows *packed = packed_rows_new();

	FOREACH (key, keys)
		packed_rows_add_column(packed, *key);
	for (int i = 0; i < 1000; i++)
		add_random_row(packed);
	packed_rows_blank(packed, "blank");

	AUTO(json) rows = packed_rows_to_list(packed);

	for (size_t i = 0; i < 1000; i++) {
		AUTO(json) row = rows_get(rows, i);
		AUTO(string) printed = NULL;
		size_t size;
		FILE *out = must(open_memstream(&printed, &size));

		rows_print(rows, i, out);
		assert_int_equal(fclose(out), 0);
		assert_string_equal(printed, json_serialize(row));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_row_prints_as_its_object_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
