// SPDX-License-Identifier: GPL-2.0-or-later
/* Log2 histograms of a bucket's hits, and the blob that stores them. docs/database.md has its layout. */
#pragma once

#include "common/model/measure.h"

/* Bin 0 holds 0 ns, and bin b the times in [2^(b-1), 2^b). */
#define HISTOGRAM_BINS 64U
#define HISTOGRAM_VARINT_MAX 9
#define HISTOGRAMS_BLOB_MAX (1 + N_MEASURES * (1 + HISTOGRAM_BINS) * (1 + HISTOGRAM_VARINT_MAX))

/* All zeroes is an empty one. Most hold a single hit, so only the bins around those in use take room. */
struct histogram {
	uint64_t total, max_ns;
	/* A bit for each bin that has a count. */
	uint64_t used;
	/* For `n_bins` from `first_bin` on, and valid for those in use. NULL while one bin has the total. */
	uint64_t *counts;
	unsigned int first_bin, n_bins;
};

struct histograms {
	struct histogram of[N_MEASURES];
};

static inline uint64_t histogram_bin_from(unsigned int bin)
{
	return (UINT64_C(1) << bin) / 2;
}

static inline uint64_t histogram_bin_to(unsigned int bin)
{
	return UINT64_C(1) << bin;
}

/* Allocates only for a time that is far from all before it. */
void histogram_add(struct histogram *histogram, uint64_t ns);
uint64_t histogram_count(const struct histogram *histogram, unsigned int bin);
/* The upper bound of the first bin that reaches this share of the total. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned int per_mille);

void histograms_clear(struct histograms *histograms);
/* Returns the size, which is 0 if nothing was measured. */
size_t histograms_encode(const struct histograms *histograms, uint8_t blob[HISTOGRAMS_BLOB_MAX]);
/* Adds a blob. After -EBADMSG, `sum` has some of it, and is only fit to be cleared. */
int histograms_merge(struct histograms *sum, const uint8_t *blob, size_t size);

struct blob {
	const uint8_t *data;
	size_t size;
};

/* Returns their sum, which is in `room`; or one of the two, if that is damaged. */
struct blob histograms_add_blobs(struct blob first, struct blob second, uint8_t room[HISTOGRAMS_BLOB_MAX]);
