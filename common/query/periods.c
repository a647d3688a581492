// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A regular sender comes in rounds of one hit or of a short burst, as when a monitor reads ten MSRs every
 * five seconds. The single hits, which may be a sample, suggest a period. The totals, which are whole, must
 * bear it out: so a steady burst amid a long silence has none.
 */
#include "common/query/periods.h"

#include "common/base/table.h"
#include "common/base/times.h"

#define PERIOD_HITS_MAX 4096
#define PERIOD_SERIES_MAX 65536
#define ROUNDS_MIN 5
/* Of the gaps between rounds, this many in 100 must be within a tenth of the period. */
#define REGULAR_PERCENT 80

struct series_key {
	const char *cause;
	uintptr_t cpu;
};

struct cpu_series {
	struct series_key key;
	struct totals totals;
};

struct cause_times {
	const char *cause;
	const struct cpu_series *busiest;
	uint64_t *times_ns;
	size_t count;
};

struct periods {
	struct table *series, *causes;
	/* Then some totals are too low. */
	bool overflowed;
};

struct periods *periods_new(void)
{
	struct periods *periods = NEW(struct periods, 1);

	periods->series = table_new(sizeof(struct series_key), sizeof(struct cpu_series), PERIOD_SERIES_MAX);
	periods->causes = table_new(sizeof(const char *), sizeof(struct cause_times), PERIOD_SERIES_MAX);
	return periods;
}

void periods_free(struct periods *periods)
{
	TABLE_FOREACH (struct cause_times, times, periods->causes)
		free(times->times_ns);
	table_free(periods->causes);
	table_free(periods->series);
	free(periods);
}

void periods_add_totals(struct periods *periods, const char *cause, unsigned int cpu,
			const struct totals *totals)
{
	struct cpu_series *series = table_put(periods->series, &(struct series_key){ cause, cpu });

	if (!series) {
		periods->overflowed = true;
		return;
	}
	totals_add(&series->totals, totals);

	/* There are no more causes than series, so it has room. */
	struct cause_times *times = table_put(periods->causes, &cause);
	const struct cpu_series *busiest = times->busiest;

	if (!busiest || (COMPARE(series->totals.hits, busiest->totals.hits)
				 ?: COMPARE(busiest->key.cpu, series->key.cpu)) > 0)
		times->busiest = series;
}

void periods_add_hit(struct periods *periods, const char *cause, unsigned int cpu, uint64_t time_ns)
{
	struct cause_times *times = table_find(periods->causes, &cause);

	if (!times || times->busiest->key.cpu != cpu || times->count == PERIOD_HITS_MAX)
		return;
	times->times_ns = grow(times->times_ns, times->count, sizeof(*times->times_ns));
	times->times_ns[times->count++] = time_ns;
}

static int compare_gaps(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static bool is_within_a_tenth(uint64_t value, uint64_t expected)
{
	return MAX(value, expected) - MIN(value, expected) <= expected / 10;
}

/* The mean of the gaps that are near their median, if most are; else 0. It sorts them. */
static uint64_t find_common_gap(uint64_t *gaps, size_t n_gaps)
{
	uint64_t sum = 0;
	size_t n_near = 0;

	qsort(gaps, n_gaps, sizeof(*gaps), compare_gaps);
	for (size_t i = 0; i < n_gaps; i++)
		if (is_within_a_tenth(gaps[i], gaps[n_gaps / 2])) {
			sum += gaps[i];
			n_near++;
		}
	return n_near && n_near * 100 >= n_gaps * REGULAR_PERCENT ? sum / n_near : 0;
}

/* A hit within `burst_ns` of its round's first belongs to that round. */
static uint64_t try_rounds(const struct cause_times *times, uint64_t burst_ns, uint64_t *gaps)
{
	const struct totals *totals = &times->busiest->totals;
	uint64_t round_ns = times->times_ns[0];
	size_t n_gaps = 0;

	for (size_t i = 1; i < times->count; i++)
		if (times->times_ns[i] - round_ns > burst_ns) {
			gaps[n_gaps++] = times->times_ns[i] - round_ns;
			round_ns = times->times_ns[i];
		}

	uint64_t period_ns = n_gaps + 1 >= ROUNDS_MIN ? find_common_gap(gaps, n_gaps) : 0;

	/* Any dense stream, cut into rounds, has gaps just over `burst_ns`. */
	if (period_ns <= 2 * burst_ns)
		return 0;

	uint64_t span_ns = (totals->last_usec - totals->first_usec) * NSEC_PER_USEC;
	uint64_t expected_rounds = (span_ns + period_ns / 2) / period_ns + 1;
	uint64_t rounds = (totals->hits * (n_gaps + 1) + times->count / 2) / times->count;

	return is_within_a_tenth(rounds, expected_rounds) ? period_ns : 0;
}

uint64_t periods_find(struct periods *periods, const char *cause)
{
	const struct cause_times *times = table_find(periods->causes, &cause);

	if (periods->overflowed || !times || times->count < ROUNDS_MIN)
		return 0;

	AUTO(memory) gaps = NEW(uint64_t, times->count);
	uint64_t span_ns = times->times_ns[times->count - 1] - times->times_ns[0], period_ns = 0;

	for (uint64_t burst_ns = NSEC_PER_USEC; !period_ns && burst_ns < span_ns / ROUNDS_MIN; burst_ns *= 2)
		period_ns = try_rounds(times, burst_ns, gaps);
	return period_ns;
}
