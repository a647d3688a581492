// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/support.h"
#include "unwinder/memory_map.h"

#define PROGRAM "100000-110000 r-xp 00001000 08:01 11   /opt/my app\n"
#define OTHERS                                                                                               \
	"120000-130000 rw-p 00000000 00:00 0 \nffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  "    \
	"[vsyscall]\n"
#define LIBRARY(inode) "200000-210000 r-xp 00000000 08:01 " #inode "   /lib/plugin.so\n"

static uint64_t inode_at(const struct memory_map *map, uint64_t address, uint64_t time_ns,
			 uint64_t code_pages)
{
	const struct mapping *mapping = memory_map_find(map, address, time_ns, code_pages);

	return mapping ? mapping->inode : 0;
}

TEST(a_first_reading_holds_for_an_earlier_copy_with_as_much_code)
{
	struct memory_map map = { 0 };

	memory_map_update(&map, PROGRAM OTHERS, 100);
	assert_int_equal(map.count, 1);
	assert_string_equal(map.mappings[0].path, "/opt/my app");
	assert_int_equal(inode_at(&map, 0x100000, 90, map.code_pages), 11);
	assert_int_equal(inode_at(&map, 0x100000, 90, map.code_pages + 1), 0);
	assert_int_equal(inode_at(&map, 0x110000, 90, map.code_pages), 0);
	assert_int_equal(inode_at(&map, 0x120000, 90, map.code_pages), 0);
	memory_map_clear(&map);
}

TEST(a_place_that_changed_between_two_readings_is_unknown_for_that_time)
{
	struct memory_map map = { 0 };

	memory_map_update(&map, PROGRAM LIBRARY(21), 100);
	memory_map_update(&map, PROGRAM LIBRARY(22), 200);
	assert_int_equal(inode_at(&map, 0x200000, 150, map.code_pages), 0);
	assert_int_equal(inode_at(&map, 0x100000, 150, 1), 11);
	memory_map_update(&map, PROGRAM LIBRARY(22), 300);
	assert_int_equal(inode_at(&map, 0x200000, 150, map.code_pages), 0);
	assert_int_equal(inode_at(&map, 0x200000, 250, map.code_pages), 22);
	memory_map_clear(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_first_reading_holds_for_an_earlier_copy_with_as_much_code),
		cmocka_unit_test(a_place_that_changed_between_two_readings_is_unknown_for_that_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
