// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/interrupts.h"
#include "daemon/host/interrupt_counts.h"
#include "tests/unit/support/support.h"

static void check(const char *text, const char *columns, const uint32_t expected[4])
{
	AUTO(interrupt_counts) counts = interrupt_counts_new(4);
	struct cpuset listed = { 0 };

	interrupt_counts_update(counts, text);
	for (unsigned int cpu = 0; cpu < 4; cpu++) {
		assert_int_equal(interrupt_counts_of(counts, CLASS_SENT, cpu), expected[cpu]);
		if (interrupt_counts_have(counts, cpu))
			cpuset_add(&listed, cpu);
	}
	assert_cpus(&listed, columns);
}

static uint32_t others_after(struct interrupt_counts *counts, const char *rows)
{
	AUTO(string) text = xasprintf("  CPU0  CPU1\n%s", rows);

	interrupt_counts_update(counts, text);
	return interrupt_counts_of(counts, CLASS_LOCAL, 1);
}

TEST(every_other_row_counts_once)
{
	AUTO(interrupt_counts) counts = interrupt_counts_new(2);

	assert_int_equal(others_after(counts, " 24: 5 1   PCI-MSI 1-edge      eth0\n"
					      "NMI: 5 20   Non-maskable interrupts\n"
					      "LOC: 5 300   Local timer interrupts\n"
					      "PMI: 5 20   Performance monitoring interrupts\n"
					      "RTR: 5 7   APIC ICR read retries\n"
					      "CAL: 5 7   Function call interrupts\n"
					      "HYP: 5 4000   Hypervisor callback interrupts\n"),
			 4321);
}

TEST(a_device_that_goes_or_is_replaced_takes_nothing_back)
{
	AUTO(interrupt_counts) counts = interrupt_counts_new(2);

	assert_int_equal(others_after(counts, " 24: 0 100   MSI  eth0\n 25: 0 4294967290   MSI  eth1\n"), 94);
	assert_int_equal(others_after(counts, " 25: 0 4   MSI  eth1\n"), 104);
	assert_int_equal(interrupt_counts_of_gone_rows(counts, CLASS_LOCAL, 1), 100);
	assert_int_equal(others_after(counts, " 24: 0 3   MSI  nvme0q1\n 25: 0 4   MSI  eth1\n"), 107);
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

/* `expected` has a line for each row: its label, kind, name, and counts for CPUs 0 and 1. */
static void check_rows(const char *text, const char *expected)
{
	static const char *const kind_names[] = {
		[INTERRUPT_IPI] = "ipi", [INTERRUPT_TIMER] = "timer", [INTERRUPT_OTHER] = "other"
	};
	struct interrupts_reader reader;
	struct interrupts_row row;
	char found[1024] = "";

	interrupts_begin(&reader, text);
	while (interrupts_next(&reader, &row)) {
		uint32_t counts[2] = { 0 };
		size_t used = strlen(found);

		interrupts_add_row(&reader, &row, 2, counts);
		snprintf(found + used, sizeof(found) - used, "%.*s %s '%.*s' %u %u\n", (int)row.label_length,
			 row.label, kind_names[row.kind], (int)row.name_length, row.name, counts[0],
			 counts[1]);
	}
	assert_string_equal(found, expected);
}

TEST(every_x86_row_has_a_name_and_a_kind)
{
	check_rows("           CPU0       CPU1       \n"
		   "  9:          4          5   IO-APIC   9-fasteoi   acpi, PCIe PME\n"
		   " 24:          6          7  PCI-MSI 512000-edge      Function call interrupts\n"
		   "NMI:          1          2   Non-maskable interrupts\n"
		   "LOC:       9000       9001   Local timer interrupts\n"
		   "CAL:        100        200   Function call interrupts\n"
		   "TLB:         50         60   TLB shootdowns\n"
		   "MCP:          3          3   Machine check polls\n"
		   "HVS:          8          9   Hyper-V stimer0 interrupts\n"
		   "ERR:          0\n"
		   "MIS:          0\n",
		   "9 other 'acpi, PCIe PME' 4 5\n"
		   "24 other 'Function call interrupts' 6 7\n"
		   "NMI other 'Non-maskable interrupts' 1 2\n"
		   "LOC timer 'Local timer interrupts' 9000 9001\n"
		   "CAL ipi 'Function call interrupts' 100 200\n"
		   "HVS other 'Hyper-V stimer0 interrupts' 8 9\n");
}

TEST(arm64_ipis_without_send_events_are_timers_or_others)
{
	check_rows("           CPU0       CPU1       \n"
		   " 11:       9000       9001     GICv3  27 Level     arch_timer\n"
		   "IPI0:        10         20       Rescheduling interrupts\n"
		   "IPI2:         1          2       CPU stop interrupts\n"
		   "IPI4:        70         71       Timer broadcast interrupts\n"
		   "IPI5:         3          4       IRQ work interrupts\n"
		   "IPI6:         5          6       CPU backtrace interrupts\n"
		   "Err:          0\n",
		   "11 timer 'arch_timer' 9000 9001\n"
		   "IPI0 ipi 'Rescheduling interrupts' 10 20\n"
		   "IPI2 other 'CPU stop interrupts' 1 2\n"
		   "IPI4 timer 'Timer broadcast interrupts' 70 71\n"
		   "IPI5 ipi 'IRQ work interrupts' 3 4\n"
		   "IPI6 other 'CPU backtrace interrupts' 5 6\n");
}

TEST(a_short_row_takes_nothing_from_the_next)
{
	check_rows(" CPU0 CPU1\nNMI: 3 \n 24: 8 9  edge  eth0\n", "NMI other '' 3 0\n24 other 'eth0' 8 9\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_adds_three_rows_and_leaves_out_tlb),
		cmocka_unit_test(arm64_rows_are_known_by_their_description),
		cmocka_unit_test(offline_cpus_have_no_column_and_unknown_ones_no_count),
		cmocka_unit_test(sums_wrap_as_the_kernels_counters_do),
		cmocka_unit_test(empty_text_and_short_rows_count_nothing_more),
		cmocka_unit_test(every_x86_row_has_a_name_and_a_kind),
		cmocka_unit_test(arm64_ipis_without_send_events_are_timers_or_others),
		cmocka_unit_test(a_short_row_takes_nothing_from_the_next),
		cmocka_unit_test(every_other_row_counts_once),
		cmocka_unit_test(a_device_that_goes_or_is_replaced_takes_nothing_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
