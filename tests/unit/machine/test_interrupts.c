// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/interrupts.h"
#include "tests/unit/support/support.h"

static void check(const char *text, const char *columns, const uint32_t expected[4])
{
	uint32_t counts[4] = { 9, 9, 9, 9 };
	struct cpuset listed;

	interrupts_parse(text, 4, counts, &listed);
	assert_cpus(&listed, columns);
	assert_memory_equal(counts, expected, sizeof(counts));
}

TEST(x86_adds_three_rows_and_leaves_out_tlb)
{
	check("      CPU0  CPU1\n"
	      "  0:    44     0   IO-APIC   2-edge      timer\n"
	      "LOC:  9000  9000   Local timer interrupts\n"
	      "IWI:     1     2   IRQ work interrupts\n"
	      "RES:    10    20   Rescheduling interrupts\n"
	      "CAL:   100   200   Function call interrupts\n"
	      "TLB:    50    60   TLB shootdowns\n"
	      "ERR:     0\n",
	      "0-1", (uint32_t[4]){ 111, 222 });
}

TEST(arm64_rows_are_known_by_their_description)
{
	check("       CPU0  CPU1\n"
	      " 11:   9000  9000   GICv3  27 Level     arch_timer\n"
	      "IPI0:    10    20   Rescheduling interrupts\n"
	      "IPI1:   100   200   Function call interrupts\n"
	      "IPI2:     7     7   CPU stop interrupts\n"
	      "IPI4:    70    70   Timer broadcast interrupts\n"
	      "IPI5:     1     2   IRQ work interrupts",
	      "0-1", (uint32_t[4]){ 111, 222 });
}

TEST(offline_cpus_have_no_column_and_unknown_ones_no_count)
{
	check("     CPU0  CPU3  CPU10\nCAL:    5     6      7   Function call interrupts\n", "0,3",
	      (uint32_t[4]){ 5, 0, 0, 6 });
}

TEST(sums_wrap_as_the_kernels_counters_do)
{
	check(" CPU0\nRES: 4294967295  Rescheduling interrupts\nCAL: 3  Function call interrupts\n", "0",
	      (uint32_t[4]){ 2 });
}

TEST(empty_text_and_short_rows_count_nothing_more)
{
	check("", "", (uint32_t[4]){ 0 });
	check(" CPU0 CPU1\nCAL: 3  Function call interrupts\n 24: 8 8 edge\n", "0-1", (uint32_t[4]){ 3 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_adds_three_rows_and_leaves_out_tlb),
		cmocka_unit_test(arm64_rows_are_known_by_their_description),
		cmocka_unit_test(offline_cpus_have_no_column_and_unknown_ones_no_count),
		cmocka_unit_test(sums_wrap_as_the_kernels_counters_do),
		cmocka_unit_test(empty_text_and_short_rows_count_nothing_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
