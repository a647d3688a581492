// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The times that are measured of a hit. This table drives the histogram blob, `hist --of`, the columns of
 * single hits and their headings. A new measure is one row here and the code that fills it.
 */
#pragma once

#include "common/base/util.h"

/* Where a measure is stored. */
enum {
	IN_HISTOGRAMS = 1,
	IN_SINGLE_HITS = 2,
};

/*
 * X(constant, name, heading, where it is stored). Its column is NAME_ns.
 * The histogram blob is in this order, so a new row goes last.
 */
#define HIT_MEASURES(X)                                                                                      \
	X(STOLEN, "stolen", "STOLEN", IN_HISTOGRAMS | IN_SINGLE_HITS)                                        \
	X(DELAY, "delay", "DELAY", IN_HISTOGRAMS | IN_SINGLE_HITS)                                           \
	X(GAP, "gap", "GAP", IN_HISTOGRAMS)                                                                  \
	X(OSNOISE, "osnoise", "OSNOISE", IN_SINGLE_HITS)                                                     \
	X(ELAPSED, "elapsed", "ELAPSED", IN_SINGLE_HITS)                                                     \
	X(EXIT, "exit", "EXIT", IN_SINGLE_HITS)

enum measure {
#define X(constant, ...) MEASURE_##constant,
	HIT_MEASURES(X)
#undef X
	N_MEASURES,
};

/* Those of the first release, whose CSV columns keep their places. */
#define N_FIRST_MEASURES 4

/* For sets of measures. */
#define MEASURE_BIT(measure) (1U << (measure))

struct measure_info {
	const char *name;
	const char *column;
	unsigned int stored;
};

/* In the header, so that a loop over it on the hot path is resolved by the compiler. */
static const struct measure_info measure_info[N_MEASURES] = {
#define X(constant, name, heading, stored) { name, name "_ns", stored },
	HIT_MEASURES(X)
#undef X
};

/* What a histogram can be of, beside the measures. */
#define HISTOGRAM_OF_TIME "time"

/* The measure with a histogram that has this name, or N_MEASURES. */
enum measure measure_find_histogram(const char *name);
/* For help and errors: "stolen, delay, gap or time". To be freed. */
char *histogram_choices(void);
