// SPDX-License-Identifier: GPL-2.0-or-later
/* Clocks, and times and durations as people write and read them. */
#pragma once

#include <time.h>

#include "common/base/util.h"

#define NSEC_PER_USEC UINT64_C(1000)
#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC UINT64_C(1000000000)
#define USEC_PER_SEC UINT64_C(1000000)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)
/* No machine has been up since 2001, and no wall clock of interest is before it. */
#define WALL_CLOCK_MIN_USEC (1000000000 * USEC_PER_SEC)

/* No machine has been up since 2001, and no wall clock of interest is before it. */
#define WALL_CLOCK_MIN_USEC (1000000000 * USEC_PER_SEC)

struct period {
	uint64_t from_usec, to_usec;
};

uint64_t clock_ns(clockid_t clock);
uint64_t wall_clock_usec(void);
/* It is wrong by `error_ns` at most. */
struct clock_difference {
	int64_t ns;
	uint64_t error_ns;
};
struct clock_difference clock_less_monotonic(clockid_t clock);
/* The wall clock less the monotonic one, which events are stamped with. */
int64_t wall_clock_offset_ns(void);
/* Slewing moves both clocks alike, so a change beyond the noise of reading them is a step. */
#define CLOCK_STEP_NS (20 * (int64_t)NSEC_PER_MSEC)

int parse_duration(const char *text, uint64_t *ret_ns, struct error *error);
/* The forms of journalctl --since. Relative times count from `now_usec`. */
int parse_time(const char *text, uint64_t now_usec, uint64_t *ret_usec, struct error *error);

/* Returned by value, so that format_duration(x).text can be an argument of printf(). */
struct label {
	char text[40];
};

/* Rounded for reading: "7.9 us", "1 h 30 min". */
struct label format_duration(uint64_t ns);
/* Local time; or seconds, for the clock of a capture, which starts at boot. */
struct label format_time(uint64_t usec, bool with_fraction);
