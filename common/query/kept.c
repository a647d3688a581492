// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/kept.h"

#include "common/base/times.h"
#include "common/model/histogram.h"
#include "common/query/scan.h"
#include "common/query/single_hits.h"
#include "common/query/window.h"

/* The buckets' hits against the single ones, on the CPUs for which nothing else vouches. */
struct comparison {
	struct query *query;
	struct cpuset judged, whole;
	uint64_t counted, singles;
	/* The same, of hits that are or may be as long as `min_stolen_ns`. */
	uint64_t counted_long, singles_long;
	uint64_t untimed;
};

/* The size cap can have taken some of a neighbourhood's hits since it was stored. */
static int is_stored_whole(struct query *query, const struct cpu_period *period)
{
	AUTO(statement) row = db_prepare(
		query->db,
		"SELECT 1 FROM whole_periods AS p WHERE start_ns <= ?2 AND end_ns >= ?3 AND p.cpu = ?1"
		" AND hits <= (SELECT count(*) FROM events WHERE time_ns >= first_ns AND time_ns < end_ns"
		" AND events.cpu = ?1 AND " SQL_HIT_END " >= start_ns) ORDER BY start_ns DESC");

	return db_step(query->db, db_bind(row, "nnn", (uint64_t)period->cpu, period->from_ns, period->to_ns),
		       query->error);
}

int kept_is_whole(struct query *query, const struct cpu_period *period)
{
	if (recording_is_whole(query->recording, period->cpu, period->from_ns))
		return 1;
	return is_stored_whole(query, period);
}

static int is_cpu_whole(struct comparison *comparison, unsigned int cpu)
{
	const struct period *asked = &comparison->query->asked;

	if (!cpuset_has(&comparison->judged, cpu)) {
		int r = kept_is_whole(comparison->query,
				      &(struct cpu_period){ cpu, asked->from_usec * NSEC_PER_USEC,
							    asked->to_usec * NSEC_PER_USEC });

		if (r < 0)
			return r;
		if (r > 0)
			cpuset_add(&comparison->whole, cpu);
		cpuset_add(&comparison->judged, cpu);
	}
	return cpuset_has(&comparison->whole, cpu);
}

static uint64_t count_maybe_long(const struct bucket *bucket, uint64_t min_ns)
{
	struct histograms histograms = { 0 };
	const struct histogram *stolen = &histograms.of[MEASURE_STOLEN];
	uint64_t n_short = 0;

	if (histograms_merge(&histograms, bucket->histograms, bucket->histograms_size) == 0)
		for (unsigned int bin = 0; bin < HISTOGRAM_BINS; bin++)
			if (bucket->totals.max_ns < min_ns || histogram_bin_to(bin) <= min_ns)
				n_short += histogram_count(stolen, bin);
	histograms_clear(&histograms);
	return bucket->totals.hits - MIN(bucket->totals.hits, n_short);
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct comparison *comparison = context;
	uint64_t min_ns = comparison->query->request->min_stolen_ns;
	int r = is_cpu_whole(comparison, bucket->cpu);

	if (r != 0)
		return MIN(r, 0);
	comparison->counted += bucket->totals.hits;
	comparison->counted_long += min_ns ? count_maybe_long(bucket, min_ns) : bucket->totals.hits;
	return 0;
}

static int add_single(void *context, const struct single_hit *hit)
{
	struct comparison *comparison = context;
	const struct query *query = comparison->query;
	uint64_t usec = hit->place.time_ns / NSEC_PER_USEC;
	bool is_timed = single_hit_has(hit, MEASURE_STOLEN);

	comparison->untimed += !is_timed && usec >= query->asked.from_usec && usec < query->asked.to_usec;
	if (!cpuset_has(&comparison->judged, hit->cpu) || cpuset_has(&comparison->whole, hit->cpu))
		return 0;
	comparison->singles++;
	comparison->singles_long += !is_timed || hit->ns[MEASURE_STOLEN] >= query->request->min_stolen_ns;
	return 0;
}

static bool is_widened(const struct query *query)
{
	return query->window.since_usec != query->asked.from_usec ||
	       query->window.until_usec != query->asked.to_usec;
}

static uint64_t excess(uint64_t count, uint64_t other)
{
	return count - MIN(count, other);
}

int kept_count(struct query *query, struct kept *ret)
{
	struct comparison comparison = { .query = query };
	bool has_min = query->request->min_stolen_ns;
	int r = (has_min ? scan_histograms : scan_buckets)(query, add_bucket, &comparison);

	if (r == 0 && (comparison.counted || has_min))
		r = scan_single_hits(query, &(struct single_range){ .as_buckets = true }, add_single,
				     &comparison);
	*ret = (struct kept){
		.missing = MIN(excess(comparison.counted, comparison.singles),
			       excess(comparison.counted_long, comparison.singles_long)),
		.is_upper_bound = request_needs_singles(query->request) || is_widened(query),
		.untimed = has_min ? comparison.untimed : 0,
	};
	return r;
}

void kept_narrow_window(struct query *query, const struct kept *kept)
{
	query->is_narrowed = is_widened(query);
	query->from_singles = request_needs_singles(query->request) || (query->is_narrowed && !kept->missing);
	query->untimed_hits = kept->untimed;
	query->window.since_usec = query->asked.from_usec;
	query->window.until_usec = query->asked.to_usec;
}

int kept_choose_source(struct query *query)
{
	struct kept kept;

	if (!request_needs_singles(query->request) && !is_widened(query))
		return 0;

	int r = kept_count(query, &kept);

	if (r < 0 || (kept.missing && !request_needs_singles(query->request)))
		return r;
	kept_narrow_window(query, &kept);
	query->unkept_hits = kept.missing;
	if (request_has_single_keys(query->request))
		json_set_bool(query->answer, "sampled", kept.missing);
	return 0;
}

static int count_if_local(void *count, const struct bucket *bucket)
{
	*(uint64_t *)count += bucket->class == CLASS_LOCAL ? bucket->totals.hits : 0;
	return 0;
}

int kept_count_local(const struct query *query, uint64_t *ret)
{
	int r = scan_count_local(query, ret);

	if (r < 0 || !*ret || !query->is_narrowed)
		return r;

	struct request unfiltered = *query->request;
	struct query all = *query;

	unfiltered.filter = (struct filter){ 0 };
	unfiltered.min_stolen_ns = unfiltered.by_singles = 0;
	for (enum single_key key = 0; key < N_ID_KEYS; key++)
		unfiltered.only_ids[key] = unfiltered.ignored_ids[key] = (struct ids){ 0 };
	all.request = &unfiltered;
	all.with_local = true;
	if ((r = window_resolve_period(&all, query->asked)) < 0 || (r = kept_choose_source(&all)) < 0 ||
	    !all.from_singles)
		return r;
	*ret = 0;
	return scan_buckets(&all, count_if_local, ret);
}
