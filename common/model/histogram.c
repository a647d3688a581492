// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/histogram.h"

/* Times and totals stay within SQLite's integers: 63 bits, which is nine bytes of seven. */
#define NUMBER_MAX ((uint64_t)INT64_MAX)
/*
 * A blob that holds more than these first measures starts with HISTOGRAM_BINS plus their number, which no
 * count of bins can be. So a new measure leaves the stored blobs valid, and a cut one still shows.
 */
#define MEASURES_IN_EVERY_BLOB 3
#define BINS_AT_ONCE 4U

static unsigned int bin_of(uint64_t ns)
{
	return ns ? 64 - (unsigned int)__builtin_clzll(ns) : 0;
}

static size_t count_bits(uint64_t bits)
{
	size_t count = 0;

	for (; bits; bits &= bits - 1)
		count++;
	return count;
}

static bool has_bin(const struct histogram *histogram, unsigned int bin)
{
	return histogram->used >> bin & 1;
}

/* Makes room for the bin beside those in use. */
static void widen(struct histogram *histogram, unsigned int bin)
{
	uint64_t used = histogram->used | UINT64_C(1) << bin;
	unsigned int first = (unsigned int)__builtin_ctzll(used) / BINS_AT_ONCE * BINS_AT_ONCE;
	unsigned int n_bins = roundup(bin_of(used), BINS_AT_ONCE) - first;
	uint64_t *counts = NEW(uint64_t, n_bins);

	for (unsigned int i = 0; i < n_bins; i++)
		counts[i] = histogram_count(histogram, first + i);
	free(histogram->counts);
	histogram->counts = counts;
	histogram->first_bin = first;
	histogram->n_bins = n_bins;
}

__attribute__((noinline)) static void add_to_bin(struct histogram *histogram, unsigned int bin,
						 uint64_t count)
{
	uint64_t bit = UINT64_C(1) << bin;

	if (bin - histogram->first_bin >= histogram->n_bins && (histogram->counts || histogram->used & ~bit))
		widen(histogram, bin);
	if (histogram->counts) {
		uint64_t *of_bin = &histogram->counts[bin - histogram->first_bin];

		*of_bin = (histogram->used & bit ? *of_bin : 0) + count;
	}
	histogram->used |= bit;
	histogram->total += count;
}

void histogram_add(struct histogram *histogram, uint64_t ns)
{
	ns = MIN(ns, NUMBER_MAX);

	unsigned int bin = bin_of(ns);

	histogram->max_ns = MAX(histogram->max_ns, ns);
	if (histogram->counts && has_bin(histogram, bin)) {
		histogram->counts[bin - histogram->first_bin]++;
		histogram->total++;
	} else {
		add_to_bin(histogram, bin, 1);
	}
}

uint64_t histogram_count(const struct histogram *histogram, unsigned int bin)
{
	if (!has_bin(histogram, bin))
		return 0;
	return histogram->counts ? histogram->counts[bin - histogram->first_bin] : histogram->total;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned int per_mille)
{
	/* Rounded up, and in two parts so that no product overflows. */
	uint64_t rank =
		histogram->total / 1000 * per_mille + howmany(histogram->total % 1000 * per_mille, 1000);
	unsigned int bin = 0;

	for (uint64_t reached = 0; bin + 1 < HISTOGRAM_BINS; bin++) {
		reached += histogram_count(histogram, bin);
		if (reached >= rank)
			break;
	}
	return histogram_bin_to(bin);
}

void histograms_clear(struct histograms *histograms)
{
	FOREACH (histogram, histograms->of)
		free(histogram->counts);
	*histograms = (struct histograms){ 0 };
}

static uint8_t *put_number(uint8_t *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*out++ = (uint8_t)(number | 0x80);
	*out++ = (uint8_t)number;
	return out;
}

size_t histograms_encode(const struct histograms *histograms, uint8_t blob[HISTOGRAMS_BLOB_MAX])
{
	uint8_t *out = blob;
	size_t n_used = N_MEASURES;

	while (n_used > 0 && !histograms->of[n_used - 1].used)
		n_used--;
	if (n_used == 0)
		return 0;
	if (n_used > MEASURES_IN_EVERY_BLOB)
		out = put_number(out, HISTOGRAM_BINS + n_used);
	for (size_t i = 0; i < MAX(n_used, MEASURES_IN_EVERY_BLOB); i++) {
		const struct histogram *histogram = &histograms->of[i];

		out = put_number(out, count_bits(histogram->used));
		if (!histogram->used)
			continue;
		out = put_number(out, histogram->max_ns);
		for (uint64_t left = histogram->used; left; left &= left - 1) {
			unsigned int bin = (unsigned int)__builtin_ctzll(left);

			out = put_number(put_number(out, bin), histogram_count(histogram, bin));
		}
	}
	return (size_t)(out - blob);
}

struct reader {
	const uint8_t *next, *end;
};

static bool take_number(struct reader *reader, uint64_t *ret)
{
	*ret = 0;
	for (unsigned int i = 0; i < HISTOGRAM_VARINT_MAX && reader->next < reader->end; i++) {
		uint8_t byte = *reader->next++;

		*ret |= (uint64_t)(byte & 0x7f) << 7 * i;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static bool merge_one(struct histogram *sum, struct reader *reader)
{
	uint64_t n_bins, max_ns, lowest = 0;

	if (!take_number(reader, &n_bins))
		return false;
	if (n_bins == 0)
		return true;
	if (!take_number(reader, &max_ns))
		return false;
	for (; n_bins > 0; n_bins--) {
		uint64_t bin, count;

		if (!take_number(reader, &bin) || !take_number(reader, &count) || bin < lowest ||
		    bin >= HISTOGRAM_BINS || count == 0 || count > NUMBER_MAX - sum->total)
			return false;
		add_to_bin(sum, (unsigned int)bin, count);
		lowest = bin + 1;
	}
	sum->max_ns = MAX(sum->max_ns, max_ns);
	return bin_of(max_ns) == lowest - 1;
}

int histograms_merge(struct histograms *sum, const uint8_t *blob, size_t size)
{
	if (size == 0)
		return 0;

	struct reader reader = { blob, blob + size };
	size_t n_measures = MEASURES_IN_EVERY_BLOB;

	if (*blob > HISTOGRAM_BINS)
		n_measures = *reader.next++ - HISTOGRAM_BINS;
	if (n_measures < MEASURES_IN_EVERY_BLOB || n_measures > N_MEASURES)
		return -EBADMSG;
	for (size_t i = 0; i < n_measures; i++)
		if (!merge_one(&sum->of[i], &reader))
			return -EBADMSG;
	return reader.next == reader.end ? 0 : -EBADMSG;
}

struct blob histograms_add_blobs(struct blob first, struct blob second, uint8_t room[HISTOGRAMS_BLOB_MAX])
{
	uint64_t counts[N_MEASURES][HISTOGRAM_BINS];
	struct histograms sum;

	/* With room for every bin, nothing is allocated. */
	for (size_t i = 0; i < N_MEASURES; i++)
		sum.of[i] = (struct histogram){ .counts = counts[i], .n_bins = HISTOGRAM_BINS };
	if (histograms_merge(&sum, first.data, first.size) < 0)
		return first;
	if (histograms_merge(&sum, second.data, second.size) < 0)
		return second;
	return (struct blob){ room, histograms_encode(&sum, room) };
}
