// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/timeline.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/answer.h"
#include "common/query/coverage.h"
#include "common/query/listing.h"
#include "common/query/missing_features.h"
#include "common/query/scan.h"
#include "common/query/window.h"

/* The intervals are aligned and the window is not, so there can be one more row. */
#define INTERVALS_MAX 60

struct interval {
	uint64_t from_usec, to_usec, hits;
	struct part_coverage coverage;
};

struct timeline {
	/* Where the first interval would start if the window did not cut it. */
	uint64_t origin_usec, interval_usec;
	struct interval intervals[INTERVALS_MAX + 1];
	size_t n_intervals;
	/* Of struct lane; NULL unless the query is by CPU. */
	struct table *lanes;
};

/* One CPU's share of each interval. */
struct lane {
	unsigned int cpu;
	const struct timeline *timeline;
	uint64_t hits[INTERVALS_MAX + 1];
};

/* Each step divides the next larger unit, so intervals start at round times. */
static uint64_t choose_interval(uint64_t length_usec)
{
	static const uint64_t of_sixty[] = { 1, 2, 5, 10, 15, 30 };
	static const uint64_t hours[] = { 1, 2, 3, 6, 12 };
	uint64_t least = howmany(length_usec, INTERVALS_MAX);

	for (uint64_t unit = USEC_PER_SEC; unit <= USEC_PER_MINUTE; unit *= 60)
		FOREACH (step, of_sixty)
			if (*step * unit >= least)
				return *step * unit;
	FOREACH (step, hours)
		if (*step * USEC_PER_HOUR >= least)
			return *step * USEC_PER_HOUR;
	return roundup(least, USEC_PER_DAY);
}

static int lay_out(struct query *query, struct timeline *timeline)
{
	uint64_t since = query->window.since_usec, until = query->window.until_usec;
	int r;

	timeline->interval_usec = choose_interval(until - since);
	if ((r = window_slice(query, &timeline->interval_usec)) < 0)
		return r;
	timeline->origin_usec = since - since % timeline->interval_usec;
	for (uint64_t from = since; r == 0 && from < until && timeline->n_intervals <= INTERVALS_MAX;) {
		struct interval *interval = &timeline->intervals[timeline->n_intervals++];

		interval->from_usec = from;
		from = MIN(until, timeline->origin_usec + timeline->n_intervals * timeline->interval_usec);
		interval->to_usec = from;
		r = coverage_of_part(query, interval->from_usec, interval->to_usec, &interval->coverage);
	}
	return r;
}

/* NULL for a CPU that no machine has, which only a damaged file can hold. */
static struct lane *find_lane(struct timeline *timeline, unsigned int cpu)
{
	struct lane *lane = cpu < CPUS_MAX ? table_put(timeline->lanes, &cpu) : NULL;

	if (lane)
		lane->timeline = timeline;
	return lane;
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct timeline *timeline = context;
	uint64_t usec = MAX(bucket->totals.first_usec, timeline->origin_usec);
	uint64_t index = (usec - timeline->origin_usec) / timeline->interval_usec;

	if (index >= timeline->n_intervals)
		return 0;

	struct lane *lane = timeline->lanes ? find_lane(timeline, bucket->cpu) : NULL;

	timeline->intervals[index].hits += bucket->totals.hits;
	if (lane)
		lane->hits[index] += bucket->totals.hits;
	return 0;
}

static void mark_incomplete(void *context, uint64_t from_usec, uint64_t to_usec)
{
	struct timeline *timeline = context;

	for (size_t i = 0; i < timeline->n_intervals; i++) {
		struct interval *interval = &timeline->intervals[i];

		if (interval->from_usec < to_usec && interval->to_usec > from_usec) {
			interval->coverage.complete = false;
			interval->coverage.complete_cpus = (struct cpuset){ 0 };
		}
	}
}

static json_object *interval_cell(const void *row, const char *key)
{
	const struct interval *interval = row;
	const struct number_cell numbers[] = {
		{ "from", true, interval->from_usec },
		{ "to", true, interval->to_usec },
		{ "count", interval->coverage.any || interval->hits, interval->hits },
		{ "observed_usec", true, interval->coverage.observed_usec },
		{ "complete", true, interval->coverage.complete },
		{ 0 },
	};

	return pick_cell(key, numbers, NULL);
}

static json_object *lane_cell(const void *row, const char *key)
{
	const struct lane *lane = row;
	const struct timeline *timeline = lane->timeline;
	char states[ARRAY_SIZE(timeline->intervals) + 1] = "";
	AUTO(json) counts = json_new_array();
	uint64_t hits = 0;
	bool any = false;

	for (size_t i = 0; i < timeline->n_intervals; i++) {
		const struct part_coverage *coverage = &timeline->intervals[i].coverage;

		if (cpuset_has(&coverage->complete_cpus, lane->cpu))
			states[i] = INTERVAL_COMPLETE;
		else if (cpuset_has(&coverage->any_cpus, lane->cpu) || lane->hits[i])
			states[i] = INTERVAL_INCOMPLETE;
		else
			states[i] = INTERVAL_UNWATCHED;
		any |= states[i] != INTERVAL_UNWATCHED;
		hits += lane->hits[i];
		if (streq(key, "counts"))
			json_push(counts, must(json_object_new_uint64(lane->hits[i])));
	}
	if (streq(key, "counts"))
		return TAKE(counts);
	if (streq(key, "states"))
		return must(json_object_new_string(states));
	return pick_cell(key,
			 (struct number_cell[]){ { "cpu", true, lane->cpu }, { "count", any, hits }, { 0 } },
			 NULL);
}

/* One row for each CPU that was asked about, however quiet: a row for each interval too would fill pages. */
static int answer_by_cpu(struct query *query, struct timeline *timeline)
{
	struct listing listing = {
		.columns = { "cpu", "count", "counts", "states" },
		.n_columns = 4,
		.default_sort = "cpu",
		.cell = lane_cell,
	};
	struct cpuset asked = { 0 };

	for (size_t i = 0; i < timeline->n_intervals; i++)
		cpuset_join(&asked, &timeline->intervals[i].coverage.asked_cpus);
	CPUSET_FOREACH (cpu, &asked)
		find_lane(timeline, cpu);

	AUTO(memory) rows = listing.rows = NEW(void *, table_count(timeline->lanes));

	TABLE_FOREACH (struct lane, lane, timeline->lanes)
		listing.rows[listing.n_rows++] = lane;
	return listing_answer(query, &listing);
}

static int answer_by_interval(struct query *query, struct timeline *timeline)
{
	static const char *const columns[] = { "from", "to", "count", "observed_usec", "complete" };
	void *rows[ARRAY_SIZE(timeline->intervals)];
	struct listing listing = { .default_sort = "from", .rows = rows, .cell = interval_cell };

	for (size_t i = 0; i < timeline->n_intervals; i++)
		rows[listing.n_rows++] = &timeline->intervals[i];
	FOREACH (column, columns)
		listing_add_column(&listing, *column);
	return listing_answer(query, &listing);
}

int query_timeline(struct query *query)
{
	AUTO(table) lanes =
		query->request->n_by ? table_new(sizeof(unsigned int), sizeof(struct lane), CPUS_MAX) : NULL;
	struct timeline *timeline = NEW(struct timeline, 1);
	AUTO(memory) owner = timeline;
	uint64_t hits = 0;

	timeline->lanes = lanes;

	int r = lay_out(query, timeline) ?: scan_buckets(query, add_bucket, timeline);

	if (r < 0 || (r = missing_features_find(query, mark_incomplete, timeline)) < 0)
		return r;
	if (query->undecided_hits)
		mark_incomplete(timeline, query->window.since_usec, query->window.until_usec);
	for (size_t i = 0; i < timeline->n_intervals; i++)
		hits += timeline->intervals[i].hits;
	json_set_number(query->answer, "count", hits);
	json_set_number(query->answer, "interval_usec", timeline->interval_usec);
	return lanes ? answer_by_cpu(query, timeline) : answer_by_interval(query, timeline);
}
