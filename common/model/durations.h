// SPDX-License-Identifier: GPL-2.0-or-later
/* How many hits took how long, between round edges: what a monitoring system's histogram is made of. */
#pragma once

#include "common/model/histogram.h"

/* A bucket takes the times above the edge before it, up to and including its own. */
static const uint64_t duration_edges_ns[] = { 1000,  2000,   5000,    10000,    20000,
					      50000, 100000, 1000000, 10000000, 100000000 };

#define N_DURATION_EDGES ARRAY_SIZE(duration_edges_ns)

struct durations {
	/* The last has the times past every edge. */
	uint64_t counts[N_DURATION_EDGES + 1];
};

static inline void durations_add(struct durations *durations, uint64_t ns, uint64_t count)
{
	size_t bucket = 0;

	while (bucket < N_DURATION_EDGES && ns > duration_edges_ns[bucket])
		bucket++;
	durations->counts[bucket] += count;
}

/*
 * A stored histogram has other edges, so each hit counts with the longest time that it can have had. It can
 * land one bucket too high, but never above the bucket of the histogram's longest hit.
 */
static inline void durations_add_histogram(struct durations *durations, const struct histogram *histogram)
{
	for (unsigned int bin = 0; bin < HISTOGRAM_BINS; bin++)
		if (histogram_count(histogram, bin))
			durations_add(durations, MIN(histogram_bin_to(bin) - 1, histogram->max_ns),
				      histogram_count(histogram, bin));
}
