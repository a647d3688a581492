// SPDX-License-Identifier: GPL-2.0-or-later
/* Open addressing, with each key's hash in its slot: a search reads no entry but the one that it finds. */
#include "common/base/table.h"

#include "common/base/hash.h"

#define FIRST_SLOTS 8
#define BLOCK_BYTES_MAX ((size_t)32 * 1024)

struct node {
	/* By age. */
	struct node *next, *previous;
	uint64_t entry[];
};

struct slot {
	struct node *node;
	uint64_t hash;
};

/* Nodes are cut from these. */
struct block {
	struct block *next;
	uint64_t words[];
};

struct table {
	/* The node found last, or NULL. A storm asks for one key over and over. */
	struct node *latest;
	size_t key_size, node_size, count, limit;
	/* Their number is a power of two, and two thirds at most are in use. NULL before the first entry. */
	struct slot *slots;
	size_t mask;
	struct node *oldest, *newest;
	/* Removed nodes, so that steady use allocates nothing. */
	struct node *spare;
	struct block *blocks;
	/* What is left of the newest block. */
	char *uncut;
	size_t n_uncut;
};

static struct node *node_of(const void *entry)
{
	return (struct node *)((const char *)entry - offsetof(struct node, entry));
}

static void *entry_of(struct node *node)
{
	return node ? node->entry : NULL;
}

struct table *table_new(size_t key_size, size_t entry_size, size_t limit)
{
	struct table *table = NEW(struct table, 1);

	table->key_size = key_size;
	table->node_size = sizeof(struct node) + roundup(entry_size, sizeof(uint64_t));
	table->limit = limit;
	return table;
}

void table_clear(struct table *table)
{
	for (struct block *block = table->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	free(table->slots);
	*table = (struct table){ .key_size = table->key_size,
				 .node_size = table->node_size,
				 .limit = table->limit };
}

void table_free(struct table *table)
{
	if (table)
		table_clear(table);
	free(table);
}

static inline uint64_t hash_of(const struct table *table, const void *key)
{
	if (table->key_size == sizeof(uint32_t))
		return XXH3_64bits(key, sizeof(uint32_t));
	if (table->key_size == sizeof(uint64_t))
		return XXH3_64bits(key, sizeof(uint64_t));
	return XXH3_64bits(key, table->key_size);
}

static inline bool has_key(const struct table *table, const struct node *node, const void *key)
{
	if (table->key_size == sizeof(uint32_t))
		return memcmp(node->entry, key, sizeof(uint32_t)) == 0;
	if (table->key_size == sizeof(uint64_t))
		return memcmp(node->entry, key, sizeof(uint64_t)) == 0;
	return memcmp(node->entry, key, table->key_size) == 0;
}

/* The slot that has the key, or the empty one where it belongs. */
static inline struct slot *find_slot(const struct table *table, const void *key, uint64_t hash)
{
	for (size_t i = hash;; i++) {
		struct slot *slot = &table->slots[i & table->mask];

		if (!slot->node || (slot->hash == hash && has_key(table, slot->node, key)))
			return slot;
	}
}

/* Apart, so that the quick ways out of table_find() save no registers. */
__attribute__((noinline)) static void *search(struct table *table, const void *key)
{
	return entry_of(table->latest = find_slot(table, key, hash_of(table, key))->node);
}

void *table_find(struct table *table, const void *key)
{
	if (table->count == 0)
		return NULL;
	return table->latest && has_key(table, table->latest, key) ? table->latest->entry
								   : search(table, key);
}

static void double_slots(struct table *table)
{
	struct slot *old = table->slots;
	size_t n_old = old ? table->mask + 1 : 0;

	table->mask = MAX(2 * n_old, FIRST_SLOTS) - 1;
	table->slots = NEW(struct slot, table->mask + 1);
	for (size_t i = 0; i < n_old; i++) {
		size_t at = old[i].hash & table->mask;

		if (!old[i].node)
			continue;
		while (table->slots[at].node)
			at = (at + 1) & table->mask;
		table->slots[at] = old[i];
	}
	free(old);
}

static struct node *new_node(struct table *table)
{
	struct node *node = table->spare;

	if (node) {
		table->spare = node->next;
		return node;
	}
	if (table->n_uncut == 0) {
		size_t n_nodes = 1 + MIN(table->count, BLOCK_BYTES_MAX / table->node_size);
		struct block *block = must(malloc(sizeof(*block) + n_nodes * table->node_size));

		block->next = table->blocks;
		table->blocks = block;
		table->uncut = (char *)block->words;
		table->n_uncut = n_nodes;
	}
	node = (struct node *)table->uncut;
	table->uncut += table->node_size;
	table->n_uncut--;
	return node;
}

static void link_newest(struct table *table, struct node *node)
{
	node->next = NULL;
	node->previous = table->newest;
	*(table->newest ? &table->newest->next : &table->oldest) = node;
	table->newest = node;
}

static void unlink_node(struct table *table, struct node *node)
{
	*(node->previous ? &node->previous->next : &table->oldest) = node->next;
	*(node->next ? &node->next->previous : &table->newest) = node->previous;
}

__attribute__((noinline)) static void *search_or_add(struct table *table, const void *key)
{
	if (3 * (table->count + 1) > 2 * table->mask)
		double_slots(table);

	uint64_t hash = hash_of(table, key);
	struct slot *slot = find_slot(table, key, hash);

	if (!slot->node && !table_is_full(table)) {
		struct node *node = new_node(table);

		memset(node, 0, table->node_size);
		memcpy(node->entry, key, table->key_size);
		link_newest(table, node);
		*slot = (struct slot){ node, hash };
		table->count++;
	}
	return entry_of(table->latest = slot->node);
}

void *table_put(struct table *table, const void *key)
{
	return table->latest && has_key(table, table->latest, key) ? table->latest->entry
								   : search_or_add(table, key);
}

void *table_put_evicting(struct table *table, const void *key)
{
	void *entry = table_put(table, key);

	if (entry)
		return entry;
	table_remove(table, table_first(table));
	return table_put(table, key);
}

/* Invariant: no empty slot lies between a node's slot and the one that its hash names. */
static void empty_slot(struct table *table, size_t hole)
{
	size_t mask = table->mask;

	for (size_t at = (hole + 1) & mask; table->slots[at].node; at = (at + 1) & mask)
		if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	table->slots[hole].node = NULL;
}

void table_remove(struct table *table, void *entry)
{
	struct node *node = node_of(entry);
	size_t at = hash_of(table, entry) & table->mask;

	while (table->slots[at].node != node)
		at = (at + 1) & table->mask;
	empty_slot(table, at);
	unlink_node(table, node);
	table->count--;
	table->latest = NULL;
	node->next = table->spare;
	table->spare = node;
}

void table_touch(struct table *table, void *entry)
{
	unlink_node(table, node_of(entry));
	link_newest(table, node_of(entry));
}

size_t table_count(const struct table *table)
{
	return table->count;
}

bool table_is_full(const struct table *table)
{
	return table->count >= table->limit;
}

void *table_first(const struct table *table)
{
	return entry_of(table->oldest);
}

void *table_next(const void *entry)
{
	return entry_of(node_of(entry)->next);
}
