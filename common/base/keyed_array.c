// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/keyed_array.h"

#include "common/base/hash.h"

struct keyed_array {
	size_t value_size, key_size, limit;
	char *entries;
	size_t count, capacity;
	/* The entry after the one found last. Keys tend to come round in the order of their adding. */
	size_t guess;
	/* Each is an entry's index plus one, or 0. Their number is a power of two, and half at most are in
	 * use. */
	uint32_t *slots;
	size_t n_slots;
};

struct keyed_array *keyed_array_new(size_t value_size, size_t key_size, size_t limit)
{
	struct keyed_array *array = NEW(struct keyed_array, 1);

	*array = (struct keyed_array){ value_size, key_size, limit, .slots = NEW(uint32_t, 2), .n_slots = 2 };
	return array;
}

void keyed_array_free(struct keyed_array *array)
{
	if (!array)
		return;
	free(array->entries);
	free(array->slots);
	free(array);
}

size_t keyed_array_count(const struct keyed_array *array)
{
	return array->count;
}

void *keyed_array_at(const struct keyed_array *array, size_t index)
{
	return array->entries + index * (array->value_size + array->key_size);
}

static void *key_at(const struct keyed_array *array, size_t index)
{
	return (char *)keyed_array_at(array, index) + array->value_size;
}

/* By words, as the key was just written so: memcmp() reads wider, and has to wait for those writes. */
static bool has_key(const struct keyed_array *array, size_t index, const char *key)
{
	const char *own = key_at(array, index);

	for (size_t at = 0; at < array->key_size; at += sizeof(uint64_t))
		if (memcmp(own + at, key + at, sizeof(uint64_t)) != 0)
			return false;
	return true;
}

/* The slot that has the key, or the empty one where it belongs. */
static uint32_t *find_slot(const struct keyed_array *array, const void *key)
{
	for (size_t i = XXH3_64bits(key, array->key_size);; i++) {
		uint32_t *slot = &array->slots[i & (array->n_slots - 1)];

		if (!*slot || has_key(array, *slot - 1, key))
			return slot;
	}
}

static void double_slots(struct keyed_array *array)
{
	free(array->slots);
	array->n_slots *= 2;
	array->slots = NEW(uint32_t, array->n_slots);
	for (uint32_t i = 0; i < array->count; i++)
		*find_slot(array, key_at(array, i)) = i + 1;
}

__attribute__((noinline)) static void *find_or_add(struct keyed_array *array, const void *key)
{
	uint32_t *slot = find_slot(array, key);
	size_t index = array->count;

	array->guess = *slot;
	if (*slot)
		return keyed_array_at(array, *slot - 1);
	if (index == array->limit)
		return NULL;
	if (index == array->capacity) {
		array->capacity = MIN(array->limit, index + index / 2 + 16);
		array->entries = must(
			reallocarray(array->entries, array->capacity, array->value_size + array->key_size));
	}
	memset(keyed_array_at(array, index), 0, array->value_size);
	memcpy(key_at(array, index), key, array->key_size);
	*slot = (uint32_t)++array->count;
	if (array->count > array->n_slots / 2)
		double_slots(array);
	return keyed_array_at(array, index);
}

void *keyed_array_put(struct keyed_array *array, const void *key)
{
	if (array->guess < array->count && has_key(array, array->guess, key))
		return keyed_array_at(array, array->guess++);
	return find_or_add(array, key);
}
