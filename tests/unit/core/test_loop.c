// SPDX-License-Identifier: GPL-2.0-or-later
#include <glob.h>
#include <unistd.h>

#include "daemon/core/loop.h"
#include "tests/unit/support/support.h"

/* From this version on libuv always makes a ring, but of a kind that flips no static key. */
#define LIBUV_1_49 0x013100

TEST(an_older_libuv_makes_no_io_uring_even_if_the_environment_asks_for_it)
{
	uv_loop_t loop;
	glob_t descriptors;

	assert_int_equal(setenv("UV_USE_IO_URING", "1", true), 0);
	assert_int_equal(loop_init(&loop), 0);
	assert_string_equal(getenv("UV_USE_IO_URING"), "0");
	assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &descriptors), 0);
	for (size_t i = 0; uv_version() < LIBUV_1_49 && i < descriptors.gl_pathc; i++) {
		char target[64] = "";

		if (readlink(descriptors.gl_pathv[i], target, sizeof(target) - 1) > 0)
			assert_null(strstr(target, "io_uring"));
	}
	globfree(&descriptors);
	assert_int_equal(loop_close(&loop), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_older_libuv_makes_no_io_uring_even_if_the_environment_asks_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
