// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An array that only grows, and whose entries can be found by key. An entry is a value followed by its key,
 * which is compared as bytes. It costs about 10 bytes more than its size, where one in a table costs 50, but
 * it moves when another is added.
 */
#pragma once

#include "common/base/util.h"

struct keyed_array;

/* Both sizes are multiples of 8, and the limit is below 2^31. */
struct keyed_array *keyed_array_new(size_t value_size, size_t key_size, size_t limit);
void keyed_array_free(struct keyed_array *array);
DEFINE_AUTO(keyed_array, keyed_array_free);

/* Finds the entry, or adds one with a zeroed value. NULL if it is new and the array is full. */
void *keyed_array_put(struct keyed_array *array, const void *key);
size_t keyed_array_count(const struct keyed_array *array);
/* In the order of adding. */
void *keyed_array_at(const struct keyed_array *array, size_t index);
