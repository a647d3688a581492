// SPDX-License-Identifier: GPL-2.0-or-later
#include <glob.h>
#include <unistd.h>

#include "daemon/core/loop.h"
#include "tests/unit/support/support.h"

/* Only libuv 1.45 and later would make one, and they go by the variable. */
TEST(the_loop_makes_no_io_uring_even_if_the_environment_asks_for_it)
{
	uv_loop_t loop;
	glob_t descriptors;

	assert_int_equal(setenv("UV_USE_IO_URING", "1", true), 0);
	assert_int_equal(loop_init(&loop), 0);
	assert_string_equal(getenv("UV_USE_IO_URING"), "0");
	assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &descriptors), 0);
	for (size_t i = 0; i < descriptors.gl_pathc; i++) {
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
		cmocka_unit_test(the_loop_makes_no_io_uring_even_if_the_environment_asks_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
