// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/stored_counts.h"

#include "common/base/times.h"
#include "common/query/counts.h"
#include "common/query/coverage.h"
#include "common/query/kernel_counts.h"
#include "common/query/missing_features.h"
#include "common/query/phases.h"
#include "common/query/scan.h"

struct reading {
	struct query *query;
	struct counts *counts;
	struct series_set *set, *workloads;
	/* Of the phase at hand: the class of the kernel's counts, and the CPUs whose local hits were
	 * recorded. */
	enum hit_class class;
	const struct cpuset *recorded;
};

static int read_durations(const struct reading *reading, const struct bucket *bucket)
{
	struct histograms stored = { 0 };
	int r = histograms_merge(&stored, bucket->histograms, bucket->histograms_size);

	/* One by one, as each one's longest hit says on which side of an edge its last bin lies. */
	if (r == 0 && bucket->cpu < reading->counts->n_cpus)
		durations_add_histogram(&reading->counts->cpus[bucket->cpu].durations,
					&stored.of[MEASURE_STOLEN]);
	histograms_clear(&stored);
	if (r < 0)
		return fail(reading->query->error, r, "the database has a damaged histogram for CPU %u at %s",
			    bucket->cpu, format_time(bucket->totals.first_usec, false).text);
	return 0;
}

static int read_bucket(void *context, const struct bucket *bucket)
{
	const struct reading *reading = context;

	if (bucket->cpu >= CPUS_MAX)
		return 0;

	/* The scan has applied `isolated` already. */
	size_t index = series_place(reading->set, bucket->cpu, true, bucket->sender);

	totals_add(&series_all(reading->set)[index].totals, &bucket->totals);
	if (sender_has_workload(bucket->sender)) {
		index = series_place_workload(reading->workloads, bucket->cpu, bucket->sender);
		totals_add(&series_all(reading->workloads)[index].totals, &bucket->totals);
	}
	return read_durations(reading, bucket);
}

static void add_kernel_count(void *context, unsigned int cpu, uint64_t count)
{
	const struct reading *reading = context;

	if (cpu >= reading->counts->n_cpus)
		return;
	reading->counts->cpus[cpu].kernel_interrupts += count;
	if (reading->class == CLASS_LOCAL && !cpuset_has(reading->recorded, cpu))
		reading->counts->cpus[cpu].unrecorded_interrupts += count;
}

static int read_kernel_counts(void *context, const struct phase *phase)
{
	struct reading *reading = context;
	int r = 0;

	reading->recorded = &phase->recorded;
	reading->counts->has_kernel_counts |= phase->has_kernel_counts;
	for (reading->class = 0; r == 0 && phase->has_kernel_counts && reading->class < N_CLASSES;
	     reading->class ++)
		r = kernel_counts_visit(reading->query, reading->class, phase->from_usec, phase->to_usec,
					add_kernel_count, reading);
	return r;
}

static int read_local_losses(struct query *query, struct counts *counts)
{
	AUTO(statement) select = db_prepare(query->db, "SELECT cpu, lost_events, untraced_interrupts FROM "
						       "local_losses WHERE end_usec > ? AND start_usec < ?");
	int r;

	db_bind(select, "nn", query->window.since_usec, query->window.until_usec);
	while ((r = db_step(query->db, select, query->error)) > 0)
		if (db_number(select, 0) < counts->n_cpus) {
			counts->cpus[db_number(select, 0)].lost_local_events += db_number(select, 1);
			counts->cpus[db_number(select, 0)].untraced_interrupts += db_number(select, 2);
		}
	return r;
}

static int read_cpus(struct query *query, struct counts *counts)
{
	AUTO(statement) select = db_prepare(
		query->db, "SELECT cpu, (SELECT sum(untraced_ipis) FROM losses"
			   " WHERE losses.cpu = cpus.cpu AND end_usec > ? AND start_usec < ?) FROM cpus");
	int r;

	db_bind(select, "nn", query->window.since_usec, query->window.until_usec);
	while ((r = db_step(query->db, select, query->error)) > 0)
		if (db_number(select, 0) < CPUS_MAX) {
			cpuset_add(&counts->possible, (unsigned int)db_number(select, 0));
			counts->shortfall.on_cpu[db_number(select, 0)].untraced_ipis = db_number(select, 1);
		}
	counts->n_cpus = cpuset_end(&counts->possible);
	counts->cpus = NEW(struct cpu_totals, counts->n_cpus);
	return r;
}

/* The filters come later, so that they do not decide which series are folded. */
static int read_hits(struct reading *reading)
{
	struct query *query = reading->query, unfiltered = *query;
	struct request any_sender = *query->request;

	any_sender.filter = (struct filter){ 0 };
	unfiltered.request = &any_sender;
	if (!query->with_local)
		return scan_buckets(&unfiltered, read_bucket, reading);

	int r = scan_histograms(&unfiltered, read_bucket, reading);

	r = r ?: phases_visit(query, read_kernel_counts, reading);
	return r ?: read_local_losses(query, reading->counts);
}

int query_counters(struct query *query)
{
	AUTO(series_set) set = series_set_new();
	AUTO(series_set) workloads = series_set_new();
	AUTO(counts) counts = NEW(struct counts, 1);
	AUTO(string) status = db_fact(query->db, "status");
	struct reading reading = { .query = query, .counts = counts, .set = set, .workloads = workloads };
	const struct window *window = &query->window;
	struct part_coverage coverage;
	int r;

	if ((r = read_cpus(query, counts)) < 0 || (r = read_hits(&reading)) < 0 ||
	    (r = coverage_of_part(query, window->since_usec, window->until_usec, &coverage)) < 0)
		return r;
	counts->series = series_copy(set);
	counts->n_series = series_count(set);
	counts->workloads = series_copy(workloads);
	counts->n_workloads = series_count(workloads);
	counts->status = json_tokener_parse(status ?: "{}");
	counts->shortfall.unwatched_usec = window->until_usec - window->since_usec - coverage.observed_usec;
	return feature_was_on(query, FEATURE_COST, &counts->timed) ?: counts_list(query, counts);
}
