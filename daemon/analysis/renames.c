// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/renames.h"

#include "common/base/table.h"

/* Names of threads, each counted once for its process. */
#define RENAMES_MAX 16384

struct name_key {
	uint64_t pid;
	const char *name;
};

struct name_changes {
	struct name_key key;
	uint64_t given_up_ns, taken_ns;
};

struct renames {
	struct table *changes;
};

struct renames *renames_new(void)
{
	struct renames *renames = NEW(struct renames, 1);

	renames->changes = table_new(sizeof(struct name_key), sizeof(struct name_changes), RENAMES_MAX);
	return renames;
}

void renames_free(struct renames *renames)
{
	table_free(renames->changes);
	free(renames);
}

void renames_clear(struct renames *renames)
{
	table_clear(renames->changes);
}

void renames_mark_names(const struct renames *renames)
{
	TABLE_FOREACH (struct name_changes, changes, renames->changes)
		names_mark(changes->key.name);
}

bool renames_add(struct renames *renames, uint32_t pid, const char *from, const char *to, uint64_t time_ns)
{
	struct name_changes *old = table_put(renames->changes, &(struct name_key){ pid, from });
	struct name_changes *new = table_put(renames->changes, &(struct name_key){ pid, to });

	if (!old || !new)
		return false;
	old->given_up_ns = new->taken_ns = time_ns;
	return true;
}

bool renames_took_away(struct renames *renames, uint32_t pid, const char *name, uint64_t since_ns)
{
	const struct name_changes *changes = table_find(renames->changes, &(struct name_key){ pid, name });

	return changes && changes->given_up_ns > since_ns;
}

bool renames_gave(struct renames *renames, uint32_t pid, const char *name, uint64_t since_ns)
{
	const struct name_changes *changes = table_find(renames->changes, &(struct name_key){ pid, name });

	return changes && changes->taken_ns > since_ns;
}
