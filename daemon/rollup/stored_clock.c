// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/stored_clock.h"

uint64_t stored_ns_then(const struct stored_clock *clock, uint64_t time_ns)
{
	int64_t offset_ns = clock->offset_ns;

	for (size_t back = 1; back <= MIN(clock->n_steps, STEPS_KEPT); back++) {
		const struct clock_step *step = &clock->steps[(clock->n_steps - back) % STEPS_KEPT];

		if (step->time_ns <= time_ns)
			break;
		offset_ns = step->offset_before_ns;
	}
	return time_ns + (uint64_t)offset_ns;
}

uint64_t stored_clock_bucket_start(const struct stored_clock *clock, uint64_t time_ns)
{
	uint64_t then_ns = stored_ns_then(clock, time_ns);
	uint64_t age_ns = then_ns % NSEC_PER_SEC;

	for (size_t back = 1; back <= MIN(clock->n_marks, MARKS_KEPT); back++) {
		uint64_t mark_ns = clock->marks_ns[(clock->n_marks - back) % MARKS_KEPT];

		if (mark_ns <= time_ns) {
			age_ns = MIN(age_ns, time_ns - mark_ns);
			break;
		}
	}
	return (then_ns - age_ns) / NSEC_PER_USEC;
}

uint64_t stored_clock_mark(struct stored_clock *clock, uint64_t now_ns)
{
	uint64_t mark_ns =
		stored_usec(clock, now_ns + NSEC_PER_USEC - 1) * NSEC_PER_USEC - (uint64_t)clock->offset_ns;

	return clock->marks_ns[clock->n_marks++ % MARKS_KEPT] = mark_ns;
}

void stored_clock_step(struct stored_clock *clock, uint64_t time_ns, int64_t offset_ns)
{
	clock->steps[clock->n_steps++ % STEPS_KEPT] = (struct clock_step){ time_ns, clock->offset_ns };
	clock->offset_ns = offset_ns;
}
