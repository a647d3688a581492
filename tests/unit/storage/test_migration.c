// SPDX-License-Identifier: GPL-2.0-or-later
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/db/db.h"
#include "common/db/migration.h"
#include "common/db/schema.h"
#include "tests/unit/support/ledger.h"

static int create(sqlite3 *db, struct error *error)
{
	return db_exec(db, "CREATE TABLE t (a); INSERT INTO t VALUES (1)", error);
}

static int twice(sqlite3 *db, struct error *error)
{
	return db_exec(db, "UPDATE t SET a = 2 * a", error);
}

static int add_one(sqlite3 *db, struct error *error)
{
	return db_exec(db, "UPDATE t SET a = a + 1", error);
}

static int broken(sqlite3 *db, struct error *error)
{
	return db_exec(db, "DROP TABLE missing", error);
}

static int nothing(UNUSED sqlite3 *db, UNUSED struct error *error)
{
	return 0;
}

static sqlite3 *open_empty(void)
{
	sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open(":memory:", &db), SQLITE_OK);
	return db;
}

TEST(each_step_runs_once_and_in_order)
{
	static migration_step *const steps[] = { create, twice, add_one };
	AUTO(db) db = open_empty();
	struct error error;

	assert_int_equal(migrate(db, &(struct migration){ steps, 1, nothing }, &error), 0);
	assert_int_equal(migrate(db, &(struct migration){ steps, 3, nothing }, &error), 0);
	assert_int_equal(migrate(db, &(struct migration){ steps, 3, twice }, &error), 0);
	assert_int_equal(db_query_number(db, "PRAGMA user_version"), 3);
	assert_int_equal(db_query_number(db, "SELECT sum(a) FROM t"), 6);
}

TEST(a_failing_step_undoes_those_before_it)
{
	migration_step *steps[] = { create, twice, broken, twice };
	AUTO(db) db = open_empty();
	struct error error;

	assert_int_equal(migrate(db, &(struct migration){ steps, 1, nothing }, &error), 0);
	assert_int_equal(migrate(db, &(struct migration){ steps, 4, nothing }, &error), -EIO);
	assert_contains(error.text, "format 1 to 4");
	assert_contains(error.text, "missing");
	assert_int_equal(db_query_number(db, "PRAGMA user_version"), 1);
	assert_int_equal(db_query_number(db, "SELECT a FROM t"), 1);

	steps[2] = twice;
	assert_int_equal(migrate(db, &(struct migration){ steps, 4, nothing }, &error), 0);
	assert_int_equal(db_query_number(db, "SELECT a FROM t"), 8);
}

/* A span a second up to T0, each with one hit of ledger_hit()'s sender "agent". Only the finest tier is
 * filled. */
static void write_history(unsigned int seconds)
{
	/* As format 1 made it: a hash of twelve ids. */
	const uint64_t ids[12] = { 1, 2, 0, 0, 3 };
	AUTO(string) sql = xasprintf(
		"INSERT INTO names VALUES (1, 'call'), (2, 'ipi_mb'), (3, 'agent');"
		"INSERT INTO senders VALUES (1, %" PRIu64 ", 1, 2, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0);"
		"WITH RECURSIVE back(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM back WHERE n < %u)"
		" INSERT INTO coverage SELECT %" PRIu64 " - n * 1000000, %" PRIu64
		" - (n - 1) * 1000000, '0-3', '2-3' FROM back;"
		"INSERT INTO buckets SELECT 1000000, start_usec, 2, 1, 0, 1, 1, start_usec, start_usec, 1, "
		"1, NULL, NULL, NULL FROM coverage",
		(uint64_t)(XXH3_64bits(ids, sizeof(ids)) & INT32_MAX), seconds, T0, T0);

	write_format1(sql);
}

static void convert(void)
{
	ledger_free(ledger_new(STORE_LIVE, 64 * MIB));
	assert_int_equal(ledger_number("PRAGMA user_version"), SCHEMA_VERSION);
}

/* Returns its format. */
static uint64_t assert_whole(unsigned int seconds)
{
	uint64_t format = ledger_number("PRAGMA user_version");

	assert_true(ledger_number("SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
	assert_int_equal(ledger_number("SELECT sum(hits) FROM hits_per_second WHERE comm = 'agent'"),
			 seconds);
	assert_int_equal(ledger_number("SELECT count(*) FROM pragma_table_info('coverage', 'main')"),
			 format == 1 ? 4 : 6);
	if (format > 1)
		assert_int_equal(ledger_number("SELECT count(*) FROM coverage JOIN names ON id = features"),
				 seconds);
	return format;
}

static unsigned int writes_left;

static ssize_t write_or_die(int fd, const void *data, size_t size, off_t offset)
{
	if (writes_left-- == 0)
		(void)raise(SIGKILL);
	return pwrite(fd, data, size, offset);
}

/* Returns whether the process was killed. */
static bool convert_with_writes(unsigned int writes)
{
	int status = -1;

	if (fork() == 0) {
		sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
		struct store *store;

		writes_left = writes;
		(void)vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)write_or_die);
		(void)vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)write_or_die);
		if (store_open(LEDGER_DATABASE, STORE_LIVE, &store, &(struct error){ "" }) < 0)
			_exit(1);
		store_free(store);
		_exit(0);
	}
	assert_true(wait(&status) > 0);
	assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
	return status != 0;
}

TEST(a_kill_at_any_write_leaves_one_format_whole)
{
	unsigned int kills_by_format[SCHEMA_VERSION + 1] = { 0 };

	for (unsigned int writes = 0;; writes++) {
		write_history(300);
		if (!convert_with_writes(writes))
			break;
		kills_by_format[assert_whole(300)]++;
		convert();
		(void)assert_whole(300);
		assert_int_equal(unlink(LEDGER_DATABASE), 0);
	}
	assert_int_in_range(kills_by_format[1], 5, 1000);
	assert_int_in_range(kills_by_format[SCHEMA_VERSION], 1, 1000);
}

TEST(a_full_disk_leaves_format_1_and_counts_wait_for_room)
{
	/* The log's index takes 32 KiB, so the last two fail in the middle of the transaction. */
	static const rlim_t limits[] = { 0, 4096, 32768, 49152 };

	FOREACH (limit, limits) {
		write_history(3000);
		limit_files(*limit);

		AUTO(ledger) ledger = ledger_new(STORE_LIVE, 64 * MIB);

		ledger_hit(ledger, 2, "waiting", NULL);
		ledger_wait(ledger, USEC_PER_SEC);

		int r = ledger_try_commit(ledger);
		AUTO(db) reader = NULL;
		int opened = db_open_reader(LEDGER_DATABASE, &reader, &ledger->error);
		uint64_t hits = opened == 0 ? db_query_number(reader, "SELECT sum(hits) FROM buckets") : 0;

		limit_files(RLIM_INFINITY);
		sqlite3_close_v2(TAKE(reader));
		assert_int_equal(r, -EIO);
		assert_int_equal(hits, 3000);
		assert_int_equal(assert_whole(3000), 1);
		assert_int_equal(ledger_count(ledger, T0 - 30 * USEC_PER_SEC, "", false), 30);

		ledger_commit(ledger);
		assert_int_equal(ledger_number("PRAGMA user_version"), SCHEMA_VERSION);
		assert_int_equal(ledger_count(ledger, T0 - 30 * USEC_PER_SEC, "", true), 31);
		ledger_free(TAKE(ledger));
		assert_int_equal(unlink(LEDGER_DATABASE), 0);
	}
}

TEST(a_large_file_is_read_and_converted_in_little_memory)
{
	write_history(100);
	{
		AUTO(db) db = NULL;

		assert_int_equal(sqlite3_open(LEDGER_DATABASE, &db), SQLITE_OK);
		assert_int_equal(db_exec(db,
					 "PRAGMA synchronous = OFF;"
					 "WITH RECURSIVE up(n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM up "
					 "WHERE n < 1000)"
					 " INSERT INTO buckets SELECT 1000000, start_usec, n, 1, 0, 0, 0, "
					 "start_usec, start_usec,"
					 " 1, 1, NULL, NULL, zeroblob(200) FROM coverage, up",
					 &(struct error){ "" }),
				 0);
	}
	assert_int_in_range(bytes_of_file(LEDGER_DATABASE), 20 * MIB, 64 * MIB);
	(void)sqlite3_memory_highwater(true);
	assert_int_equal(assert_whole(100), 1);
	convert();
	assert_int_in_range(sqlite3_memory_highwater(false), 1, 4 * MIB);
	assert_int_equal(assert_whole(100), SCHEMA_VERSION);
}

TEST(a_stored_sender_is_found_again)
{
	write_history(1);

	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 64 * MIB);

	ledger_hit(ledger, 2, "agent", NULL);
	ledger_commit(ledger);
	assert_int_equal(ledger_number("SELECT count(*) FROM sender_names WHERE comm = 'agent'"), 1);
	assert_int_equal(ledger_number("SELECT sum(hits) FROM hits_per_second"), 2);
}

TEST(a_later_field_changes_a_digest_only_where_it_is_known)
{
	uint64_t ids[N_FIRST_FIELDS + 2] = { 1, 2, 3 };
	uint64_t before = sender_digest(ids, N_FIRST_FIELDS);

	assert_int_equal(sender_digest(ids, ARRAY_SIZE(ids)), before);
	ids[N_FIRST_FIELDS] = 4;
	assert_int_not_equal(sender_digest(ids, ARRAY_SIZE(ids)), before);
	assert_int_equal(sender_digest(ids, ARRAY_SIZE(ids)), sender_digest(ids, N_FIRST_FIELDS + 1));
}

/* The columns in order, each with a comma before it. A reader sees those that the file lacks too. */
static char *columns_of(const char *table, const char *condition)
{
	AUTO(db) db = NULL;
	struct error error;
	AUTO(string) sql =
		xasprintf("SELECT group_concat(', ' || name, '') FROM pragma_table_info(%s) WHERE %s", table,
			  condition);

	assert_int_equal(db_open_reader(LEDGER_DATABASE, &db, &error), 0);

	AUTO(statement) row = db_prepare(db, sql);

	assert_int_equal(db_step(db, row, &error), 1);
	return xstrdup(db_text(row, 0));
}

static void assert_columns_follow_the_tables(const char *senders, const char *events)
{
	AUTO(string) of_fields = columns_of(senders, "name NOT IN ('id', 'digest', 'other')");
	AUTO(string) of_measures = columns_of(events, "name GLOB '*_ns' AND name != 'time_ns'");
	size_t length = 0;

	assert_string_equal(of_fields, SQL_SENDER_COLUMNS);
	FOREACH (measure, measure_info)
		if (measure->stored & IN_SINGLE_HITS) {
			assert_contains(of_measures, measure->column);
			length += strlen(", ") + strlen(measure->column);
		}
	assert_int_equal(strlen(of_measures), length);
}

TEST(the_columns_are_those_of_the_field_and_measure_tables)
{
	write_history(1);
	assert_columns_follow_the_tables("'senders'", "'events'");
	convert();
	assert_columns_follow_the_tables("'senders', 'main'", "'events', 'main'");
	assert_int_equal(unlink(LEDGER_DATABASE), 0);
	convert();
	assert_columns_follow_the_tables("'senders', 'main'", "'events', 'main'");
}

TEST(a_file_that_is_refused_is_not_converted)
{
	struct store *store;
	struct error error;

	write_history(1);
	assert_int_equal(store_open(LEDGER_DATABASE, STORE_REPLAY, &store, &error), -EEXIST);
	assert_int_equal(assert_whole(1), 1);
}

TEST(a_damaged_status_does_not_stop_the_conversion)
{
	write_format1("INSERT INTO coverage VALUES (1, 2, '0', '');"
		      "INSERT INTO facts VALUES ('status', '{\"features\": {\"cost\": [], \"owners\": 7}}')");
	convert();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_step_runs_once_and_in_order),
		scratch_test(a_failing_step_undoes_those_before_it),
		scratch_test(a_kill_at_any_write_leaves_one_format_whole),
		scratch_test(a_full_disk_leaves_format_1_and_counts_wait_for_room),
		scratch_test(a_large_file_is_read_and_converted_in_little_memory),
		scratch_test(a_stored_sender_is_found_again),
		scratch_test(a_later_field_changes_a_digest_only_where_it_is_known),
		scratch_test(the_columns_are_those_of_the_field_and_measure_tables),
		scratch_test(a_file_that_is_refused_is_not_converted),
		scratch_test(a_damaged_status_does_not_stop_the_conversion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
