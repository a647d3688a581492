// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/names.h"

#include <stdatomic.h>

#include "common/base/hash.h"
#include "common/base/text.h"

struct name {
	UT_hash_handle hh;
	bool marked;
	bool pinned;
	char text[];
};

struct names {
	struct name *all;
	const char *other;
	size_t unpinned;
	size_t limit;
	size_t sweep_at;
	uint64_t epoch;
};

static _Atomic uint64_t latest_epoch;

static struct name *name_of(const char *text)
{
	return (struct name *)(text - offsetof(struct name, text));
}

static struct name *find(const struct names *names, const char *text, size_t length)
{
	struct name *name;

	HASH_FIND(hh, names->all, text, (unsigned int)length, name);
	return name;
}

static const char *intern(struct names *names, const char *raw, size_t raw_length, bool past_limit)
{
	/* Escaping is idempotent, so text that is already in the table needs none. */
	struct name *name = find(names, raw, raw_length);
	char text[NAME_MAX_BYTES];

	if (name)
		return name->text;

	size_t length = text_escape(text, sizeof(text), raw, raw_length);

	name = find(names, text, length);
	if (name)
		return name->text;
	if (names->unpinned >= names->limit && !past_limit)
		return names->other;
	name = must(calloc(1, sizeof(*name) + length + 1));
	memcpy(name->text, text, length);
	HASH_ADD_KEYPTR(hh, names->all, name->text, (unsigned int)length, name);
	names->unpinned++;
	return name->text;
}

const char *names_intern_bytes(struct names *names, const char *text, size_t length)
{
	return intern(names, text, strnlen(text, length), false);
}

const char *names_intern(struct names *names, const char *text)
{
	return text ? intern(names, text, strlen(text), false) : NULL;
}

const char *names_pin(struct names *names, const char *text)
{
	struct name *name = name_of(intern(names, text, strlen(text), true));

	if (!name->pinned)
		names->unpinned--;
	name->pinned = true;
	return name->text;
}

static void plan_sweep(struct names *names)
{
	names->sweep_at = MIN(names->limit, names->unpinned + names->limit / 16);
}

struct names *names_new(size_t limit)
{
	struct names *names = NEW(struct names, 1);

	names->limit = limit;
	names->epoch = ++latest_epoch;
	names->other = names_pin(names, NAME_OTHER);
	plan_sweep(names);
	return names;
}

void names_free(struct names *names)
{
	if (!names)
		return;

	struct name *name = names->all;

	HASH_CLEAR(hh, names->all);
	while (name) {
		struct name *next = name->hh.next;

		free(name);
		name = next;
	}
	free(names);
}

bool names_want_sweep(const struct names *names)
{
	return names->unpinned >= names->sweep_at;
}

void names_mark(const char *name)
{
	if (name)
		name_of(name)->marked = true;
}

uint64_t names_epoch(const struct names *names)
{
	return names->epoch;
}

void names_sweep(struct names *names)
{
	size_t before = names->unpinned;

	for (struct name *name = names->all, *next; name; name = next) {
		next = name->hh.next;
		if (name->marked || name->pinned) {
			name->marked = false;
			continue;
		}
		HASH_DELETE(hh, names->all,
			    name); /* NOLINT(clang-analyzer-core.NullDereference): it holds `name` */
		free(name);
		names->unpinned--;
	}
	if (names->unpinned < before)
		names->epoch = ++latest_epoch;
	plan_sweep(names);
}
