// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/table.h"

#include "common/base/hash.h"

struct node {
	UT_hash_handle hh;
	uint64_t entry[];
};

struct table {
	/* The first has an empty key and is no entry. uthash frees its buckets with the last node, and many
	 * tables go from none to one entry and back for every event. */
	struct node *nodes;
	/* Removed nodes, chained through hh.next, so that steady use allocates nothing. */
	struct node *spare;
	/* The node found last, or NULL. A storm asks for one key over and over. */
	struct node *latest;
	unsigned int key_size;
	size_t entry_size;
	size_t limit;
};

static struct node *node_of(const void *entry)
{
	return (struct node *)((const char *)entry - offsetof(struct node, entry));
}

static void *entry_of(struct node *node)
{
	return node ? node->entry : NULL;
}

static void add_anchor(struct table *table)
{
	struct node *anchor = NEW(struct node, 1);

	HASH_ADD_KEYPTR(hh, table->nodes, "", 0, anchor);
}

struct table *table_new(size_t key_size, size_t entry_size, size_t limit)
{
	struct table *table = NEW(struct table, 1);

	table->key_size = (unsigned int)key_size;
	table->entry_size = entry_size;
	table->limit = limit;
	add_anchor(table);
	return table;
}

static void free_chain(struct node *node)
{
	while (node) {
		struct node *next = node->hh.next;

		free(node);
		node = next;
	}
}

static void free_nodes(struct table *table)
{
	struct node *first = table->nodes;

	table->latest = NULL;
	HASH_CLEAR(hh, table->nodes);
	free_chain(first);
	free_chain(TAKE(table->spare));
}

void table_clear(struct table *table)
{
	free_nodes(table);
	add_anchor(table);
}

void table_free(struct table *table)
{
	if (table)
		free_nodes(table);
	free(table);
}

static void *search(struct table *table, const void *key)
{
	HASH_FIND(hh, table->nodes, key, table->key_size, table->latest);
	return entry_of(table->latest);
}

void *table_find(struct table *table, const void *key)
{
	if (table->latest && memcmp(table->latest->entry, key, table->key_size) == 0)
		return table->latest->entry;
	return table->nodes && table->nodes->hh.next ? search(table, key) : NULL;
}

static void link_node(struct table *table, struct node *node)
{
	HASH_ADD_KEYPTR(hh, table->nodes, node->entry, table->key_size, node);
}

void *table_put(struct table *table, const void *key)
{
	void *entry = table_find(table, key);

	if (entry || table_is_full(table))
		return entry;

	struct node *node = table->spare;

	if (node)
		table->spare = node->hh.next;
	else
		node = must(malloc(sizeof(*node) + table->entry_size));
	memset(node->entry, 0, table->entry_size);
	memcpy(node->entry, key, table->key_size);
	link_node(table, node);
	return node->entry;
}

void *table_put_evicting(struct table *table, const void *key)
{
	void *entry = table_put(table, key);

	if (entry)
		return entry;
	table_remove(table, table_first(table));
	return table_put(table, key);
}

void table_remove(struct table *table, void *entry)
{
	struct node *node = node_of(entry);

	HASH_DELETE(hh, table->nodes,
		    node); /* NOLINT(clang-analyzer-core.NullDereference): it holds `node` */
	table->latest = NULL;
	node->hh.next = table->spare;
	table->spare = node;
}

void table_touch(struct table *table, void *entry)
{
	struct node *node = node_of(entry);

	if (!node->hh.next)
		return;
	HASH_DELETE(hh, table->nodes, node);
	link_node(table, node);
}

size_t table_count(const struct table *table)
{
	return HASH_COUNT(table->nodes) - 1;
}

bool table_is_full(const struct table *table)
{
	return table_count(table) >= table->limit;
}

void *table_first(const struct table *table)
{
	return entry_of(table->nodes->hh.next);
}

void *table_next(const void *entry)
{
	return entry_of(node_of(entry)->hh.next);
}
