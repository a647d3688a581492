// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/migration.h"
#include "tests/unit/support/support.h"

#define CREATE "CREATE TABLE t (a); INSERT INTO t VALUES (1)"
#define DOUBLE "UPDATE t SET a = 2 * a"

static sqlite3 *open_empty(void)
{
	sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open(":memory:", &db), SQLITE_OK);
	return db;
}

TEST(each_step_runs_once_and_in_order)
{
	static const char *const steps[] = { CREATE, DOUBLE, "UPDATE t SET a = a + 1" };
	AUTO(db) db = open_empty();
	struct error error;

	assert_int_equal(migrate(db, steps, 1, &error), 0);
	assert_int_equal(migrate(db, steps, 3, &error), 0);
	assert_int_equal(migrate(db, steps, 3, &error), 0);
	assert_int_equal(db_query_number(db, "PRAGMA user_version"), 3);
	assert_int_equal(db_query_number(db, "SELECT sum(a) FROM t"), 3);
}

TEST(a_failing_step_leaves_the_format_before_it)
{
	const char *steps[] = { CREATE, DOUBLE, DOUBLE "; DROP TABLE missing", DOUBLE };
	AUTO(db) db = open_empty();
	struct error error;

	assert_int_equal(migrate(db, steps, 4, &error), -EIO);
	assert_contains(error.text, "format 2 to 3");
	assert_contains(error.text, "missing");
	assert_int_equal(db_query_number(db, "PRAGMA user_version"), 2);
	assert_int_equal(db_query_number(db, "SELECT a FROM t"), 2);

	steps[2] = DOUBLE;
	assert_int_equal(migrate(db, steps, 4, &error), 0);
	assert_int_equal(db_query_number(db, "SELECT a FROM t"), 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_step_runs_once_and_in_order),
		cmocka_unit_test(a_failing_step_leaves_the_format_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
