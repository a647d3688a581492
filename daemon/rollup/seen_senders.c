// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/seen_senders.h"

#include "common/base/hash.h"
#include "common/base/table.h"

struct seen_senders {
	struct table *seen[N_CLASSES];
};

uint64_t digest_with(uint64_t digest, const char *name)
{
	return XXH3_64bits_withSeed(name, name ? strlen(name) : 0, digest);
}

uint64_t digest_function(const struct hit *hit)
{
	return digest_with(hit->cpu, hit->sender.field[FIELD_FUNCTION]);
}

uint64_t digest_sender(const struct hit *hit, uint64_t of_function)
{
	return digest_with(digest_with(of_function, hit->sender.field[FIELD_COMM]),
			   hit->sender.field[FIELD_UNIT]);
}

struct seen_senders *seen_senders_new(void)
{
	struct seen_senders *seen_senders = NEW(struct seen_senders, 1);

	FOREACH (seen, seen_senders->seen)
		*seen = table_new(sizeof(uint64_t), sizeof(uint64_t), SEEN_MAX);
	return seen_senders;
}

void seen_senders_free(struct seen_senders *seen_senders)
{
	if (seen_senders)
		FOREACH (seen, seen_senders->seen)
			table_free(*seen);
	free(seen_senders);
}

bool seen_senders_add(struct seen_senders *seen_senders, enum hit_class class, uint64_t digest)
{
	struct table *seen = seen_senders->seen[class];

	return !table_find(seen, &digest) && table_put_evicting(seen, &digest);
}
