// SPDX-License-Identifier: GPL-2.0-or-later
/* cmocka, and what several unit tests need beside it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/cpuset.h"

/* cmocka's fail() gives way to the project's, so tests use assertions and never fail_msg(). */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#pragma pop_macro("fail")

/* cmocka 2 deprecates the name that cmocka 1 has for it. */
#ifndef assert_int_in_range
#define assert_int_in_range assert_in_range
#endif

#define TEST(name) static void name(UNUSED void **state)
/* Runs a test inside a new, empty folder, which is removed afterwards. */
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

#define assert_contains(text, part) assert_string_equal(strstr((text), (part)) ? (part) : (text), (part))
#define assert_cpus(set, list)                                                                               \
	do {                                                                                                 \
		AUTO(string) formatted_ = cpuset_format(set);                                                \
		assert_string_equal(formatted_, (list));                                                     \
	} while (0)

int scratch_enter(void **state);
int scratch_leave(void **state);
/* Makes the folders that lead to the file too. */
void put_file(const char *path, const char *text);

struct cpuset cpus_of(const char *list);
/* The same sequence in every run of a program. */
unsigned int random_below(unsigned int bound);
/* Fills `size` bytes with a string of random length, drawn from `alphabet`. */
void random_text(char *out, size_t size, const char *alphabet);
