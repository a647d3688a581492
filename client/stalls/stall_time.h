// SPDX-License-Identifier: GPL-2.0-or-later
/* The time of a stall as people and programs write it, to the nanosecond. */
#pragma once

#include "common/base/times.h"

/* Of the daemon, database or capture that is asked, which may be another machine's. */
struct source_times {
	uint64_t now_usec;
	/* 0 if unknown, as for a capture, which has only its own clock. */
	uint64_t boot_usec;
};

struct stall_clock {
	/* As Explain takes it. */
	const char *name;
	/* It counts from a boot, so its readings have no date. */
	bool since_boot;
	/* Its latest reading, by which the unit of a bare count is told. */
	uint64_t now_ns;
};

struct stall_time {
	uint64_t ns;
	/* The value of its last digit. */
	uint64_t step_ns;
};

/* A `name` of NULL is realtime. */
int stall_clock_find(const char *name, const struct source_times *source, struct stall_clock *ret,
		     struct error *error);
/* `unit_ns` is the unit of a bare count, or 0 to tell it by its size. */
int stall_time_parse(const char *text, const struct stall_clock *clock, uint64_t unit_ns,
		     struct stall_time *ret, struct error *error);
/* Refuses a time that this clock cannot have shown, which would be answered as not watched. */
int stall_time_check(const char *text, const struct stall_clock *clock, uint64_t ns, struct error *error);
/* Whether it is a reading of a clock that counts from a boot. */
bool stall_time_is_since_boot(uint64_t ns);
