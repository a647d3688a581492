// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/novelty.h"

#include "common/hash.h"
#include "common/table.h"

struct novelty {
	struct table *seen;
};

static uint64_t digest_with(uint64_t digest, const char *name)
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

struct novelty *novelty_new(void)
{
	struct novelty *novelty = NEW(struct novelty, 1);

	novelty->seen = table_new(sizeof(uint64_t), sizeof(uint64_t), SEEN_MAX);
	return novelty;
}

void novelty_free(struct novelty *novelty)
{
	if (novelty)
		table_free(novelty->seen);
	free(novelty);
}

bool novelty_add(struct novelty *novelty, uint64_t digest)
{
	return !table_find(novelty->seen, &digest) && table_put_evicting(novelty->seen, &digest);
}
