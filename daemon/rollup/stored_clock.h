// SPDX-License-Identifier: GPL-2.0-or-later
/* From the source's clock to the one that is stored, and the moments at which buckets start. */
#pragma once

#include "common/base/times.h"

/* Late news of a hit has to find the bucket that counted it, whatever marks and steps have come since. */
#define MARKS_KEPT 256
#define STEPS_KEPT 64

struct clock_step {
	uint64_t time_ns;
	int64_t offset_before_ns;
};

/* Times are on the source's clock. */
struct stored_clock {
	/* Added to the source's clock, since the latest step. */
	int64_t offset_ns;
	/* Rings, in time order. */
	uint64_t marks_ns[MARKS_KEPT];
	struct clock_step steps[STEPS_KEPT];
	size_t n_marks, n_steps;
};

/* On the stored clock as it is now. */
static inline uint64_t stored_usec(const struct stored_clock *clock, uint64_t time_ns)
{
	return (time_ns + (uint64_t)clock->offset_ns) / NSEC_PER_USEC;
}

/* On the stored clock as it was at that time. */
uint64_t stored_ns_then(const struct stored_clock *clock, uint64_t time_ns);
/* A bucket starts at each whole second, and at each mark. */
uint64_t stored_clock_bucket_start(const struct stored_clock *clock, uint64_t time_ns);
/* Starts a new bucket at the first whole microsecond from `now_ns` on, and returns that moment. */
uint64_t stored_clock_mark(struct stored_clock *clock, uint64_t now_ns);
void stored_clock_step(struct stored_clock *clock, uint64_t time_ns, int64_t offset_ns);
