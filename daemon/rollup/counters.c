// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/counters.h"

struct counters {
	uint64_t start_ns, start_usec;
	struct series_set *set;
	struct cpuset possible;
	struct shortfall shortfall;
	bool paused, timed;
	/* How far a pause has been added to the shortfall. */
	uint64_t paused_until_ns;
};

struct counters *counters_new(uint64_t start_ns, uint64_t start_usec)
{
	struct counters *counters = NEW(struct counters, 1);

	counters->start_ns = counters->paused_until_ns = start_ns;
	counters->start_usec = start_usec;
	counters->set = series_set_new();
	memset(&counters->shortfall.always_watched, 0xff, sizeof(struct cpuset));
	return counters;
}

void counters_free(struct counters *counters)
{
	if (counters)
		series_set_free(counters->set);
	free(counters);
}

static size_t place(struct counters *counters, const struct batch_bucket *bucket)
{
	return series_place(counters->set, bucket->key.cpu, bucket->key.isolated, &bucket->key.sender);
}

static void add_losses(struct shortfall *shortfall, const struct batch *batch)
{
	TABLE_FOREACH (struct batch_loss, loss, batch->of[CLASS_SENT].losses) {
		shortfall->on_cpu[loss->cpu].lost_events += loss->lost_events;
		shortfall->on_cpu[loss->cpu].untraced_ipis += loss->untraced;
	}
}

void counters_add(struct counters *counters, const struct batch *batch)
{
	TABLE_FOREACH (struct batch_bucket, bucket, batch->of[CLASS_SENT].buckets) {
		size_t index = place(counters, bucket);

		totals_add(&series_all(counters->set)[index].totals, &bucket->totals);
	}
	add_losses(&counters->shortfall, batch);
}

void counters_set_topology(struct counters *counters, const struct topology *topology)
{
	cpuset_join(&counters->possible, &topology->possible);
	cpuset_join(&counters->shortfall.ever_watched, &topology->watched);
	cpuset_intersect(&counters->shortfall.always_watched, &topology->watched);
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

struct counts *counters_read(struct counters *counters, const struct batch *open, json_object *status,
			     uint64_t now_ns, uint64_t now_usec)
{
	AUTO(memory) memory = NEW(size_t, table_count(open->of[CLASS_SENT].buckets));
	struct counts *counts = NEW(struct counts, 1);
	size_t *placed = memory, *used = memory;

	/* Placing them now reserves the series that they will go to when the batch is closed. */
	TABLE_FOREACH (struct batch_bucket, bucket, open->of[CLASS_SENT].buckets)
		*placed++ = place(counters, bucket);
	counts->series = series_copy(counters->set);
	counts->n_series = series_count(counters->set);
	TABLE_FOREACH (struct batch_bucket, bucket, open->of[CLASS_SENT].buckets)
		totals_add(&counts->series[*used++].totals, &bucket->totals);

	extend_pause(counters, now_ns);
	counts->shortfall = counters->shortfall;
	add_losses(&counts->shortfall, open);
	counters->timed |= status_has_feature(status, "cost");
	counts->timed = counters->timed;
	counts->paused = counters->paused;
	counts->possible = counters->possible;
	counts->since_usec = counters->start_usec;
	counts->until_usec = now_usec;
	counts->elapsed_usec = now_ns / NSEC_PER_USEC - counters->start_ns / NSEC_PER_USEC;
	counts->status = status;
	return counts;
}
