// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/batch.h"

#include "common/base/names.h"

/* A batch holds a second; it reaches these limits only in a flood of senders, or while the disk fails. */
#define NAMED_BUCKETS_MAX 32768
#define BUCKETS_MAX (NAMED_BUCKETS_MAX + 16384)
#define INTERRUPTS_MAX 32768
#define SINGLES_MAX 32768
#define SPANS_MAX 256
#define ALERTS_MAX 4096

struct batch *batch_new(void)
{
	struct batch *batch = NEW(struct batch, 1);

	FOREACH (part, batch->of) {
		part->buckets =
			table_new(sizeof(struct bucket_key), sizeof(struct batch_bucket), BUCKETS_MAX);
		part->interrupts = table_new(sizeof(struct interrupts_key), sizeof(struct batch_interrupts),
					     INTERRUPTS_MAX + CPUS_MAX);
		part->losses = table_new(sizeof(uint64_t), sizeof(struct batch_loss), CPUS_MAX);
	}
	batch->facts = json_new_object();
	return batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	FOREACH (part, batch->of) {
		TABLE_FOREACH (struct batch_bucket, bucket, part->buckets) {
			histograms_clear(&bucket->histograms);
			free(bucket->slowest);
		}
		table_free(part->buckets);
		table_free(part->interrupts);
		table_free(part->losses);
		free(part->singles);
		free(part->seen);
	}
	json_object_put(batch->facts);
	for (size_t i = 0; i < batch->n_neighbourhoods; i++)
		free(batch->neighbourhoods[i].hits);
	free(batch->neighbourhoods);
	free(batch->clock_offsets);
	free(batch->spans);
	free(batch->alerts);
	free(batch->topology);
	free(batch);
}

bool batch_has_news(const struct batch *batch)
{
	FOREACH (part, batch->of)
		if (table_count(part->buckets) || table_count(part->losses))
			return true;
	return batch->n_alerts || batch->n_spans || batch->n_neighbourhoods || batch->topology;
}

bool batch_is_large(const struct batch *batch)
{
	FOREACH (part, batch->of)
		if (table_count(part->buckets) >= NAMED_BUCKETS_MAX / 4 || part->n_singles >= SINGLES_MAX / 4)
			return true;
	return batch->n_alerts >= ALERTS_MAX / 4;
}

struct batch_bucket *batch_add_hits(struct batch *batch, const struct bucket_key *key,
				    const struct totals *totals, const char *other)
{
	struct table *buckets = batch->of[key->class].buckets;
	struct batch_bucket *bucket =
		table_count(buckets) < NAMED_BUCKETS_MAX ? table_put(buckets, key) : table_find(buckets, key);

	if (bucket) {
		totals_add(&bucket->totals, totals);
		return bucket;
	}

	struct bucket_key folded = *key;
	struct totals nameless = *totals;

	sender_fold(&folded.sender, other);
	nameless.pid = nameless.tid = 0;
	if ((bucket = table_put(buckets, &folded)))
		totals_add(&bucket->totals, &nameless);
	else if (totals->hits)
		batch_add_loss(batch,
			       &(struct batch_loss){ key->cpu, totals->first_usec, totals->last_usec + 1,
						     totals->hits, 0, key->class });
	return bucket;
}

/* Past the limit a count goes to the time at which the limit was reached, so that the totals hold. */
void batch_add_interrupts(struct batch *batch, enum hit_class class, uint64_t start_usec, unsigned int cpu,
			  uint64_t counted)
{
	struct batch_part *part = &batch->of[class];

	if (table_count(part->interrupts) < INTERRUPTS_MAX)
		part->interrupts_usec = start_usec;

	struct batch_interrupts *entry =
		table_put(part->interrupts, &(struct interrupts_key){ part->interrupts_usec, cpu });

	entry->counted += counted;
}

void batch_add_loss(struct batch *batch, const struct batch_loss *loss)
{
	struct batch_loss *entry = table_put(batch->of[loss->class].losses, &loss->cpu);

	entry->start_usec = entry->end_usec ? MIN(entry->start_usec, loss->start_usec) : loss->start_usec;
	entry->end_usec = MAX(entry->end_usec, MAX(loss->end_usec, loss->start_usec + 1));
	entry->lost_events += loss->lost_events;
	entry->untraced += loss->untraced;
}

/* A span that is left out reads as time not watched, which errs on the safe side. */
void batch_add_span(struct batch *batch, const struct span *span)
{
	if (span->end_usec == span->start_usec || batch->n_spans == SPANS_MAX)
		return;
	batch->spans = grow(batch->spans, batch->n_spans, sizeof(*span));
	batch->spans[batch->n_spans++] = *span;
}

void batch_add_seen(struct batch *batch, enum hit_class class, uint64_t digest)
{
	struct batch_part *part = &batch->of[class];

	part->seen = grow(part->seen, part->n_seen, sizeof(digest));
	part->seen[part->n_seen++] = digest;
}

/* One that is left out shows as `truncated`. Late news must not take the room of new hits. */
void batch_add_single(struct batch *batch, const struct single *single)
{
	struct batch_part *part = &batch->of[hit_class(&single->hit)];

	if (part->n_singles >= (single->news & NEWS_HIT ? SINGLES_MAX : SINGLES_MAX / 4))
		return;
	part->singles = grow(part->singles, part->n_singles, sizeof(*single));
	part->singles[part->n_singles++] = *single;
}

void batch_add_neighbourhood(struct batch *batch, const struct neighbourhood *neighbourhood)
{
	if (batch->n_neighbourhoods + batch->n_neighbours >= SINGLES_MAX) {
		free(neighbourhood->hits);
		return;
	}
	batch->neighbourhoods = grow(batch->neighbourhoods, batch->n_neighbourhoods, sizeof(*neighbourhood));
	batch->neighbourhoods[batch->n_neighbourhoods++] = *neighbourhood;
	batch->n_neighbours += neighbourhood->n_hits;
}

/* Past the limit the latest takes the place of the one before it. */
void batch_add_clock_offsets(struct batch *batch, const struct clock_offsets *offsets)
{
	if (batch->n_clock_offsets < SPANS_MAX)
		batch->clock_offsets = grow(batch->clock_offsets, batch->n_clock_offsets++, sizeof(*offsets));
	batch->clock_offsets[batch->n_clock_offsets - 1] = *offsets;
}

/* Past the limit an alert is summed into the one before it of its rule and CPU, so that the hits still add
 * up. */
void batch_add_alert(struct batch *batch, const struct alert *alert)
{
	for (size_t i = batch->n_alerts; batch->n_alerts >= ALERTS_MAX && i-- > 0;) {
		struct alert *earlier = &batch->alerts[i];

		if (earlier->cpu != alert->cpu || !streq(earlier->rule, alert->rule))
			continue;
		earlier->held_back = true;
		earlier->hits += alert->hits;
		earlier->has_cost |= alert->has_cost;
		earlier->stolen_ns += alert->stolen_ns;
		earlier->osnoise_ns = MAX(earlier->osnoise_ns, alert->osnoise_ns);
		return;
	}
	batch->alerts = grow(batch->alerts, batch->n_alerts, sizeof(*alert));
	batch->alerts[batch->n_alerts++] = *alert;
}

void batch_mark_names(const struct batch *batch)
{
	FOREACH (part, batch->of) {
		TABLE_FOREACH (struct batch_bucket, bucket, part->buckets) {
			sender_mark_names(&bucket->key.sender);
			if (bucket->slowest)
				hit_mark_names(bucket->slowest);
		}
		for (size_t i = 0; i < part->n_singles; i++)
			hit_mark_names(&part->singles[i].hit);
	}
	for (size_t i = 0; i < batch->n_neighbourhoods; i++)
		for (size_t j = 0; j < batch->neighbourhoods[i].n_hits; j++)
			hit_mark_names(&batch->neighbourhoods[i].hits[j].hit);
	for (size_t i = 0; i < batch->n_alerts; i++)
		sender_mark_names(&batch->alerts[i].top.sender);
}
