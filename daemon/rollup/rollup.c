// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/rollup.h"

#include "daemon/rollup/gaps.h"
#include "daemon/rollup/sampler.h"

/* Hits that share a sampling budget, and have their gaps measured between them: all sent ones, or a local
 * kind. */
struct hit_group {
	struct sampler *sampler;
	struct gaps *gaps;
};

struct rollup {
	const struct stored_clock *clock;
	const char *other;
	bool keeps_all;
	/* That of the sent hits is first. */
	struct hit_group groups[N_KIND_GROUPS];
	struct seen_senders *seen_senders;
};

struct rollup *rollup_new(struct names *names, const struct stored_clock *clock, unsigned int n_cpus)
{
	struct rollup *rollup = NEW(struct rollup, 1);

	*rollup = (struct rollup){ clock, names_pin(names, NAME_OTHER), .seen_senders = seen_senders_new() };
	FOREACH (group, rollup->groups) {
		enum hit_class class = group == rollup->groups ? CLASS_SENT : CLASS_LOCAL;

		*group = (struct hit_group){ sampler_new(class), gaps_new(class, n_cpus) };
	}
	return rollup;
}

void rollup_free(struct rollup *rollup)
{
	seen_senders_free(rollup->seen_senders);
	FOREACH (group, rollup->groups) {
		gaps_free(group->gaps);
		sampler_free(group->sampler);
	}
	free(rollup);
}

void rollup_keep_all(struct rollup *rollup)
{
	rollup->keeps_all = true;
}

struct seen_senders *rollup_seen_senders(struct rollup *rollup)
{
	return rollup->seen_senders;
}

void rollup_note_unseen(struct rollup *rollup, enum hit_class class, const struct cpuset *cpus,
			uint64_t time_ns)
{
	FOREACH (group, rollup->groups)
		if (class == CLASS_SENT || group != rollup->groups)
			gaps_break(group->gaps, cpus, time_ns);
}

static const struct hit_group *group_of(const struct rollup *rollup, const struct hit *hit)
{
	return &rollup->groups[group_of_kind(hit->kind)];
}

static bool is_new_sender(struct rollup *rollup, struct batch *batch, const struct hit *hit)
{
	uint64_t digest = digest_sender(hit, digest_function(hit));
	bool is_new = seen_senders_add(rollup->seen_senders, hit_class(hit), digest);

	if (is_new)
		batch_add_seen(batch, hit_class(hit), digest);
	return is_new;
}

/* A hit that found no bucket still ends a gap and starts the next. */
static void add_times(struct gaps *gaps, struct histograms *histograms, const struct hit *hit,
		      unsigned int news)
{
	uint64_t gap_ns;

	if ((news & NEWS_HIT) && gaps_measure(gaps, hit->cpu, hit->time_ns, &gap_ns) && histograms)
		histogram_add(&histograms->of[MEASURE_GAP], gap_ns);
	if (!histograms)
		return;
#pragma GCC unroll 32
	for (enum measure measure = 0; measure < N_MEASURES; measure++)
		if ((news & NEWS_MEASURED(MEASURE_BIT(measure))) &&
		    (measure_info[measure].stored & IN_HISTOGRAMS))
			histogram_add(&histograms->of[measure], hit->ns[measure]);
}

/* The sampler's refusal holds for the rest of the minute, and a bucket lies within one. */
static bool is_kept_singly(struct rollup *rollup, struct batch_bucket *bucket, const struct hit *hit,
			   uint64_t usec)
{
	uint64_t stolen_ns = hit->ns[MEASURE_STOLEN];

	if (bucket && bucket->has_enough_singles &&
	    (hit_class(hit) == CLASS_SENT || stolen_ns <= bucket->longest_refused_ns))
		return false;
	if (sampler_admits(group_of(rollup, hit)->sampler, hit, usec))
		return true;
	if (bucket) {
		bucket->has_enough_singles = bucket->key.sender.field[FIELD_COMM] != rollup->other;
		bucket->longest_refused_ns = stolen_ns;
	}
	return false;
}

static void offer_slowest(struct batch_bucket *bucket, const struct hit *hit, uint64_t time_ns)
{
	if (bucket->slowest && bucket->slowest->ns[MEASURE_STOLEN] >= hit->ns[MEASURE_STOLEN])
		return;
	if (!bucket->slowest)
		bucket->slowest = NEW(struct hit, 1);
	*bucket->slowest = *hit;
	bucket->slowest->time_ns = time_ns;
}

static bool is_bucket_for(const struct bucket_key *key, const struct hit *hit, uint64_t start_usec)
{
	return key->start_usec == start_usec && key->cpu == hit->cpu && key->isolated == hit->isolated &&
	       key->class == hit_class(hit) && sender_equal(&key->sender, &hit->sender);
}

/* A storm, or a tick, hits a CPU as it did the last time. */
static struct batch_bucket *count_hit(struct rollup *rollup, struct batch *batch, const struct hit *hit,
				      struct totals totals)
{
	uint64_t start_usec = stored_clock_bucket_start(rollup->clock, hit->time_ns);
	struct batch_bucket **recent =
		&batch->recent[(hit->cpu * (N_KINDS | 1) + hit->kind) % RECENT_BUCKETS];

	if (*recent && is_bucket_for(&(*recent)->key, hit, start_usec)) {
		totals_add(&(*recent)->totals, &totals);
		return *recent;
	}

	struct bucket_key key = { start_usec, hit->cpu, hit->isolated, hit_class(hit), hit->sender };
	struct totals copy = totals;

	return *recent = batch_add_hits(batch, &key, &copy, rollup->other);
}

bool rollup_add(struct rollup *rollup, struct batch *batch, const struct hit *hit, unsigned int news)
{
	uint64_t time_ns = stored_ns_then(rollup->clock, hit->time_ns), usec = time_ns / NSEC_PER_USEC;
	uint64_t stolen_ns = news & NEWS_COST ? hit->ns[MEASURE_STOLEN] : 0;
	struct totals totals = {
		.hits = !!(news & NEWS_HIT),
		.ipis = !!(news & NEWS_IPI),
		.interrupts = !!(news & NEWS_INTERRUPT),
		.first_usec = usec,
		.last_usec = usec,
		.stolen_ns = stolen_ns,
		.max_ns = stolen_ns,
		.pid = hit->pid,
		.tid = hit->tid,
		.has_cost = news & NEWS_COST,
	};
	struct batch_bucket *bucket = count_hit(rollup, batch, hit, totals);

	add_times(group_of(rollup, hit)->gaps, bucket ? &bucket->histograms : NULL, hit, news);
	if (bucket && (news & NEWS_COST) && !rollup->keeps_all)
		offer_slowest(bucket, hit, time_ns);
	if (!(news & NEWS_HIT) || rollup->keeps_all || is_kept_singly(rollup, bucket, hit, usec)) {
		struct single single = { *hit, news };

		single.hit.time_ns = time_ns;
		batch_add_single(batch, &single);
	}
	/* A sender can be new only with the first hit of its bucket. */
	return (news & NEWS_HIT) && bucket && bucket->totals.hits == 1 && is_new_sender(rollup, batch, hit);
}

void rollup_add_counted(struct rollup *rollup, struct batch *batch, const struct hit *hit, uint64_t hits,
			uint64_t interrupts)
{
	uint64_t usec = stored_ns_then(rollup->clock, hit->time_ns) / NSEC_PER_USEC;
	struct bucket_key key = { stored_clock_bucket_start(rollup->clock, hit->time_ns), hit->cpu,
				  hit->isolated, hit_class(hit), hit->sender };
	struct totals totals = { .hits = hits,
				 .ipis = key.class == CLASS_SENT ? interrupts : 0,
				 .interrupts = interrupts,
				 .first_usec = usec,
				 .last_usec = usec,
				 .pid = hit->pid,
				 .tid = hit->tid };

	(void)batch_add_hits(batch, &key, &totals, rollup->other);
}
