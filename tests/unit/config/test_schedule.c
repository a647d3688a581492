// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/times.h"
#include "daemon/config/schedule.h"
#include "tests/unit/support/support.h"

enum {
	MON,
	TUE,
	WED,
	THU,
	FRI,
	SAT,
	SUN
};

#define AT(day, hour, minute) ((day)*MINUTES_PER_DAY + (hour)*60 + (minute))

static struct error error;

static unsigned int count_minutes(const struct schedule *schedule)
{
	unsigned int count = 0;

	for (unsigned int minute = 0; minute < MINUTES_PER_WEEK; minute++)
		count += schedule_has(schedule, minute);
	return count;
}

TEST(each_form_covers_its_minutes)
{
	static const struct {
		const char *text;
		unsigned int minutes, inside, outside;
	} forms[] = {
		{ "Mon-Fri 09:00-17:30", 5 * 510, AT(MON, 9, 0), AT(FRI, 17, 30) },
		{ "mon..FRI 9:00..17:30", 5 * 510, AT(FRI, 17, 29), AT(SAT, 12, 0) },
		{ "Monday \u2013 Friday, 09:00 \u2013 17:30", 5 * 510, AT(WED, 12, 0), AT(WED, 8, 59) },
		{ "Sat,Sun", 2 * 1440, AT(SUN, 23, 59), AT(MON, 0, 0) },
		{ "Mon-Fri\u00a009:00-17:30", 5 * 510, AT(MON, 9, 0), AT(FRI, 17, 30) },
		{ "Fri-Mon", 4 * 1440, AT(MON, 23, 59), AT(TUE, 0, 0) },
		{ "08:00-24:00", 7 * 960, AT(SUN, 23, 59), AT(MON, 0, 0) },
		{ "Sun 22:00-06:00", 480, AT(MON, 5, 59), AT(SUN, 5, 59) },
		{ "Tue Thu 09:00-10:00, 13:00-14:00; Sat 10:00-10:01", 241, AT(THU, 13, 0), AT(SAT, 9, 30) },
	};

	FOREACH (form, forms) {
		struct schedule schedule = { 0 };

		assert_int_equal(schedule_add(&schedule, form->text, &error), 0);
		assert_int_equal(count_minutes(&schedule), form->minutes);
		assert_true(schedule_has(&schedule, form->inside));
		assert_false(schedule_has(&schedule, form->outside));
		schedule_clear(&schedule);
	}
}

TEST(lines_add_up_and_a_bad_one_changes_nothing)
{
	static const char *const bad[] = { "Mo-Fr",
					   "Mon-",
					   "Mon 9-17",
					   "Mon 09:00",
					   "09:00-25:00",
					   "09:60-10:00",
					   "09:00-09:00",
					   "09:00-17:30 Mon-Fri",
					   "weekdays",
					   ",",
					   "Mon 9:00-5pm",
					   "Mon 09:00-17:30 UTC",
					   "09:00:00-17:30:00" };
	struct schedule schedule = { 0 };

	assert_int_equal(schedule_add(&schedule, "Wed", &error), 0);
	assert_int_equal(schedule_add(&schedule, "Sat 10:00-11:00", &error), 0);
	FOREACH (text, bad)
		assert_int_equal(schedule_add(&schedule, *text, &error), -EINVAL);
	assert_int_equal(count_minutes(&schedule), 1500);
	assert_string_equal(schedule.text, "Wed; Sat 10:00-11:00");
	assert_int_equal(schedule_add(&schedule, "", &error), 0);
	assert_int_equal(count_minutes(&schedule), MINUTES_PER_WEEK);
}

TEST(the_week_is_in_local_time)
{
	/* Monday, 1 July 2024, 02:00 UTC. */
	uint64_t usec = 1719799200 * USEC_PER_SEC;

	assert_int_equal(setenv("TZ", "EST5EDT,M3.2.0,M11.1.0", true), 0);
	tzset();
	assert_int_equal(minute_of_week(usec), AT(SUN, 22, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_covers_its_minutes),
		cmocka_unit_test(lines_add_up_and_a_bad_one_changes_nothing),
		cmocka_unit_test(the_week_is_in_local_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
