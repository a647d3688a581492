// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/stalls/stall_time.h"

#include <ctype.h>

#include "client/stalls/spike_words.h"
#include "common/base/text.h"
#include "common/model/stall_clock.h"

bool stall_time_is_since_boot(uint64_t ns)
{
	return ns / NSEC_PER_USEC < WALL_CLOCK_MIN_USEC;
}

int stall_clock_find(const char *name, const struct source_times *source, struct stall_clock *ret,
		     struct error *error)
{
	struct suggestion nearest = { .word = name };

	FOREACH (each, stall_clocks) {
		uint64_t now_usec = source->now_usec;

		if (name && strcasecmp(name, each->name) != 0) {
			suggest(&nearest, each->name);
			continue;
		}
		if (each->starts_at_boot)
			now_usec -= MIN(now_usec, source->boot_usec);
		*ret = (struct stall_clock){ each->name, stall_time_is_since_boot(now_usec * NSEC_PER_USEC),
					     now_usec * NSEC_PER_USEC };
		return 0;
	}
	error_format(error, "--clock: '%.60s' is not a clock (realtime, monotonic, boottime or tai)", name);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

/* The coarsest unit that does not put the count far into the future. The next one is 1,000 times off. */
static uint64_t unit_by_size(uint64_t count, uint64_t now_ns)
{
	uint64_t unit_ns = NSEC_PER_SEC;

	while (unit_ns > 1 && count > 2 * (now_ns / unit_ns + 1))
		unit_ns /= 1000;
	return unit_ns;
}

/* `digits` follow the point. Each is worth a tenth of the one before. */
static void add_fraction(struct stall_time *time, const char *digits)
{
	for (; isdigit((unsigned char)*digits) && time->step_ns >= 10; digits++) {
		time->step_ns /= 10;
		time->ns += time->step_ns * (uint64_t)(*digits - '0');
	}
}

/* A count, with an optional @ before it, or a unit after it. */
static bool parse_reading(const char *text, uint64_t now_ns, uint64_t unit_ns, struct stall_time *ret)
{
	const char *digits = text + (*text == '@');
	const char *point = digits + strspn(digits, DIGITS);
	const char *fraction = point + (*point == '.');
	const char *unit = fraction + strspn(fraction, DIGITS);
	AUTO(string) one = xasprintf("1%s", unit);
	struct error ignored;

	if (point == digits || strpbrk(unit, DIGITS " "))
		return false;
	if (*unit && (parse_duration(one, &unit_ns, &ignored) < 0 || unit_ns > NSEC_PER_SEC))
		return false;

	uint64_t count = strtoull(digits, NULL, 10);

	if (!unit_ns && *point == '.' && stall_time_is_since_boot(now_ns))
		unit_ns = NSEC_PER_SEC;
	if (!unit_ns)
		unit_ns = unit_by_size(count, now_ns);
	if (count >= INT64_MAX / unit_ns)
		return false;
	*ret = (struct stall_time){ count * unit_ns, unit_ns };
	add_fraction(ret, fraction);
	return true;
}

/* For Go's 2026/12/26, and for syslog's Dec 26, which is the latest such day. */
static char *with_full_date(const char *text, uint64_t now_ns)
{
	time_t now = (time_t)(now_ns / NSEC_PER_SEC);
	struct tm today, day = { 0 };
	const char *rest = strspn(text, DIGITS) == 4 ? strptime(text, "%Y/%m/%d", &day) : NULL;

	localtime_r(&now, &today);
	if (!rest && (rest = strptime(text, "%b %d", &day)))
		day.tm_year = today.tm_year - (day.tm_mon > today.tm_mon);
	if (!rest)
		return xstrdup(text);
	return xasprintf("%d-%d-%d%s", 1900 + day.tm_year, day.tm_mon + 1, day.tm_mday, rest);
}

static int parse_wall_time(const char *text, uint64_t now_ns, struct stall_time *ret, struct error *error)
{
	AUTO(string) dated = with_full_date(text, now_ns);
	const char *point = strchr(dated, ':') ? strchr(dated, '.') : NULL;
	uint64_t usec;

	if (parse_time(dated, now_ns / NSEC_PER_USEC, &usec, error) < 0)
		return -EINVAL;
	/* A stall has been, so just after midnight 23:59:58 is yesterday's. */
	if (memchr(dated, ':', strnlen(dated, 3)) && usec > now_ns / NSEC_PER_USEC + USEC_PER_HOUR) {
		AUTO(string) earlier = xasprintf("yesterday %s", dated);

		(void)parse_time(earlier, now_ns / NSEC_PER_USEC, &usec, error);
	}
	if (usec >= INT64_MAX / NSEC_PER_USEC)
		return fail(error, -EINVAL, "'%.100s' is too far in the future", text);
	*ret = (struct stall_time){ usec * NSEC_PER_USEC, NSEC_PER_SEC };
	if (point) {
		ret->ns -= ret->ns % NSEC_PER_SEC;
		add_fraction(ret, point + 1);
	}
	return 0;
}

int stall_time_parse(const char *text, const struct stall_clock *clock, uint64_t unit_ns,
		     struct stall_time *ret, struct error *error)
{
	AUTO(string) copy = xstrdup(text);
	char *time = text_trim(copy);
	char *comma = strchr(time, ',');

	if (comma && isdigit((unsigned char)comma[1]) && !strchr(time, '.'))
		*comma = '.';
	/* On the wall clock, 5s is five seconds ago. */
	if (parse_reading(time, clock->now_ns, unit_ns, ret) &&
	    (clock->since_boot || !stall_time_is_since_boot(ret->ns) ||
	     !isalpha((unsigned char)time[strlen(time) - 1])))
		return 0;
	return parse_wall_time(time, clock->now_ns, ret, error);
}

int stall_time_check(const char *text, const struct stall_clock *clock, uint64_t ns, struct error *error)
{
	if (clock->since_boot && (strchr(text, ':') || !stall_time_is_since_boot(ns)))
		return fail(error, -EINVAL,
			    "'%.100s' is a time of day, but this clock counts from the boot; write seconds, "
			    "such as 1234.567890",
			    text);
	if (!clock->since_boot && stall_time_is_since_boot(ns))
		return fail(error, -EINVAL,
			    "'%.100s' is before 2001; if it counts from the boot, add --clock monotonic or "
			    "--clock boottime",
			    text);
	return 0;
}
