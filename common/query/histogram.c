// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/histogram.h"

#include "common/base/times.h"
#include "common/model/histogram.h"
#include "common/query/listing.h"
#include "common/query/scan.h"
#include "common/query/timeline.h"

struct merging {
	struct error *error;
	struct histograms sum;
	uint64_t hits;
};

struct bin {
	uint64_t from, to, count;
};

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct merging *merging = context;

	merging->hits += bucket->totals.hits;
	if (histograms_merge(&merging->sum, bucket->histograms, bucket->histograms_size) == 0)
		return 0;
	return fail(
		merging->error, -EBADMSG,
		"the database has a damaged histogram for CPU %u at %s; choose a window without that time",
		bucket->cpu, format_time(bucket->totals.first_usec, false).text);
}

static json_object *bin_cell(const void *row, const char *key)
{
	const struct bin *bin = row;
	const struct number_cell numbers[] = {
		{ "from", true, bin->from },
		{ "to", true, bin->to },
		{ "count", true, bin->count },
		{ 0 },
	};

	return pick_cell(key, numbers, NULL);
}

/* Empty bins between the first and the last in use are rows too, so that the rows are a scale. */
static int add_rows(struct query *query, const struct histogram *histogram)
{
	struct bin bins[HISTOGRAM_BINS];
	void *rows[HISTOGRAM_BINS];
	struct listing listing = { .default_sort = "from", .rows = rows, .cell = bin_cell };
	uint64_t reached = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BINS && reached < histogram->total; i++) {
		bins[i] = (struct bin){ histogram_bin_from(i), histogram_bin_to(i),
					histogram_count(histogram, i) };
		reached += bins[i].count;
		if (reached)
			rows[listing.n_rows++] = &bins[i];
	}
	listing_add_column(&listing, "from");
	listing_add_column(&listing, "to");
	listing_add_column(&listing, "count");
	return listing_answer(query, &listing);
}

static void add_summary(json_object *answer, const struct histogram *histogram, uint64_t hits)
{
	bool any = histogram->total > 0;

	json_set_number(answer, "count", histogram->total);
	/* In a flood of senders, a late cost can land under another name than its hit. */
	json_set_number(answer, "unmeasured", hits - MIN(hits, histogram->total));
	json_set_known(answer, "p50_ns", any, histogram_percentile(histogram, 500));
	json_set_known(answer, "p99_ns", any, histogram_percentile(histogram, 990));
	json_set_known(answer, "p999_ns", any, histogram_percentile(histogram, 999));
	json_set_known(answer, "max_ns", any, histogram->max_ns);
}

static int answer_measure(struct query *query, enum measure measure)
{
	struct merging merging = { .error = query->error };
	int r = scan_histograms(query, add_bucket, &merging);

	if (r == 0) {
		add_summary(query->answer, &merging.sum.of[measure], merging.hits);
		r = add_rows(query, &merging.sum.of[measure]);
	}
	histograms_clear(&merging.sum);
	return r;
}

int query_histogram(struct query *query)
{
	const char *of = query->request->of ?: measure_info[MEASURE_STOLEN].name;
	enum measure measure = measure_find_histogram(of);

	if (query->request->n_by && !(streq(of, HISTOGRAM_OF_TIME) && query->request->n_by == 1 &&
				      query->request->by[0] == FIELD_CPU))
		return fail(query->error, -EINVAL,
			    "by: a histogram has no groups, but for time by cpu; use a filter");
	json_set_text(query->answer, "of", of);
	if (streq(of, HISTOGRAM_OF_TIME))
		return query_timeline(query);
	if (measure != N_MEASURES)
		return answer_measure(query, measure);

	AUTO(string) choices = histogram_choices();

	return fail(query->error, -EINVAL, "of: there is no histogram of '%.60s'; choose %s", of, choices);
}
