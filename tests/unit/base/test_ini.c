// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/ini.h"
#include "tests/unit/support/support.h"

static int record(void *context, const struct ini_line *line, struct error *error)
{
	if (streq(line->key, "refuse"))
		return fail(error, -EINVAL, "refused");
	if (line->key)
		append(context, "%s=<%s>", line->key, line->value);
	else
		append(context, "[%s|%s]", line->type, line->name);
	return 0;
}

/* What the callbacks saw, or the error. */
static char *transcript(const char *text, size_t length)
{
	AUTO(string) seen = xstrdup("");
	struct ini_callbacks callbacks = { record, record, &seen };
	struct error error;

	return ini_read_text("f", text, length, &callbacks, &error) < 0 ? xstrdup(error.text) : TAKE(seen);
}

static void assert_reads_as(const char *text, const char *expected)
{
	AUTO(string) seen = transcript(text, strlen(text));

	assert_string_equal(seen, expected);
}

TEST(every_form_reads_like_the_clean_one)
{
	static const char *const forms[] = {
		"[S n]\na=1\nb=x y\n",
		"[S n]\r\na=1\r\nb=x y\r\n",
		"\xef\xbb\xbf[S n]\na=1\nb=x y\n",
		"[S n]\na=1\nb=x y",
		"[ S  n ]\na = 1 \nb\t=\tx y\n",
		"  [S n]\n  a=1\n\t\tb=x y\n",
		"[S \"n\"]\na=\"1\"\nb='x y'\n",
		"# one\n; two\n\n[S n] # three\na=1 ; four\n  # five\nb=\"x y\" # six\n",
		"\xef\xbb\xbf[S n]\n\xef\xbb\xbf a=1\nb=x y\n",
		"[S n]\na: 1\nb: x y\n",
	};

	FOREACH (form, forms)
		assert_reads_as(*form, "[S|n]a=<1>b=<x y>");
}

TEST(values_keep_what_is_not_syntax)
{
	assert_reads_as("[S]\na=\" x ; y # z\"\nb=c#d;e\nc=k=v:w\nd=it's\n",
			"[S|]a=< x ; y # z>b=<c#d;e>c=<k=v:w>d=<it's>");
	assert_reads_as("[S]\na=\nb= # none\nc=[idle]\n", "[S|]a=<>b=<>c=<[idle]>");
}

TEST(empty_files_and_sections)
{
	assert_reads_as("", "");
	assert_reads_as("[A]\n[B]\n[B]", "[A|][B|][B|]");
}

TEST(long_lines_are_whole_up_to_the_limit)
{
	static const int lengths[] = { 200, 5000, INI_LINE_MAX - 2 };

	FOREACH (length, lengths) {
		AUTO(string) text = xasprintf("[S %0100d]\na=%0*d\nb=2", 1, *length, 1);
		AUTO(string) expected = xasprintf("[S|%0100d]a=<%0*d>b=<2>", 1, *length, 1);

		assert_reads_as(text, expected);
	}

	AUTO(string) too_long = xasprintf("[S]\na=%0*d\n", INI_LINE_MAX - 1, 1);

	assert_reads_as(too_long, "f:2: the line is longer than 65536 bytes");
}

TEST(the_first_error_names_its_line_and_cause)
{
	static const char *const cases[][2] = {
		{ "a=1\n", "f:1: a= needs a [Section]" },
		{ "[S]\n\n# c\nword\nrefuse=1\n", "f:4: 'word' is not Key=value" },
		{ "[S]\nword", "f:2: 'word' is not" },
		{ "[S]\nword ; a=1", "f:2: 'word ; a=1' is not" },
		{ "[S]\n=1\n", "f:2: '=1' is not" },
		{ "[S]\n\033[2J\n", "f:2: '\\x1b[2J' is not" },
		{ "[S\n", "f:1: a heading" },
		{ "[S] a=1\n", "f:1: a heading" },
		{ "[S]\na=\"1\n", "f:2: the closing \" is missing" },
		{ "[S]\na=\"1\" \"2\"\n", "f:2: text follows" },
		{ "# c\r[S]\ra=1\r", "f:1: a carriage return" },
		{ "[S]\nrefuse=1\nword\n", "f:2: refused" },
	};

	FOREACH (c, cases) {
		AUTO(string) seen = transcript((*c)[0], strlen((*c)[0]));

		assert_contains(seen, (*c)[1]);
	}
}

TEST(other_encodings_are_named)
{
	static const char utf16[][7] = { "\xff\xfe[\0S\0", "\xfe\xff\0[\0S", "[\0S\0]\0", "\0[\0S\0]" };
	AUTO(string) binary = transcript("[S]\na\0", 6);

	FOREACH (text, utf16) {
		AUTO(string) seen = transcript(*text, 6);

		assert_contains(seen, "f:1: the file is UTF-16");
	}
	assert_contains(binary, "f:2: the line holds a NUL");
}

TEST(random_text_is_read_or_refused_in_one_line)
{
	for (int round = 0; round < 20000; round++) {
		char text[24] = "[S]\n";

		random_text(text + 4, sizeof(text) - 4, "ab==[]\"' #;:\n\n\r\xff");

		AUTO(string) seen = transcript(text, strlen(text));

		assert_true(after_prefix(seen, "[S|]") || after_prefix(seen, "f:"));
		assert_null(strpbrk(seen, "\r\n"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_reads_like_the_clean_one),
		cmocka_unit_test(values_keep_what_is_not_syntax),
		cmocka_unit_test(empty_files_and_sections),
		cmocka_unit_test(long_lines_are_whole_up_to_the_limit),
		cmocka_unit_test(the_first_error_names_its_line_and_cause),
		cmocka_unit_test(other_encodings_are_named),
		cmocka_unit_test(random_text_is_read_or_refused_in_one_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
