// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/stored_clock.h"

uint64_t stored_clock_bucket_start(const struct stored_clock *clock, uint64_t time_ns)
{
	uint64_t usec = stored_usec(clock, time_ns);
	uint64_t second = usec - usec % USEC_PER_SEC;

	for (size_t back = 1; back <= MIN(clock->n_marks, MARKS_KEPT); back++) {
		uint64_t mark = clock->marks_usec[(clock->n_marks - back) % MARKS_KEPT];

		if (mark <= usec)
			return MAX(mark, second);
	}
	return second;
}

uint64_t stored_clock_mark(struct stored_clock *clock, uint64_t now_ns)
{
	uint64_t usec = stored_usec(clock, now_ns + NSEC_PER_USEC - 1);

	clock->marks_usec[clock->n_marks++ % MARKS_KEPT] = usec;
	return usec * NSEC_PER_USEC - (uint64_t)clock->offset_ns;
}

void stored_clock_step(struct stored_clock *clock, int64_t offset_ns)
{
	clock->offset_ns = offset_ns;
	clock->n_marks = 0;
}
