// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/times.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/text.h"

#define NSEC_PER_MINUTE (60 * NSEC_PER_SEC)
#define NSEC_PER_HOUR (60 * NSEC_PER_MINUTE)
#define NSEC_PER_DAY (24 * NSEC_PER_HOUR)
#define DURATION_MAX_NS (36525 * NSEC_PER_DAY)

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}

struct clock_difference clock_less_monotonic(clockid_t clock)
{
	struct clock_difference best = { .error_ns = clock == CLOCK_MONOTONIC ? 0 : UINT64_MAX };

	/* Being preempted between two readings would look like a step. */
	for (int tries = 0; tries < 8 && best.error_ns > 250; tries++) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC), other = clock_ns(clock);
		uint64_t error_ns = (clock_ns(CLOCK_MONOTONIC) - before) / 2;

		if (error_ns < best.error_ns)
			best = (struct clock_difference){ (int64_t)(other - before - error_ns), error_ns };
	}
	return best;
}

int64_t wall_clock_offset_ns(void)
{
	return clock_less_monotonic(CLOCK_REALTIME).ns;
}

uint64_t wall_clock_usec(void)
{
	return clock_ns(CLOCK_REALTIME) / NSEC_PER_USEC;
}

static uint64_t unit_ns(const char *word, size_t length)
{
	static const struct {
		const char *words;
		uint64_t ns;
	} units[] = {
		{ " ns nsec nanosecond nanoseconds ", 1 },
		{ " us usec \xc2\xb5s \xce\xbcs microsecond microseconds ", NSEC_PER_USEC },
		{ " ms msec millisecond milliseconds ", NSEC_PER_MSEC },
		{ " s sec secs second seconds ", NSEC_PER_SEC },
		{ " m min mins minute minutes ", NSEC_PER_MINUTE },
		{ " h hr hrs hour hours ", NSEC_PER_HOUR },
		{ " d day days ", NSEC_PER_DAY },
		{ " w week weeks ", 7 * NSEC_PER_DAY },
		{ " month months ", 2629800 * NSEC_PER_SEC },
		{ " y year years ", 31557600 * NSEC_PER_SEC },
	};
	AUTO(string) padded = xasprintf(" %.*s ", (int)length, word);

	/* As in systemd, M is a month and m a minute. */
	FOREACH (unit, units)
		if (strcasestr(unit->words, streq(padded, " M ") ? " month " : padded))
			return unit->ns;
	return 0;
}

/* Reads an optional ".123" as billionths. */
static uint64_t take_fraction(const char **cursor)
{
	uint64_t fraction = 0;

	if (**cursor != '.')
		return 0;
	for (uint64_t scale = NSEC_PER_SEC / 10; isdigit((unsigned char)*++*cursor); scale /= 10)
		fraction += scale * (uint64_t)(**cursor - '0');
	return fraction;
}

static uint64_t take_whole(const char **cursor)
{
	char *end;
	uint64_t value = strtoull(*cursor, &end, 10);

	*cursor = end;
	return value;
}

int parse_duration(const char *text, uint64_t *ret_ns, struct error *error)
{
	const char *cursor = text + strspn(text, " ");
	uint64_t total = 0;

	if (streq(text, "0")) {
		*ret_ns = 0;
		return 0;
	}
	do {
		if (!isdigit((unsigned char)cursor[*cursor == '.']))
			return fail(error, -EINVAL, "'%.100s' is not a duration such as 10us, 2s or 1h30m",
				    text);

		uint64_t whole = take_whole(&cursor);
		uint64_t fraction = take_fraction(&cursor);

		cursor += strspn(cursor, " ");
		if (!*cursor)
			return fail(
				error, -EINVAL,
				"'%.100s' is ambiguous without a unit; add one of ns, us, ms, s, min, h, d",
				text);

		size_t length = strcspn(cursor, "0123456789. ");
		uint64_t unit = unit_ns(cursor, length);

		if (!unit)
			return fail(error, -EINVAL, "'%.100s' is not a duration such as 10us, 2s or 1h30m",
				    text);
		if (whole > (DURATION_MAX_NS - MIN(total, DURATION_MAX_NS)) / unit)
			return fail(error, -EINVAL, "'%.100s' is longer than 100 years", text);
		total += whole * unit + (unit >= NSEC_PER_SEC ? unit / NSEC_PER_SEC * fraction
							      : unit * fraction / NSEC_PER_SEC);
		cursor += length + strspn(cursor + length, " ");
	} while (*cursor);
	*ret_ns = total;
	return 0;
}

static const char *take_format(const char *text, const char *format, struct tm *tm)
{
	struct tm parsed = *tm;
	const char *rest = strptime(text, format, &parsed);

	if (rest)
		*tm = parsed;
	return rest;
}

static const char *take_day(const char *text, struct tm *tm)
{
	static const char *const days[] = { "yesterday", "today", "tomorrow" };

	FOREACH (day, days)
		if (strncasecmp(text, *day, strlen(*day)) == 0) {
			struct tm noon = { .tm_year = tm->tm_year,
					   .tm_mon = tm->tm_mon,
					   .tm_hour = 12,
					   .tm_mday = tm->tm_mday + (int)(day - days) - 1 };

			(void)timegm(&noon);
			*tm = (struct tm){ .tm_year = noon.tm_year,
					   .tm_mon = noon.tm_mon,
					   .tm_mday = noon.tm_mday };
			return text + strlen(*day);
		}
	return take_format(text, "%a %Y-%m-%d", tm) ?: take_format(text, "%Y-%m-%d", tm) ?: text;
}

static bool parse_calendar(const char *text, uint64_t now_usec, uint64_t *ret_usec)
{
	time_t now = (time_t)(now_usec / USEC_PER_SEC);
	struct tm tm;
	struct tm zone = { 0 };

	localtime_r(&now, &tm);
	tm.tm_hour = tm.tm_min = tm.tm_sec = 0;

	const char *cursor = take_day(text, &tm);
	const char *clock = cursor + strspn(cursor, " Tt");

	cursor = take_format(clock, "%H:%M:%S", &tm) ?: take_format(clock, "%H:%M", &tm) ?: cursor;
	if (cursor == text)
		return false;

	uint64_t fraction = take_fraction(&cursor);

	cursor += strspn(cursor, " ");

	bool local = !*cursor;
	struct tm normal = tm;
	time_t seconds = timegm(&normal);

	if (!local && strcasecmp(cursor, "UTC") != 0 && !streq(take_format(cursor, "%z", &zone), ""))
		return false;
	/* timegm() turns 30 February into a day of March. */
	if (normal.tm_mday != tm.tm_mday)
		return false;
	tm.tm_isdst = -1;
	seconds = local ? mktime(&tm) : seconds - zone.tm_gmtoff;
	if (seconds < 0)
		return false;
	*ret_usec = (uint64_t)seconds * USEC_PER_SEC + fraction / NSEC_PER_USEC;
	return true;
}

static bool parse_epoch(const char *text, uint64_t *ret_usec)
{
	if (*text++ != '@' || !isdigit((unsigned char)*text))
		return false;

	uint64_t seconds = take_whole(&text);
	uint64_t fraction = take_fraction(&text);

	if (*text || seconds > UINT64_C(99999999999))
		return false;
	*ret_usec = seconds * USEC_PER_SEC + fraction / NSEC_PER_USEC;
	return true;
}

int parse_time(const char *text, uint64_t now_usec, uint64_t *ret_usec, struct error *error)
{
	AUTO(string) copy = xstrdup(text);
	char *time = text_trim(copy);
	size_t length = strlen(time);
	bool future = *time == '+';
	uint64_t ns = 0;

	if (parse_epoch(time, ret_usec) || parse_calendar(time, now_usec, ret_usec))
		return 0;
	if (isdigit((unsigned char)*time) && strchr(time, '/'))
		return fail(error, -EINVAL, "'%.100s' is ambiguous: day or month first? Write YYYY-MM-DD",
			    text);
	if (length > 0 && strspn(time, "0123456789.") == length)
		return fail(error, -EINVAL,
			    "'%.40s' is ambiguous: write %.40smin for minutes ago, or @%.40s for seconds on "
			    "the clock",
			    time, time, time);
	if (length > 3 && strcasecmp(time + length - 3, "ago") == 0)
		time[length - 3] = '\0';
	if (strcasecmp(time, "now") != 0 && parse_duration(time + (future || *time == '-'), &ns, error) < 0)
		return fail(error, -EINVAL,
			    "'%.100s' is not a time such as 5min, '2h ago', yesterday, 03:10 or '2026-12-25 "
			    "03:10'",
			    text);

	uint64_t usec = ns / NSEC_PER_USEC;

	*ret_usec = future ? now_usec + usec : now_usec - MIN(usec, now_usec);
	return 0;
}

struct label format_duration(uint64_t ns)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "ns", 1 },           { "us", NSEC_PER_USEC },    { "ms", NSEC_PER_MSEC },
		{ "s", NSEC_PER_SEC }, { "min", NSEC_PER_MINUTE }, { "h", NSEC_PER_HOUR },
		{ "d", NSEC_PER_DAY },
	};
	struct label label;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(units) && ns >= units[i + 1].ns)
		i++;
	/* Otherwise it would be rounded to 1000 us or 1000 ms. */
	if (i > 0 && units[i].ns < NSEC_PER_SEC && ns >= units[i + 1].ns - units[i].ns / 2)
		ns = units[++i].ns + 1;

	uint64_t whole = ns / units[i].ns;
	uint64_t rest = ns % units[i].ns;

	if (units[i].ns > NSEC_PER_SEC && rest >= units[i - 1].ns)
		(void)snprintf(label.text, sizeof(label.text), "%u %s %u %s", (unsigned int)whole,
			       units[i].name, (unsigned int)(rest / units[i - 1].ns), units[i - 1].name);
	else
		(void)snprintf(label.text, sizeof(label.text), "%.*f %s",
			       whole < 10 && rest && units[i].ns <= NSEC_PER_SEC,
			       (double)ns / (double)units[i].ns, units[i].name);
	return label;
}

struct label format_time(uint64_t usec, bool with_fraction)
{
	time_t seconds = (time_t)(usec / USEC_PER_SEC);
	bool since_boot = usec < WALL_CLOCK_MIN_USEC;
	struct label label;
	struct tm tm;
	size_t length;

	if (since_boot)
		length = (size_t)snprintf(label.text, sizeof(label.text), "@%u", (unsigned int)seconds);
	else
		length = strftime(label.text, sizeof(label.text), "%Y-%m-%d %H:%M:%S",
				  localtime_r(&seconds, &tm));
	if (since_boot || with_fraction)
		(void)snprintf(label.text + length, sizeof(label.text) - length, ".%06u",
			       (unsigned int)(usec % USEC_PER_SEC));
	return label;
}
