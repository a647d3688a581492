// SPDX-License-Identifier: GPL-2.0-or-later
#include <locale.h>

#include "common/base/text.h"
#include "tests/unit/support/support.h"

TEST(task_names_are_escaped_only_where_they_must_be)
{
	static const char *const cases[][2] = {
		{ "web worker-1", NULL },
		{ "kworker/u8:3", NULL },
		{ "<...>", NULL },
		{ "(sd-pam)", NULL },
		{ "[a]:\"b\",'c'", NULL },
		{ "=1+1", NULL },
		{ "caf\u00e9", NULL },
		{ "a\nb", "a\\x0ab" },
		{ "\033[2J", "\\x1b[2J" },
		{ "caf\xc3", "caf\\xc3" },
		{ "\xc0\x80", "\\xc0\\x80" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
		{ "\xef\xbf\xbf", "\\xef\\xbf\\xbf" },
	};

	FOREACH (c, cases) {
		char out[64];

		text_escape(out, sizeof(out), (*c)[0], strlen((*c)[0]));
		assert_string_equal(out, (*c)[1] ?: (*c)[0]);
	}
}

TEST(any_bytes_escape_to_valid_text_that_fits_and_stays_the_same)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int round = 0; round < 20000; round++) {
		char raw[15], once[64], twice[64];
		size_t size = 1 + random_below(sizeof(once));

		FOREACH (byte, raw)
			*byte = (char)random_below(256);

		size_t length = text_escape(once, size, raw, sizeof(raw));

		assert_true(length < size);
		assert_int_equal(strlen(once), length);
		assert_true(mbstowcs(NULL, once, 0) <= length);
		text_escape(twice, sizeof(twice), once, length);
		assert_string_equal(twice, once);
	}
}

TEST(trimming)
{
	char padded[] = " \ta b\r\n", blank[] = "  ";

	assert_string_equal(text_trim(padded), "a b");
	assert_string_equal(text_trim(blank), "");
}

TEST(booleans)
{
	static const char *const pairs[][2] = {
		{ "no", "yes" }, { "False", "TRUE" }, { "off", "On" }, { "0", "1" }
	};
	struct error error;
	bool value;

	FOREACH (pair, pairs)
		for (int truth = 0; truth < 2; truth++) {
			assert_int_equal(parse_bool((*pair)[truth], &value, &error), 0);
			assert_int_equal(value, truth);
		}
	assert_int_equal(parse_bool("maybe", &value, &error), -EINVAL);
}

TEST(counts)
{
	static const char *const wrong[] = {
		"", "0", "11", "-1", "+1", "1.5", "1k", "99999999999999999999999"
	};
	struct error error;
	uint64_t value;

	assert_int_equal(parse_count("10", 1, 10, &value, &error), 0);
	assert_int_equal(value, 10);
	FOREACH (text, wrong) {
		assert_int_equal(parse_count(*text, 1, 10, &value, &error), -EINVAL);
		assert_contains(error.text, "from 1 to 10");
	}
}

TEST(sizes)
{
	static const char *const same[] = { "512M", "512m", "512 MB", "512MiB", "0.5G", "524288K" };
	static const char *const wrong[] = { "", "M", "-1M", "1X", "1MM", "infM", "1e30T" };
	struct error error;
	uint64_t bytes;

	FOREACH (text, same) {
		assert_int_equal(parse_bytes(*text, &bytes, &error), 0);
		assert_int_equal(bytes, 512 << 20);
	}
	FOREACH (text, wrong)
		assert_int_equal(parse_bytes(*text, &bytes, &error), -EINVAL);
	assert_int_equal(parse_bytes("512", &bytes, &error), -EINVAL);
	assert_contains(error.text, "ambiguous");
}

TEST(only_a_near_word_is_suggested)
{
	static const char *const cases[][2] = { { "FUNCTOIN", "no; did you mean --function?" },
						{ "xyzzy", "no" } };

	FOREACH (c, cases) {
		struct suggestion nearest = { .word = (*c)[0] };
		struct error error = { "no" };

		suggest(&nearest, "comm");
		suggest(&nearest, "function");
		suggest(&nearest, "unit");
		suggestion_explain(&nearest, "--", &error);
		assert_string_equal(error.text, (*c)[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(task_names_are_escaped_only_where_they_must_be),
		cmocka_unit_test(any_bytes_escape_to_valid_text_that_fits_and_stays_the_same),
		cmocka_unit_test(trimming),
		cmocka_unit_test(booleans),
		cmocka_unit_test(counts),
		cmocka_unit_test(sizes),
		cmocka_unit_test(only_a_near_word_is_suggested),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
