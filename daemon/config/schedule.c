// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/schedule.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/times.h"

#define EVERY_DAY 0x7fU

/* Text from a web page can have no-break spaces. */
static void skip_among(const char **at, const char *characters)
{
	const char *next = *at;

	do
		*at = next + strspn(next, characters);
	while ((next = after_prefix(*at, "\u00a0")));
}

static void skip_blanks(const char **at)
{
	skip_among(at, " \t");
}

static void skip_separators(const char **at)
{
	skip_among(at, " \t,;");
}

/* systemd writes two dots, and a word processor an en dash. */
static bool take_dash(const char **at)
{
	static const char *const dashes[] = { "-", "..", "\u2013" };

	skip_blanks(at);
	FOREACH (dash, dashes)
		if (after_prefix(*at, *dash)) {
			*at += strlen(*dash);
			skip_blanks(at);
			return true;
		}
	return false;
}

/* Three letters are enough. */
static bool take_day(const char **at, unsigned int *ret)
{
	static const char *const days[] = { "monday", "tuesday",  "wednesday", "thursday",
					    "friday", "saturday", "sunday" };
	size_t length = 0;

	while (isalpha((unsigned char)(*at)[length]))
		length++;
	FOREACH (day, days)
		if (length >= 3 && strncasecmp(*at, *day, length) == 0) {
			*at += length;
			*ret = (unsigned int)(day - days);
			return true;
		}
	return false;
}

/* Adds a day, or a range such as Sun-Thu, to a set with a bit for each day. */
static bool take_days(const char **at, unsigned int *days)
{
	unsigned int day, last;

	if (!take_day(at, &day))
		return false;
	last = day;
	if (take_dash(at) && !take_day(at, &last))
		return false;
	for (; day != last; day = (day + 1) % 7)
		*days |= 1U << day;
	*days |= 1U << last;
	return true;
}

static bool take_minute(const char **at, unsigned int *ret)
{
	static const char digits[] = "0123456789";
	size_t length = strspn(*at, digits);

	if (length < 1 || length > 2 || (*at)[length] != ':' || strspn(*at + length + 1, digits) != 2)
		return false;

	unsigned long hour = strtoul(*at, NULL, 10), minute = strtoul(*at + length + 1, NULL, 10);

	*ret = (unsigned int)(hour * 60 + minute);
	if (minute >= 60 || *ret > MINUTES_PER_DAY)
		return false;
	*at += length + strlen(":00");
	return true;
}

static void mark(struct schedule *schedule, unsigned int days, unsigned int from, unsigned int to)
{
	for (unsigned int day = 0; day < 7; day++)
		for (unsigned int minute = from; (days >> day & 1) && minute < to; minute++) {
			unsigned int place = (day * MINUTES_PER_DAY + minute) % MINUTES_PER_WEEK;

			schedule->minutes[place / 8] |= (uint8_t)(1U << place % 8);
		}
}

static int refuse(const char *at, struct error *error)
{
	AUTO(string) place = *at ? xasprintf("at '%.60s'", at) : xstrdup("at the end");

	return fail(error, -EINVAL, "expected days and local times such as Mon-Fri 09:00-17:30, %s", place);
}

/* Some days and the times that follow them. Either part can be missing. */
static int take_group(const char **at, struct schedule *schedule, struct error *error)
{
	unsigned int days = 0, from, to;

	for (; isalpha((unsigned char)**at); skip_separators(at))
		if (!take_days(at, &days))
			return refuse(*at, error);
	if (!isdigit((unsigned char)**at)) {
		mark(schedule, days, 0, MINUTES_PER_DAY);
		return **at || !days ? refuse(*at, error) : 0;
	}
	for (; isdigit((unsigned char)**at); skip_separators(at)) {
		if (!take_minute(at, &from) || !take_dash(at) || !take_minute(at, &to))
			return refuse(*at, error);
		if (from == to || from == MINUTES_PER_DAY)
			return fail(error, -EINVAL, "a range of times is empty; a whole day is 00:00-24:00");
		mark(schedule, days ?: EVERY_DAY, from, to > from ? to : to + MINUTES_PER_DAY);
	}
	/* "09:00-17:30 Mon-Fri" would otherwise mean those hours on every day, and all of five days. */
	if (!days && isalpha((unsigned char)**at))
		return refuse(*at, error);
	return 0;
}

int schedule_add(struct schedule *schedule, const char *text, struct error *error)
{
	struct schedule sum = *schedule;
	const char *at = text;

	skip_blanks(&at);
	if (!*at || strcasecmp(at, "always") == 0) {
		schedule_clear(schedule);
		return 0;
	}
	if (strlen(text) + (sum.text ? strlen(sum.text) + strlen("; ") : 0) > SCHEDULE_TEXT_MAX)
		return fail(error, -EINVAL, "the times of one rule are longer than %d bytes",
			    SCHEDULE_TEXT_MAX);
	while (*at) {
		int r = take_group(&at, &sum, error);

		if (r < 0)
			return r;
	}
	append(&sum.text, "%s%s", sum.text ? "; " : "", text);
	*schedule = sum;
	/* localtime_r() reads the time zone only once. This way a reload follows a change. */
	tzset();
	return 0;
}

void schedule_clear(struct schedule *schedule)
{
	free(schedule->text);
	*schedule = (struct schedule){ 0 };
}

unsigned int minute_of_week(uint64_t usec)
{
	time_t seconds = (time_t)(usec / USEC_PER_SEC);
	struct tm tm = { 0 };

	(void)localtime_r(&seconds, &tm);
	return (unsigned int)((tm.tm_wday + 6) % 7 * MINUTES_PER_DAY + tm.tm_hour * 60 + tm.tm_min);
}

bool schedule_has(const struct schedule *schedule, unsigned int minute)
{
	return !schedule->text || (schedule->minutes[minute / 8] >> minute % 8 & 1);
}
