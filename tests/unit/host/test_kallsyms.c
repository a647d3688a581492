// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/kallsyms.h"
#include "tests/unit/support/support.h"

TEST(an_address_finds_the_function_that_holds_it)
{
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = {
		{ 0x10, "-" },
		{ 0xffffffff80ffffff, "-" },
		{ 0xffffffff81000000, "first" },
		{ 0xffffffff810000ff, "first" },
		{ 0xffffffff81000100, "ipi_mb.cold" },
		{ 0xffffffff81000210, "weak" },
		{ 0xffffffff81000300, "-" },
		{ 0xffffffff81000410, "-" },
		{ 0xffffffffc0000010, "earlier" },
		{ 0xffffffffc0001010, "later" },
		{ 0xffffffffc0100000, "-" },
	};
	AUTO(kallsyms) symbols = NULL;
	struct error error;

	put_file("kallsyms", "0000000000000000 A fixed_percpu_data\n"
			     "ffffffff81000000 T first\n"
			     "ffffffff81000000 T alias\n"
			     "ffffffff810000f0 t __pfx_ipi_mb\n"
			     "ffffffff81000100 t ipi_mb.cold\n"
			     "\nnonsense\nffffffff81000180\n"
			     "ffffffff81000200 W weak\n"
			     "ffffffff81000300 D data\n"
			     "ffffffff81000400 b more_data\n"
			     "ffffffffc0001000 t later\t[kvm]\n"
			     "ffffffffc0000000 t earlier\t[kvm]");
	assert_int_equal(kallsyms_load("kallsyms", &symbols, &error), 0);
	FOREACH (c, cases)
		assert_string_equal(kallsyms_find(symbols, c->address) ?: "-", c->name);
}

TEST(a_missing_file_or_hidden_addresses_say_what_to_change)
{
	AUTO(kallsyms) symbols = NULL;
	struct error error;

	assert_int_equal(kallsyms_load("kallsyms", &symbols, &error), -EIO);
	assert_contains(error.text, "CONFIG_KALLSYMS");
	put_file("kallsyms", "0000000000000000 T first\n0000000000000000 t second\n");
	assert_int_equal(kallsyms_load("kallsyms", &symbols, &error), -EPERM);
	assert_contains(error.text, "CAP_SYSLOG");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_address_finds_the_function_that_holds_it),
		scratch_test(a_missing_file_or_hidden_addresses_say_what_to_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
