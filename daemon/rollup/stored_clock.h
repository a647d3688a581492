// SPDX-License-Identifier: GPL-2.0-or-later
/* From the source's clock to the one that is stored, and the moments at which buckets start. */
#pragma once

#include "common/base/times.h"

/* Late news of a hit has to find the bucket that counted it. */
#define MARKS_KEPT 256

struct stored_clock {
	/* Added to the source's clock. */
	int64_t offset_ns;
	/* A ring, in time order. */
	uint64_t marks_usec[MARKS_KEPT];
	size_t n_marks;
};

static inline uint64_t stored_ns(const struct stored_clock *clock, uint64_t time_ns)
{
	return time_ns + (uint64_t)clock->offset_ns;
}

static inline uint64_t stored_usec(const struct stored_clock *clock, uint64_t time_ns)
{
	return stored_ns(clock, time_ns) / NSEC_PER_USEC;
}

/* A bucket starts at each whole second, and at each mark. */
uint64_t stored_clock_bucket_start(const struct stored_clock *clock, uint64_t time_ns);
/* Starts a new bucket at the first whole microsecond from `now_ns` on, and returns that moment. */
uint64_t stored_clock_mark(struct stored_clock *clock, uint64_t now_ns);
void stored_clock_step(struct stored_clock *clock, int64_t offset_ns);
