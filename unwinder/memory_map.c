// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/memory_map.h"

#include <unistd.h>

static int compare_with_mapping(const void *key, const void *element)
{
	const struct mapping *wanted = key, *mapping = element;

	return (wanted->start >= mapping->end) - (wanted->end <= mapping->start);
}

static const struct mapping *find_overlap(const struct memory_map *map, uint64_t start, uint64_t end)
{
	const struct mapping wanted = { .start = start, .end = end };

	return map->count ? bsearch(&wanted, map->mappings, map->count, sizeof(wanted), compare_with_mapping)
			  : NULL;
}

static uint64_t take_number(char **rest, const char *ends, int base)
{
	return strtoull(strsep(rest, ends) ?: "", NULL, base);
}

/* "START-END rwxp OFFSET DEVICE INODE  PATH". Returns false unless it is of code. */
static bool parse_line(char *rest, struct mapping *mapping, bool *ret_is_writable)
{
	mapping->start = take_number(&rest, "-", 16);
	mapping->end = take_number(&rest, " ", 16);

	const char *rights = strsep(&rest, " ") ?: "";

	mapping->offset = take_number(&rest, " ", 16);
	(void)strsep(&rest, " ");
	mapping->inode = take_number(&rest, " ", 10);

	const char *path = rest ? rest + strspn(rest, " ") : "";

	/* That page is the kernel's, and is not counted. */
	if (!strchr(rights, 'x') || mapping->start >= mapping->end || streq(path, "[vsyscall]"))
		return false;
	*ret_is_writable = strchr(rights, 'w');
	mapping->path = xstrdup(path);
	return true;
}

/* A file's name changes when it is deleted. Anonymous memory has no identity to keep. */
static bool is_same(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && (!a->inode || a->start - a->offset == b->start - b->offset);
}

void memory_map_update(struct memory_map *map, const char *text, uint64_t now_ns)
{
	static uint64_t latest_serial;
	AUTO(string) copy = xstrdup(text);
	struct memory_map fresh = { 0 };

	for (char *rest = copy; rest;) {
		struct mapping mapping = { 0 };
		bool is_writable;

		if (!parse_line(strsep(&rest, "\n"), &mapping, &is_writable))
			continue;

		const struct mapping *before = find_overlap(map, mapping.start, mapping.end);
		bool stays = before && is_same(before, &mapping);

		mapping.serial = stays ? before->serial : ++latest_serial;
		mapping.since_ns = stays ? before->since_ns : now_ns;
		mapping.follows_other = stays ? before->follows_other : before != NULL;
		if (!is_writable)
			fresh.code_pages += (mapping.end - mapping.start) / (uint64_t)getpagesize();
		fresh.mappings = grow(fresh.mappings, fresh.count, sizeof(mapping));
		fresh.mappings[fresh.count++] = mapping;
	}
	memory_map_clear(map);
	*map = fresh;
}

void memory_map_clear(struct memory_map *map)
{
	for (size_t i = 0; i < map->count; i++)
		free(map->mappings[i].path);
	free(map->mappings);
	*map = (struct memory_map){ 0 };
}

const struct mapping *memory_map_find(const struct memory_map *map, uint64_t address, uint64_t time_ns,
				      uint64_t code_pages)
{
	const struct mapping *mapping = find_overlap(map, address, address + 1);

	if (!mapping || mapping->since_ns <= time_ns)
		return mapping;
	return map->code_pages == code_pages && !mapping->follows_other ? mapping : NULL;
}
