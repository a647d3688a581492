// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/user_stack.h"
#include "tests/unit/support/support.h"

static void expect(const char *stack, const char *caller, const char *summary)
{
	AUTO(string) copy = xstrdup(stack);
	AUTO(json) frames = json_new_array();

	for (char *rest = copy; rest;)
		json_push_text(frames, "%s", strsep(&rest, ";"));

	AUTO(string) found = user_stack_caller(stack);
	AUTO(string) summed = user_stack_summary(frames);

	assert_string_equal(found ?: "(none)", caller ?: "(none)");
	assert_string_equal(summed, summary);
}

TEST(the_caller_is_the_first_function_outside_the_runtime)
{
	expect("munmap in libc.so.6;0x9a1 in libc.so.6 (build id ab);free in libc.so.6;rotate_log in gw at "
	       "gw.c:42;main in gw",
	       "rotate_log", "rotate_log > free > munmap (gw.c:42)");
	expect("munmap in libc.so.6;unmap_ring in gw;main in gw", "unmap_ring", "unmap_ring > munmap");
	expect("raw_call in gw;main in gw", "raw_call", "raw_call");
	expect("munmap in libc.so.6;free in libc.so.6;std::vector<int>::~vector in gw;Book::clear in gw",
	       "Book::clear", "Book::clear > std::vector<int>::~vector > munmap");
}

TEST(an_allocator_that_is_linked_in_is_no_caller)
{
	expect("madvise in gw;pages_purge in gw;arena_decay in gw;operator delete[] in gw;resize in gw",
	       "resize", "resize > operator delete[] > madvise");
}

TEST(a_stack_within_the_runtime_has_no_caller)
{
	expect("madvise in libc.so.6;0x71 in libjemalloc.so.2;start_thread in libc.so.6", NULL,
	       "start_thread > madvise");
}

TEST(a_stripped_function_goes_by_its_file_and_offset)
{
	expect("munmap in libc.so.6;0x11a9 in gw (build id ab12)", "gw+0x11a9", "gw+0x11a9 > munmap");
}

TEST(a_name_can_look_like_the_rest_of_a_frame)
{
	expect("get in cache at line:3 in [jit]", "get in cache at line:3", "get in cache at line:3");
}

TEST(what_a_signal_interrupted_is_no_caller)
{
	expect("munmap in libc.so.6;on_alarm in gw;[signal];free in libc.so.6;main in gw", "on_alarm",
	       "on_alarm > munmap");
	expect("munmap in libc.so.6;free in libc.so.6;[signal];main in gw", NULL, "free > munmap");
}

TEST(a_name_that_starts_like_the_runtimes_is_a_caller)
{
	expect("munmap in libc.so.6;mmap_cache_evict in gw;main in gw", "mmap_cache_evict",
	       "mmap_cache_evict > munmap");
	expect("munmap in libc.so.6;0x32 in syscall.so;main in gw", "syscall.so+0x32",
	       "syscall.so+0x32 > munmap");
}

TEST(a_lambda_goes_by_the_function_that_it_is_inlined_into)
{
	expect("free in libc.so.6;std::thread::_State_impl<f>::_M_run in gw;0xd4 in libstdc++.so.6",
	       "std::thread::_State_impl<f>::_M_run", "std::thread::_State_impl<f>::_M_run > free");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_caller_is_the_first_function_outside_the_runtime),
		cmocka_unit_test(an_allocator_that_is_linked_in_is_no_caller),
		cmocka_unit_test(a_stack_within_the_runtime_has_no_caller),
		cmocka_unit_test(a_stripped_function_goes_by_its_file_and_offset),
		cmocka_unit_test(a_name_can_look_like_the_rest_of_a_frame),
		cmocka_unit_test(what_a_signal_interrupted_is_no_caller),
		cmocka_unit_test(a_name_that_starts_like_the_runtimes_is_a_caller),
		cmocka_unit_test(a_lambda_goes_by_the_function_that_it_is_inlined_into),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
