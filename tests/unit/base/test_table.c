// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/table.h"
#include "tests/unit/support/support.h"

#define LIMIT 16

struct entry {
	unsigned int key;
	unsigned int value;
};

/* What the table must hold, oldest first. */
struct model {
	struct entry entries[LIMIT];
	size_t count;
};

static struct entry model_remove(struct model *model, size_t index)
{
	struct entry removed = model->entries[index];

	memmove(&model->entries[index], &model->entries[index + 1],
		(--model->count - index) * sizeof(removed));
	return removed;
}

static void assert_same(const struct table *table, const struct model *model)
{
	size_t index = 0;

	assert_int_equal(table_count(table), model->count);
	TABLE_FOREACH (struct entry, entry, table)
		assert_memory_equal(entry, &model->entries[index++], sizeof(*entry));
	assert_int_equal(index, model->count);
}

TEST(random_operations_agree_with_an_array)
{
	AUTO(table) table = table_new(sizeof(unsigned int), sizeof(struct entry), LIMIT);
	struct model model = { 0 };

	for (unsigned int round = 1; round < 20000; round++) {
		unsigned int key = random_below(2 * LIMIT);
		struct entry *entry = table_find(table, &key);
		size_t index = 0;

		while (index < model.count && model.entries[index].key != key)
			index++;
		assert_int_equal(entry != NULL, index < model.count);
		if (!entry) {
			if (model.count == LIMIT) {
				assert_null(table_put(table, &key));
				model_remove(&model, 0);
			}
			entry = table_put_evicting(table, &key);
			assert_int_equal(entry->value, 0);
			entry->value = round;
			model.entries[model.count++] = *entry;
		} else if (random_below(2)) {
			table_remove(table, entry);
			model_remove(&model, index);
		} else {
			struct entry touched = model_remove(&model, index);

			model.entries[model.count++] = touched;
			table_touch(table, entry);
			assert_ptr_equal(table_put(table, &key), entry);
		}
		assert_same(table, &model);
	}
}

TEST(a_loop_may_remove_its_entry_and_a_cleared_table_is_usable)
{
	AUTO(table) table = table_new(sizeof(unsigned int), sizeof(struct entry), LIMIT);
	unsigned int key;

	for (key = 0; key < 4; key++)
		table_put(table, &key);
	TABLE_FOREACH (struct entry, entry, table)
		if (entry->key % 2 == 0)
			table_remove(table, entry);
	assert_same(table, &(struct model){ { { 1, 0 }, { 3, 0 } }, 2 });
	table_clear(table);
	table_put(table, &key);
	assert_same(table, &(struct model){ { { 4, 0 } }, 1 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_operations_agree_with_an_array),
		cmocka_unit_test(a_loop_may_remove_its_entry_and_a_cleared_table_is_usable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
