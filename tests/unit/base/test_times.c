// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/times.h"
#include "tests/unit/support/support.h"

/* 2026-12-25 03:10:00 UTC, and the midnight before it in a zone one hour ahead. */
#define CHRISTMAS UINT64_C(1798168200)
#define MIDNIGHT (CHRISTMAS - 15000)
#define NOW (CHRISTMAS + 36000)

static void enter_zone(void)
{
	assert_int_equal(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1), 0);
	tzset();
}

TEST(every_form_of_a_time)
{
	static const struct {
		const char *text;
		uint64_t seconds;
	} cases[] = {
		{ "5m", NOW - 300 },
		{ "5min", NOW - 300 },
		{ "1h30m", NOW - 5400 },
		{ "-2h", NOW - 7200 },
		{ "2h ago", NOW - 7200 },
		{ "+1h", NOW + 3600 },
		{ " now ", NOW },
		{ "today", MIDNIGHT },
		{ "yesterday", MIDNIGHT - 86400 },
		{ "yesterday 04:10", CHRISTMAS - 86400 },
		{ "03:10", CHRISTMAS - 3600 },
		{ "2026-12-25", MIDNIGHT },
		{ "2026-12-25 03:10:00", CHRISTMAS - 3600 },
		{ "2026-12-25T03:10:00Z", CHRISTMAS },
		{ "2026-12-25T05:10:00+02:00", CHRISTMAS },
		{ "2026-12-24T22:10:00-0500", CHRISTMAS },
		{ "Fri 2026-12-25 03:10:00 UTC", CHRISTMAS },
		{ "2026-07-01 02:00", 1782864000 },
		{ "@1798168200", CHRISTMAS },
		{ "99y", 0 },
	};

	enter_zone();
	FOREACH (c, cases) {
		uint64_t usec;
		struct error error;

		assert_int_equal(parse_time(c->text, NOW * USEC_PER_SEC, &usec, &error), 0);
		assert_int_equal(usec, c->seconds * USEC_PER_SEC);
	}
}

TEST(a_wrong_time_names_the_cause)
{
	static const char *const cases[][2] = {
		{ "01/02/2026", "ambiguous" }, { "50", "ambiguous" }, { "2026-02-30", "not a time" },
		{ "25:00", "not a time" },     { "", "not a time" },  { "@", "not a time" },
		{ "soon", "not a time" },
	};

	FOREACH (c, cases) {
		uint64_t usec;
		struct error error;

		assert_int_equal(parse_time((*c)[0], NOW * USEC_PER_SEC, &usec, &error), -EINVAL);
		assert_contains(error.text, (*c)[1]);
	}
}

TEST(every_form_of_a_duration)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "500ns", 500 },
		{ "10us", 10000 },
		{ "10\u00b5s", 10000 },
		{ "10\u03bcs", 10000 },
		{ "1.5ms", 1500000 },
		{ "2 s", 2 * NSEC_PER_SEC },
		{ ".5s", NSEC_PER_SEC / 2 },
		{ "1h 30min", 5400 * NSEC_PER_SEC },
		{ "1m", 60 * NSEC_PER_SEC },
		{ "1M", 2629800 * NSEC_PER_SEC },
		{ "1y", 31557600 * NSEC_PER_SEC },
		{ "0", 0 },
	};

	FOREACH (c, cases) {
		uint64_t ns;
		struct error error;

		assert_int_equal(parse_duration(c->text, &ns, &error), 0);
		assert_int_equal(ns, c->ns);
	}
}

TEST(a_wrong_duration_names_the_cause)
{
	static const char *const cases[][2] = {
		{ "50", "ambiguous" },
		{ "1h30", "ambiguous" },
		{ "", "not a duration" },
		{ "-1s", "not a duration" },
		{ "5 parsecs", "not a duration" },
		{ "101y", "100 years" },
		{ "99999999999999999999999ns", "100 years" },
	};

	FOREACH (c, cases) {
		uint64_t ns;
		struct error error;

		assert_int_equal(parse_duration((*c)[0], &ns, &error), -EINVAL);
		assert_contains(error.text, (*c)[1]);
	}
}

TEST(durations_for_reading)
{
	assert_string_equal(format_duration(0).text, "0 ns");
	assert_string_equal(format_duration(7900).text, "7.9 us");
	assert_string_equal(format_duration(98000).text, "98 us");
	assert_string_equal(format_duration(999499).text, "999 us");
	assert_string_equal(format_duration(999600000).text, "1.0 s");
	assert_string_equal(format_duration(5400 * NSEC_PER_SEC).text, "1 h 30 min");
}

TEST(a_printed_duration_reads_back_within_its_rounding)
{
	for (int round = 0; round < 5000; round++) {
		uint64_t ns = (uint64_t)random_below(1000000) << random_below(36), parsed;
		struct error error;

		assert_int_equal(parse_duration(format_duration(ns).text, &parsed, &error), 0);
		assert_int_in_range(parsed, ns - ns / 19, ns + ns / 19);
	}
}

TEST(a_printed_time_reads_back_exactly)
{
	enter_zone();
	for (int round = 0; round < 2000; round++) {
		uint64_t seconds = (round % 2 ? CHRISTMAS : 0) + random_below(5000000);
		uint64_t usec = seconds * USEC_PER_SEC + random_below(1000000), parsed;
		struct error error;

		assert_int_equal(
			parse_time(format_time(usec, true).text, NOW * USEC_PER_SEC, &parsed, &error), 0);
		assert_int_equal(parsed, usec);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_a_time),
		cmocka_unit_test(a_wrong_time_names_the_cause),
		cmocka_unit_test(every_form_of_a_duration),
		cmocka_unit_test(a_wrong_duration_names_the_cause),
		cmocka_unit_test(durations_for_reading),
		cmocka_unit_test(a_printed_duration_reads_back_within_its_rounding),
		cmocka_unit_test(a_printed_time_reads_back_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
