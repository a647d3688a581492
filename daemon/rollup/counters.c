// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/counters.h"

struct counters {
	uint64_t start_ns, start_usec;
	struct series_set *set, *workloads;
	struct cpuset possible, vcpus;
	struct shortfall shortfall;
	struct cpu_totals *cpus;
	unsigned int n_cpus;
	bool paused, timed;
	/* How far a pause has been added to the shortfall. */
	uint64_t paused_until_ns;
};

struct counters *counters_new(uint64_t start_ns, uint64_t start_usec, unsigned int n_cpus)
{
	struct counters *counters = NEW(struct counters, 1);

	counters->start_ns = counters->paused_until_ns = start_ns;
	counters->start_usec = start_usec;
	counters->set = series_set_new();
	counters->workloads = series_set_new();
	counters->cpus = NEW(struct cpu_totals, n_cpus);
	counters->n_cpus = n_cpus;
	memset(&counters->shortfall.always_noise, 0xff, sizeof(struct cpuset));
	memset(&counters->shortfall.always_watched, 0xff, sizeof(struct cpuset));
	return counters;
}

void counters_free(struct counters *counters)
{
	if (!counters)
		return;
	series_set_free(counters->set);
	series_set_free(counters->workloads);
	free(counters->cpus);
	free(counters);
}

static size_t place(struct counters *counters, const struct batch_bucket *bucket)
{
	return series_place(counters->set, bucket->key.cpu, bucket->key.isolated, &bucket->key.sender);
}

static size_t place_workload(struct counters *counters, const struct batch_bucket *bucket)
{
	return series_place_workload(counters->workloads, bucket->key.cpu, &bucket->key.sender);
}

static void add_losses(struct shortfall *shortfall, const struct batch *batch)
{
	TABLE_FOREACH (struct batch_loss, loss, batch->of[CLASS_SENT].losses) {
		shortfall->on_cpu[loss->cpu].lost_events += loss->lost_events;
		shortfall->on_cpu[loss->cpu].untraced_ipis += loss->untraced;
	}
}

static void add_cpu_totals(struct cpu_totals *cpus, unsigned int n_cpus, const struct batch *batch)
{
	FOREACH (part, batch->of)
		TABLE_FOREACH (struct batch_interrupts, entry, part->interrupts)
			if (entry->key.cpu < n_cpus)
				cpus[entry->key.cpu].kernel_interrupts += entry->counted;
	TABLE_FOREACH (struct batch_loss, loss, batch->of[CLASS_LOCAL].losses)
		if (loss->cpu < n_cpus) {
			cpus[loss->cpu].lost_local_events += loss->lost_events;
			cpus[loss->cpu].untraced_interrupts += loss->untraced;
		}
}

void counters_add(struct counters *counters, const struct batch *batch)
{
	FOREACH (part, batch->of)
		TABLE_FOREACH (struct batch_bucket, bucket, part->buckets) {
			size_t index = place(counters, bucket);

			totals_add(&series_all(counters->set)[index].totals, &bucket->totals);
			if (sender_has_workload(&bucket->key.sender)) {
				index = place_workload(counters, bucket);
				totals_add(&series_all(counters->workloads)[index].totals, &bucket->totals);
			}
		}
	add_losses(&counters->shortfall, batch);
	add_cpu_totals(counters->cpus, counters->n_cpus, batch);
}

void counters_add_duration(struct counters *counters, unsigned int cpu, uint64_t stolen_ns)
{
	if (cpu < counters->n_cpus)
		durations_add(&counters->cpus[cpu].durations, stolen_ns, 1);
}

void counters_add_unrecorded(struct counters *counters, unsigned int cpu, uint64_t interrupts)
{
	if (cpu < counters->n_cpus)
		counters->cpus[cpu].unrecorded_interrupts += interrupts;
}

void counters_set_topology(struct counters *counters, const struct topology *topology)
{
	cpuset_join(&counters->possible, &topology->possible);
	counters->vcpus = topology->vcpus;
	cpuset_join(&counters->shortfall.ever_watched, &topology->watched);
	cpuset_intersect(&counters->shortfall.always_watched, &topology->watched);
	cpuset_join(&counters->shortfall.ever_noise, &topology->noise);
	cpuset_intersect(&counters->shortfall.always_noise, &topology->noise);
	cpuset_join(&counters->shortfall.ever_isolated, &topology->isolated);
}

static void extend_pause(struct counters *counters, uint64_t now_ns)
{
	if (!counters->paused || now_ns <= counters->paused_until_ns)
		return;
	counters->shortfall.unwatched_usec +=
		now_ns / NSEC_PER_USEC - counters->paused_until_ns / NSEC_PER_USEC;
	counters->paused_until_ns = now_ns;
}

void counters_pause(struct counters *counters, uint64_t since_ns, uint64_t since_usec)
{
	if (counters->paused)
		return;
	counters->paused = true;
	counters->paused_until_ns = MAX(counters->paused_until_ns, since_ns);
	counters->shortfall.first_unwatched_usec = counters->shortfall.first_unwatched_usec ?: since_usec;
}

void counters_resume(struct counters *counters, uint64_t now_ns)
{
	extend_pause(counters, now_ns);
	counters->paused = false;
}

/* The series so far, with the open batch added to the copies. */
static void copy_series(struct counters *counters, const struct batch *open, struct counts *counts)
{
	struct place {
		size_t series, workload;
	};
	AUTO(memory) memory = NEW(struct place, table_count(open->of[CLASS_SENT].buckets) +
							table_count(open->of[CLASS_LOCAL].buckets));
	struct place *at = memory;

	/* Placing them now reserves the series that they will go to when the batch is closed. */
	FOREACH (part, open->of)
		TABLE_FOREACH (struct batch_bucket, bucket, part->buckets) {
			at->series = place(counters, bucket);
			if (sender_has_workload(&bucket->key.sender))
				at->workload = place_workload(counters, bucket);
			at++;
		}
	counts->series = series_copy(counters->set);
	counts->n_series = series_count(counters->set);
	counts->workloads = series_copy(counters->workloads);
	counts->n_workloads = series_count(counters->workloads);
	at = memory;
	FOREACH (part, open->of)
		TABLE_FOREACH (struct batch_bucket, bucket, part->buckets) {
			totals_add(&counts->series[at->series].totals, &bucket->totals);
			if (sender_has_workload(&bucket->key.sender))
				totals_add(&counts->workloads[at->workload].totals, &bucket->totals);
			at++;
		}
}

struct counts *counters_read(struct counters *counters, const struct batch *open, json_object *status,
			     uint64_t now_ns, uint64_t now_usec)
{
	struct counts *counts = NEW(struct counts, 1);

	copy_series(counters, open, counts);
	counts->n_cpus = counters->n_cpus;
	counts->cpus = NEW(struct cpu_totals, counts->n_cpus);
	memcpy(counts->cpus, counters->cpus, counts->n_cpus * sizeof(*counts->cpus));
	add_cpu_totals(counts->cpus, counts->n_cpus, open);

	extend_pause(counters, now_ns);
	counts->shortfall = counters->shortfall;
	add_losses(&counts->shortfall, open);
	counters->timed |= status_has_feature(status, "cost");
	counts->timed = counters->timed;
	counts->has_kernel_counts = true;
	counts->paused = counters->paused;
	counts->possible = counters->possible;
	counts->vcpus = counters->vcpus;
	counts->since_usec = counters->start_usec;
	counts->until_usec = now_usec;
	counts->elapsed_usec = now_ns / NSEC_PER_USEC - counters->start_ns / NSEC_PER_USEC;
	counts->status = status;
	return counts;
}
