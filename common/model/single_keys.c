// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/single_keys.h"

#include <strings.h>

#include "common/base/text.h"

const char *const single_keys[N_SINGLE_KEYS] = { "pid", "tid", "stack" };

enum single_key single_key_find(const char *key)
{
	enum single_key found = 0;

	while (found < N_SINGLE_KEYS && strcasecmp(single_keys[found], key) != 0)
		found++;
	return found;
}

int ids_add(struct ids *ids, const char *list, struct error *error)
{
	AUTO(string) copy = xstrdup(list);
	size_t before = ids->count;

	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ", \t\n");
		uint64_t id;

		if (!*word)
			continue;
		if (parse_count(word, 1, INT32_MAX, &id, error) < 0)
			return -EINVAL;
		if (ids->count == IDS_MAX)
			return fail(error, -EINVAL, "there are more than %d ids", IDS_MAX);
		ids->values = grow(ids->values, ids->count, sizeof(*ids->values));
		ids->values[ids->count++] = (uint32_t)id;
	}
	return ids->count > before ? 0
				   : fail(error, -EINVAL, "the list is empty; write one such as 1204,1207");
}

bool ids_have(const struct ids *ids, uint32_t id)
{
	for (size_t i = 0; i < ids->count; i++)
		if (ids->values[i] == id)
			return true;
	return false;
}
