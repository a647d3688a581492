// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "daemon/core/log.h"
#include "tests/unit/support/support.h"

#define MESSAGES 10000

/* Standard error is a pipe that no one reads until all are logged, so a logger that waits would hang. */
TEST(a_log_that_takes_nothing_holds_no_one_up_and_every_message_is_written_or_counted)
{
	int ends[2], original = dup(STDERR_FILENO);
	unsigned long written = 0, dropped = 0;
	char line[2048];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
	log_start_thread();
	for (int i = 0; i < MESSAGES; i++)
		log_line(LOG_INFO, "%1000d", i);

	AUTO(file) log = fdopen(ends[0], "r");

	while (!dropped && fgets(line, sizeof(line), log)) {
		unsigned long number = strtoul(after_prefix(line, "ipid: "), NULL, 10);

		if (strstr(line, "messages were dropped"))
			dropped = number;
		else
			written++;
	}
	log_flush();
	assert_int_equal(dup2(original, STDERR_FILENO), STDERR_FILENO);
	assert_int_in_range(written, 3000, 5000);
	assert_int_equal(written + dropped, MESSAGES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_log_that_takes_nothing_holds_no_one_up_and_every_message_is_written_or_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
