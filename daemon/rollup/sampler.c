// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The more hits a sender has had in the minute, the less of the minute's budget it may use: half after
 * its tenth, and three quarters after its first. So storms leave room for a sender that is rare. A flood
 * of names can use that up too, so the first hits of each function on each CPU are kept regardless.
 */
#include "daemon/rollup/sampler.h"

#include "common/base/hash.h"
#include "common/base/table.h"
#include "common/base/times.h"
#include "daemon/rollup/seen_senders.h"

#define FEW 10
#define FUNCTIONS_MAX 16384

/* By a digest of the names' text, which outlasts a sweep of the names. */
struct counter {
	uint64_t digest;
	uint64_t kept;
};

struct sampler {
	uint64_t minute, kept;
	struct table *senders, *functions;
};

struct sampler *sampler_new(void)
{
	struct sampler *sampler = NEW(struct sampler, 1);

	sampler->senders = table_new(sizeof(uint64_t), sizeof(struct counter), KEPT_PER_MINUTE);
	sampler->functions = table_new(sizeof(uint64_t), sizeof(struct counter), FUNCTIONS_MAX);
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

bool sampler_admits(struct sampler *sampler, const struct hit *hit, uint64_t usec)
{
	if (sampler->minute != usec / USEC_PER_MINUTE) {
		sampler->minute = usec / USEC_PER_MINUTE;
		sampler->kept = 0;
		table_clear(sampler->senders);
		table_clear(sampler->functions);
	}

	uint64_t of_function = digest_function(hit);
	/* Containers can share a name and have no unit. */
	const char *cgroup = hit->sender.field[FIELD_CGROUP] ?: "";
	uint64_t of_sender = XXH3_64bits_withSeed(cgroup, strlen(cgroup), digest_sender(hit, of_function));
	struct counter *sender = table_find(sampler->senders, &of_sender);
	uint64_t before = sender ? sender->kept : 0;

	if (before >= KEPT_PER_SENDER)
		return false;

	struct counter *function = table_put(sampler->functions, &of_function);
	uint64_t allowance = before == 0    ? KEPT_PER_MINUTE
			     : before < FEW ? KEPT_PER_MINUTE * 3 / 4
					    : KEPT_PER_MINUTE / 2;

	if (sampler->kept >= allowance && !(function && function->kept < FEW))
		return false;
	if ((sender = table_put(sampler->senders, &of_sender)))
		sender->kept++;
	if (function)
		function->kept++;
	sampler->kept++;
	return true;
}
