// SPDX-License-Identifier: GPL-2.0-or-later
/* The bins and their blob. test_histogram_query.c has what is stored and asked. */
#include "common/model/histogram.h"
#include "tests/unit/support/support.h"

static int merge_exactly(const uint8_t *blob, size_t size)
{
	/* With no room behind it, so that ASan sees a read past the end. */
	AUTO(memory) copy = memcpy(NEW(uint8_t, size), blob, size);
	struct histograms sum = { 0 };
	int r = histograms_merge(&sum, copy, size);

	histograms_clear(&sum);
	return r;
}

TEST(a_power_of_two_starts_its_bin)
{
	struct histograms all = { 0 };
	struct histogram *histogram = all.of;

	histogram_add(histogram, 0);
	for (unsigned int shift = 63; shift-- > 0;) {
		histogram_add(histogram, UINT64_C(1) << shift);
		histogram_add(histogram, (UINT64_C(2) << shift) - 1);
	}
	assert_int_equal(histogram_count(histogram, 0), 1);
	for (unsigned int bin = 1; bin < HISTOGRAM_BINS; bin++)
		assert_int_equal(histogram_count(histogram, bin), 2);
	histogram_add(histogram, UINT64_MAX);
	assert_int_equal(histogram_count(histogram, HISTOGRAM_BINS - 1), 3);
	assert_int_equal(histogram->max_ns, INT64_MAX);
	histograms_clear(&all);
}

TEST(a_percentile_moves_with_the_hit_that_tips_it)
{
	struct histograms all = { 0 };

	for (int i = 0; i < 999; i++)
		histogram_add(all.of, 100);
	histogram_add(all.of, 5000);
	assert_int_equal(histogram_percentile(all.of, 999), 128);
	histogram_add(all.of, 5000);
	assert_int_equal(histogram_percentile(all.of, 999), 8192);
	assert_int_equal(histogram_percentile(all.of, 990), 128);
	histograms_clear(&all);
}

TEST(the_blob_has_the_documented_layout)
{
	static const uint8_t expected[] = { 2, 0xac, 0x02, 3, 2, 9, 1, 0, 1, 0, 0, 1 };
	struct histograms all = { 0 };
	uint8_t blob[HISTOGRAMS_BLOB_MAX];

	assert_int_equal(histograms_encode(&all, blob), 0);
	histogram_add(&all.of[MEASURE_STOLEN], 300);
	histogram_add(&all.of[MEASURE_STOLEN], 4);
	histogram_add(&all.of[MEASURE_STOLEN], 7);
	histogram_add(&all.of[MEASURE_GAP], 0);
	assert_int_equal(histograms_encode(&all, blob), sizeof(expected));
	assert_memory_equal(blob, expected, sizeof(expected));
	histograms_clear(&all);
}

#define BLOB(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define NUMBER_MAX 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f

TEST(a_blob_with_a_later_measure_says_how_many_it_holds)
{
	static const uint8_t expected[] = { 64 + 4, 0, 0, 0, 1, 5, 3, 1 };
	struct histograms all = { 0 };
	uint8_t blob[HISTOGRAMS_BLOB_MAX];

	histogram_add(&all.of[3], 5);
	assert_int_equal(histograms_encode(&all, blob), sizeof(expected));
	assert_memory_equal(blob, expected, sizeof(expected));
	assert_int_equal(histograms_merge(&all, BLOB(1, 5, 3, 1, 0, 0)), 0);
	assert_int_equal(histograms_merge(&all, expected, sizeof(expected)), 0);
	assert_true(all.of[0].total == 1 && all.of[3].total == 2);
	assert_int_equal(merge_exactly(BLOB(64 + 2, 0, 0)), -EBADMSG);
	assert_int_equal(merge_exactly(BLOB(64 + N_MEASURES + 1, 0, 0, 0, 0, 0)), -EBADMSG);
	histograms_clear(&all);
}

TEST(a_blob_that_contradicts_itself_is_refused)
{
	assert_int_equal(merge_exactly(BLOB(1, 5, 3, 1, 0, 0)), 0);
	assert_int_equal(merge_exactly(BLOB(1, 5, 3, NUMBER_MAX, 0, 0)), 0);
	/* A byte too many; the maximum outside the last bin; no count; no such bin. */
	assert_int_equal(merge_exactly(BLOB(1, 5, 3, 1, 0, 0, 0)), -EBADMSG);
	assert_int_equal(merge_exactly(BLOB(1, 8, 3, 1, 0, 0)), -EBADMSG);
	assert_int_equal(merge_exactly(BLOB(1, 5, 3, 0, 0, 0)), -EBADMSG);
	assert_int_equal(merge_exactly(BLOB(1, 5, 64, 1, 0, 0)), -EBADMSG);
	/* A bin twice; too large a total; too long a number. */
	assert_int_equal(merge_exactly(BLOB(2, 5, 3, 1, 3, 1, 0, 0)), -EBADMSG);
	assert_int_equal(merge_exactly(BLOB(2, 5, 2, 1, 3, NUMBER_MAX, 0, 0)), -EBADMSG);
	assert_int_equal(merge_exactly(BLOB(1, 5, 3, 0xff, NUMBER_MAX, 0, 0)), -EBADMSG);
}

TEST(a_cut_blob_is_refused_and_a_changed_one_is_refused_or_sound)
{
	for (int round = 0; round < 3000; round++) {
		struct histograms made = { 0 }, read = { 0 };
		uint8_t blob[HISTOGRAMS_BLOB_MAX];

		for (unsigned int left = 1 + random_below(300); left > 0; left--)
			histogram_add(&made.of[random_below(N_MEASURES)], (uint64_t)random_below(1000)
										  << random_below(54));

		unsigned int size = (unsigned int)histograms_encode(&made, blob);

		assert_int_equal(merge_exactly(blob, size), 0);
		assert_int_equal(merge_exactly(blob, 1 + random_below(size - 1)), -EBADMSG);
		blob[random_below(size)] = (uint8_t)random_below(256);
		if (merge_exactly(blob, size) == 0) {
			assert_int_equal(histograms_merge(&read, blob, size), 0);
			FOREACH (histogram, read.of)
				assert_int_in_range(histogram->max_ns,
						    histogram_percentile(histogram, 1000) / 2,
						    histogram_percentile(histogram, 1000) - 1);
		}
		histograms_clear(&made);
		histograms_clear(&read);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_power_of_two_starts_its_bin),
		cmocka_unit_test(a_percentile_moves_with_the_hit_that_tips_it),
		cmocka_unit_test(the_blob_has_the_documented_layout),
		cmocka_unit_test(a_blob_with_a_later_measure_says_how_many_it_holds),
		cmocka_unit_test(a_blob_that_contradicts_itself_is_refused),
		cmocka_unit_test(a_cut_blob_is_refused_and_a_changed_one_is_refused_or_sound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
