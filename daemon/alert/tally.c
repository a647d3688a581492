// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/tally.h"

#include "common/base/table.h"

/* Up to here every hit has its own entry, so a window's edge is exact. */
#define EXACT_ENTRIES 128
/* From here on the hits of further senders are counted, but credited to no one. */
#define NAMED_ENTRIES 2048
#define SEARCH_DEPTH 64

/* One sender's hits can differ in victim or cause. If most of them agree, `offender` has their fields. */
struct share {
	struct offender offender;
	uint64_t lead;
};

struct entry {
	uint64_t first_ns, last_ns;
	struct share share;
	/* It includes the hits credited to no one. */
	uint64_t hits;
	uint64_t stolen_ns, osnoise_ns;
	bool has_cost;
};

static struct entry *entry_at(const struct tally *tally, size_t index)
{
	return &tally->entries[(tally->first + index) & (tally->capacity - 1)];
}

static struct entry *push(struct tally *tally, const struct hit *hit)
{
	if (tally->count == tally->capacity) {
		size_t capacity = MAX(2 * tally->capacity, 1);
		struct entry *entries = NEW(struct entry, capacity);

		for (size_t i = 0; i < tally->count; i++)
			entries[i] = *entry_at(tally, i);
		free(tally->entries);
		tally->entries = entries;
		tally->capacity = capacity;
		tally->first = 0;
	}

	struct entry *entry = entry_at(tally, tally->count++);

	*entry = (struct entry){ .first_ns = hit->time_ns, .share.offender.sender = hit->sender };
	return entry;
}

static bool is_same_sender(const struct sender *a, const struct sender *b)
{
	return has_identity(a, identity_of(b));
}

static bool is_in_slice(const struct entry *entry, const struct hit *hit, uint64_t slice_ns)
{
	return hit->time_ns <= entry->first_ns || hit->time_ns - entry->first_ns < slice_ns;
}

static struct entry *entry_for(struct tally *tally, const struct hit *hit, uint64_t slice_ns)
{
	if (tally->count == 0 || (tally->count < EXACT_ENTRIES && slice_ns != UINT64_MAX))
		return push(tally, hit);
	for (size_t back = 1; back <= MIN(tally->count, SEARCH_DEPTH); back++) {
		struct entry *entry = entry_at(tally, tally->count - back);

		if (!is_in_slice(entry, hit, slice_ns))
			break;
		if (is_same_sender(&entry->share.offender.sender, &hit->sender))
			return entry;
	}

	struct entry *newest = entry_at(tally, tally->count - 1);

	return tally->count >= NAMED_ENTRIES && is_in_slice(newest, hit, slice_ns) ? newest
										   : push(tally, hit);
}

/* A majority vote, which needs no memory of the losers. */
static inline void vote(struct share *sum, const struct sender *sender, uint32_t pid, uint64_t lead)
{
	if (sender_equal(&sum->offender.sender, sender)) {
		sum->offender.pid = pid;
		sum->lead += lead;
	} else if (lead >= sum->lead) {
		sum->offender.sender = *sender;
		sum->offender.pid = pid;
		sum->lead = lead - sum->lead;
	} else {
		sum->lead -= lead;
	}
}

void tally_add(struct tally *tally, const struct hit *hit, unsigned int news, uint64_t slice_ns)
{
	struct entry *entry = entry_for(tally, hit, slice_ns);
	uint64_t hits = !!(news & NEWS_HIT);
	uint64_t stolen_ns = news & NEWS_COST ? hit->ns[MEASURE_STOLEN] : 0;

	if (is_same_sender(&entry->share.offender.sender, &hit->sender)) {
		vote(&entry->share, &hit->sender, hit->pid, hits);
		entry->share.offender.hits += hits;
		entry->share.offender.stolen_ns += stolen_ns;
	}
	entry->last_ns = MAX(entry->last_ns, hit->time_ns);
	entry->has_cost |= !!(news & NEWS_COST);
	entry->osnoise_ns = MAX(entry->osnoise_ns, hit->ns[MEASURE_OSNOISE]);
	entry->hits += hits;
	entry->stolen_ns += stolen_ns;
	tally->hits += hits;
	tally->stolen_ns += stolen_ns;
}

void tally_drop_before(struct tally *tally, uint64_t time_ns)
{
	for (; tally->count > 0 && entry_at(tally, 0)->first_ns < time_ns; tally->count--, tally->first++) {
		tally->hits -= entry_at(tally, 0)->hits;
		tally->stolen_ns -= entry_at(tally, 0)->stolen_ns;
	}
}

void tally_take(struct tally *tally, struct alert *alert)
{
	struct sum {
		struct sender_identity identity;
		struct share share;
	};
	AUTO(table) sums = table_new(sizeof(struct sender_identity), sizeof(struct sum), SIZE_MAX);
	uint64_t first_ns = UINT64_MAX, last_ns = 0;

	for (size_t i = 0; i < tally->count; i++) {
		const struct entry *entry = entry_at(tally, i);
		struct sender_identity identity = identity_of(&entry->share.offender.sender);
		struct sum *sum = table_put(sums, &identity);
		const struct offender *part = &entry->share.offender;
		struct offender *total = &sum->share.offender;

		vote(&sum->share, &part->sender, part->pid, entry->share.lead);
		total->hits += part->hits;
		total->stolen_ns += part->stolen_ns;
		if (condition_is_about_time(alert->condition) ? total->stolen_ns >= alert->top.stolen_ns
							      : total->hits >= alert->top.hits)
			alert->top = *total;
		alert->osnoise_ns = MAX(alert->osnoise_ns, entry->osnoise_ns);
		alert->has_cost |= entry->has_cost;
		first_ns = MIN(first_ns, entry->first_ns);
		last_ns = MAX(last_ns, entry->last_ns);
	}
	alert->hits = tally->hits;
	alert->stolen_ns = tally->stolen_ns;
	alert->span_ns = last_ns - MIN(first_ns, last_ns);
	tally_clear(tally);
}

void tally_clear(struct tally *tally)
{
	free(tally->entries);
	*tally = (struct tally){ 0 };
}

void tally_mark_names(const struct tally *tally)
{
	for (size_t i = 0; i < tally->count; i++)
		sender_mark_names(&entry_at(tally, i)->share.offender.sender);
}
