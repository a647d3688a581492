// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The more hits a sender has had in the minute, the less of the minute's budget it may use: half after
 * its tenth, and three quarters after its first. So storms leave room for a sender that is rare. A flood
 * of names can use that up too, so the first hits of each function on each CPU are kept regardless.
 * So is a local hit that takes over twice as long as any that was kept of them: the one slow tick in 60,000.
 */
#include "daemon/rollup/sampler.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "daemon/rollup/seen_senders.h"

#define FEW 10
#define FUNCTIONS_MAX 16384
#define LOCAL_FUNCTIONS_MAX 2048
/* Twice what a local hit's report can be late by. */
#define LATE_USEC (2 * USEC_PER_SEC)

/* By a digest of the names' text, which outlasts a sweep of the names. */
struct counter {
	uint64_t digest;
	uint64_t kept, longest_ns;
};

struct sampler {
	bool is_local;
	uint64_t budget;
	uint64_t minute_usec, kept;
	struct table *senders, *functions;
};

struct sampler *sampler_new(enum hit_class class)
{
	struct sampler *sampler = NEW(struct sampler, 1);

	sampler->is_local = class == CLASS_LOCAL;
	sampler->budget = sampler->is_local ? KEPT_PER_LOCAL_KIND : KEPT_PER_MINUTE;
	sampler->senders = table_new(sizeof(uint64_t), sizeof(struct counter), sampler->budget);
	sampler->functions = table_new(sizeof(uint64_t), sizeof(struct counter),
				       sampler->is_local ? LOCAL_FUNCTIONS_MAX : FUNCTIONS_MAX);
	return sampler;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	table_free(sampler->senders);
	table_free(sampler->functions);
	free(sampler);
}

/* A local hit from the end of the minute before is charged to this one. */
static void follow_minute(struct sampler *sampler, uint64_t usec)
{
	uint64_t late_usec = sampler->is_local ? LATE_USEC : 0;

	if (usec + late_usec >= sampler->minute_usec && usec < sampler->minute_usec + USEC_PER_MINUTE)
		return;
	sampler->minute_usec = usec - usec % USEC_PER_MINUTE;
	sampler->kept = 0;
	table_clear(sampler->senders);
	table_clear(sampler->functions);
}

static uint64_t sampled_sender(const struct hit *hit, uint64_t of_function)
{
	/* Containers can share a name and have no unit. */
	uint64_t digest = digest_with(digest_sender(hit, of_function), hit->sender.field[FIELD_CGROUP]);

	if (hit_class(hit) == CLASS_SENT)
		return hit->user_stack ? digest_with(digest, hit->sender.field[FIELD_CALLER]) : digest;
	/* Most local hits have no task to tell them apart by. */
	digest = digest_with(digest, hit->sender.field[FIELD_CAUSE]);
	digest = digest_with(digest, hit->sender.field[FIELD_VIA]);
	return digest_with(digest, hit->sender.field[FIELD_IRQ]);
}

static uint64_t allowance_after(const struct sampler *sampler, uint64_t kept_of_sender)
{
	if (kept_of_sender == 0)
		return sampler->budget;
	return kept_of_sender < FEW ? sampler->budget * 3 / 4 : sampler->budget / 2;
}

bool sampler_admits(struct sampler *sampler, const struct hit *hit, uint64_t usec)
{
	follow_minute(sampler, usec);

	uint64_t of_function = digest_function(hit), of_sender = sampled_sender(hit, of_function);
	struct counter *sender = table_find(sampler->senders, &of_sender);
	struct counter *function = table_put(sampler->functions, &of_function);
	uint64_t before = sender ? sender->kept : 0, stolen_ns = hit->ns[MEASURE_STOLEN];
	bool has_room =
		sampler->kept < allowance_after(sampler, before) || (function && function->kept < FEW);
	bool stands_out = sampler->is_local && function && stolen_ns > 2 * function->longest_ns;

	if (!stands_out && (before >= KEPT_PER_SENDER || !has_room))
		return false;
	if ((sender = table_put(sampler->senders, &of_sender)))
		sender->kept++;
	if (function) {
		function->kept++;
		function->longest_ns = MAX(function->longest_ns, stolen_ns);
	}
	sampler->kept++;
	return true;
}
