// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A hash table of fixed-size entries with a limit. An entry starts with its key, which is compared as
 * bytes and so must have no padding. Entries never move, and are kept in the order they were added.
 */
#pragma once

#include "common/base/util.h"

struct table;

struct table *table_new(size_t key_size, size_t entry_size, size_t limit);
void table_free(struct table *table);
DEFINE_AUTO(table, table_free);

void *table_find(struct table *table, const void *key);
/* Finds the entry or adds a zeroed one. NULL if it is new and the table is full. */
void *table_put(struct table *table, const void *key);
/* Like table_put(), but makes room by dropping the oldest entry. */
void *table_put_evicting(struct table *table, const void *key);
void table_remove(struct table *table, void *entry);
/* Makes the entry the newest. */
void table_touch(struct table *table, void *entry);
void table_clear(struct table *table);
size_t table_count(const struct table *table);
bool table_is_full(const struct table *table);
void *table_first(const struct table *table);
void *table_next(const void *entry);

/* Oldest first. The body may remove the current entry. */
#define TABLE_FOREACH(type, entry, table)                                                                    \
	for (typeof(type) *(entry) = table_first(table), *next_##entry;                                      \
	     (entry) && (next_##entry = table_next(entry), true); (entry) = next_##entry)
