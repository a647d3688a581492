// SPDX-License-Identifier: GPL-2.0-or-later
/* A disk that fills, a reader that stays, and files that are damaged, gone or of a newer format. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/query/query.h"
#include "tests/unit/support/ledger.h"

#define PAGE 4096

static int try_second(struct ledger *ledger)
{
	ledger_hit(ledger, 2, "agent", NULL);
	ledger_wait(ledger, USEC_PER_SEC - 1);
	return ledger_try_commit(ledger);
}

static void record_seconds(struct ledger *ledger, int seconds)
{
	while (seconds-- > 0)
		assert_string_equal(try_second(ledger) ? ledger->error.text : "", "");
}

static void record_and_stop(void)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_seconds(ledger, 3);
}

static void run_sql(const char *sql)
{
	AUTO(db) db = NULL;
	struct error error;

	assert_string_equal(
		(db_open_writer(LEDGER_DATABASE, &db, &error) ?: db_exec(db, sql, &error)) ? error.text : "",
		"");
}

/* In a child, as closing a file drops this process's locks on it. */
static void spoil(uint64_t offset, size_t size)
{
	char junk[PAGE];
	int status = -1;

	memset(junk, 0xa5, sizeof(junk));
	if (fork() == 0)
		_exit(pwrite(open(LEDGER_DATABASE, O_WRONLY), junk, size, (off_t)offset) != (ssize_t)size);
	assert_true(wait(&status) > 0 && status == 0);
}

static uint64_t place_of(const char *table)
{
	AUTO(string) sql = xasprintf("SELECT rootpage - 1 FROM sqlite_schema WHERE name = '%s'", table);

	return ledger_number(sql) * PAGE;
}

/* Of the one file that matches; 0 if none does. */
static uint64_t digest_of(const char *pattern)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	assert_int_equal(found.gl_pathc, 1);

	AUTO(file) file = must(fopen(found.gl_pathv[0], "re"));
	AUTO(memory) bytes = NEW(char, MIB);

	globfree(&found);
	return XXH3_64bits(bytes, fread(bytes, 1, MIB, file));
}

TEST(counts_wait_while_the_disk_is_full)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);
	int failures = 0;

	record_seconds(ledger, 2);
	limit_files(bytes_of_file(LEDGER_DATABASE "-wal") + PAGE);
	for (int i = 0; i < 5; i++)
		failures += try_second(ledger) < 0;
	limit_files(RLIM_INFINITY);
	assert_int_equal(failures, 5);
	assert_int_equal(ledger_count(ledger, T0, "", false), 2);
	record_seconds(ledger, 1);
	assert_int_equal(ledger_count(ledger, T0, "", true), 8);
}

TEST(a_start_on_a_full_disk_records_once_there_is_room)
{
	for (rlim_t pages = 0; pages < 30; pages += 1 + pages) {
		limit_files(pages * PAGE);

		AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);
		int r = try_second(ledger);

		limit_files(RLIM_INFINITY);
		assert_true(r < 0);
		record_seconds(ledger, 1);
		assert_int_equal(ledger_count(ledger, T0, "", true), 2);
		ledger_free(TAKE(ledger));
		assert_int_equal(unlink(LEDGER_DATABASE), 0);
	}
	assert_int_equal(digest_of("*damaged*"), 0);
}

TEST(a_batch_that_waits_too_long_counts_the_rest_as_lost)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 2 * MIB);

	for (unsigned int i = 0; i < 60000; i++) {
		batch_add_interrupts(ledger->batch, CLASS_SENT, ledger->span.end_usec, i % 4, 1);
		ledger_hit(ledger, i % 4, "agent", NULL);
		ledger_wait(ledger, USEC_PER_SEC - 1);
	}
	assert_int_in_range(table_count(ledger->batch->of[CLASS_SENT].buckets), 1, 50000);
	ledger_commit(ledger);

	AUTO(json) answer = ledger_ask(ledger, "Top", T0, ledger->span.end_usec, "");

	assert_int_equal(
		answer_sum(answer, "hits") + json_number(json_get(answer, "coverage"), "lost_events"), 60000);
	assert_int_equal(
		ledger_number("SELECT sum(kernel_ipis) FROM interrupts WHERE span_usec = 86400000000"),
		60000);
}

TEST(a_long_reader_holds_up_commits_and_not_the_cap)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, MIB);
	AUTO(db) reader = NULL;
	int r = 0;

	record_seconds(ledger, 1);
	assert_int_equal(db_open_reader(LEDGER_DATABASE, &reader, &ledger->error), 0);
	assert_int_equal(db_exec(reader, "BEGIN; SELECT * FROM buckets", &ledger->error), 0);
	while (r == 0 && ledger->hits < 200)
		r = try_second(ledger);
	assert_int_equal(r, -EBUSY);
	assert_contains(ledger->error.text, "a reader holds");
	assert_int_in_range(bytes_of_file(LEDGER_DATABASE "-wal"), 1, MIB / 8);
	db_roll_back(reader);
	record_seconds(ledger, 1);
	assert_int_equal(ledger_count(ledger, T0, "", true), ledger->hits);
}

TEST(damage_found_at_the_start_is_set_aside_as_it_is)
{
	for (int damage = 0; damage < 4; damage++) {
		record_and_stop();
		if (damage == 0)
			assert_int_equal(truncate(LEDGER_DATABASE, (off_t)3 * PAGE), 0);
		else
			spoil(damage == 1 ? 0 : damage == 2 ? 100 : place_of("alerts"), 200);

		uint64_t digest = digest_of(LEDGER_DATABASE);
		AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);
		const char *aside = LEDGER_DATABASE ".damaged-*Z-?";
		glob_t found;

		assert_int_equal(digest_of(aside), digest);
		assert_int_equal(glob(aside, 0, NULL, &found) ?: unlink(found.gl_pathv[0]), 0);
		globfree(&found);
		ledger_jump(ledger, T0 + USEC_PER_MINUTE);
		record_seconds(ledger, 2);
		assert_int_equal(ledger_count(ledger, T0, "", false), 2);
	}
}

static void assert_a_new_database_took_over(struct ledger *ledger, uint64_t since_usec)
{
	record_seconds(ledger, 2);
	assert_int_equal(ledger_count(ledger, T0, "", false), 2);
	assert_int_equal(ledger_count(ledger, since_usec, "", true), 2);
	assert_int_equal(ledger_number("SELECT count(*) FROM facts WHERE key = 'source'"), 1);
}

TEST(damage_that_a_commit_meets_is_set_aside_with_its_log)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_seconds(ledger, 3);
	run_sql("PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO facts VALUES ('only', 'in the log')");
	spoil(place_of("buckets"), PAGE);
	assert_a_new_database_took_over(ledger, T0 + 3 * USEC_PER_SEC);
	assert_int_not_equal(digest_of("*.damaged-*Z-1"), 0);
	assert_int_not_equal(digest_of("*.damaged-*Z-1-wal"), 0);
	assert_int_not_equal(digest_of("*.damaged-*Z-1-wal"), XXH3_64bits("", 0));
}

TEST(damage_that_only_a_query_meets_is_set_aside)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);
	AUTO(db) reader = NULL;
	AUTO(json) answer = NULL;

	record_seconds(ledger, 3);
	spoil(place_of("cpus"), PAGE);
	assert_int_equal(db_open_reader(LEDGER_DATABASE, &reader, &ledger->error), 0);
	assert_int_equal(query_run(reader, "Cpus", NULL, ledger->span.end_usec, &answer, &ledger->error),
			 -EBADMSG);
	assert_a_new_database_took_over(ledger, T0 + 3 * USEC_PER_SEC);
	sqlite3_close_v2(TAKE(reader));
	record_seconds(ledger, 1);
	assert_int_equal(ledger_count(ledger, T0, "", false), 3);
	assert_int_not_equal(digest_of("*.damaged-*Z-1"), 0);
}

TEST(a_log_that_was_cut_short_is_damage)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);
	AUTO(db) reader = NULL;
	AUTO(json) answer = NULL;

	record_seconds(ledger, 3);
	assert_int_equal(truncate(LEDGER_DATABASE "-wal", 0), 0);
	assert_true((db_open_reader(LEDGER_DATABASE, &reader, &ledger->error)
			     ?: query_run(reader, "Top", NULL, ledger->span.end_usec, &answer,
					  &ledger->error)) < 0);
	assert_a_new_database_took_over(ledger, T0 + 3 * USEC_PER_SEC);
}

TEST(a_removed_database_is_made_again)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_seconds(ledger, 3);
	assert_int_equal(unlink(LEDGER_DATABASE), 0);
	assert_a_new_database_took_over(ledger, T0 + 3 * USEC_PER_SEC);
}

TEST(a_moved_database_keeps_what_was_in_its_log_and_can_come_back)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_seconds(ledger, 3);
	assert_int_equal(rename(LEDGER_DATABASE, "saved.db"), 0);
	assert_a_new_database_took_over(ledger, T0 + 3 * USEC_PER_SEC);
	assert_int_equal(rename("saved.db", LEDGER_DATABASE), 0);
	record_seconds(ledger, 1);
	assert_int_equal(ledger_count(ledger, T0, "", false), 3 + 1);
	assert_int_equal(digest_of("*damaged*"), 0);
}

TEST(the_default_window_tells_of_lost_history)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);
	AUTO(db) reader = NULL;
	AUTO(json) answer = NULL;

	record_seconds(ledger, 1);
	assert_int_equal(unlink(LEDGER_DATABASE), 0);
	record_seconds(ledger, 1);
	assert_int_equal(db_open_reader(LEDGER_DATABASE, &reader, &ledger->error), 0);
	assert_int_equal(query_run(reader, "Top", NULL, ledger->span.end_usec, &answer, &ledger->error), 0);
	assert_contains(json_serialize(answer), "are gone");
}

TEST(a_filter_on_alerts_tells_of_folded_senders)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, MIB);
	struct alert alert = { .rule = "rule", .cpu = 2, .hits = 1, .time_usec = T0 };

	for (int i = 0; i < 400; i++) {
		AUTO(string) comm = xasprintf("flood-%d", i);

		ledger_hit(ledger, 2, comm, NULL);
		if (i % 50 == 49)
			ledger_commit(ledger);
	}
	alert.top.sender = ledger_hit(ledger, 2, "late", NULL).sender;
	batch_add_alert(ledger->batch, &alert);
	ledger_commit(ledger);

	AUTO(json) answer = ledger_ask(ledger, "Alerts", T0, ledger->span.end_usec, ", \"comm\": \"late\"");

	assert_int_equal(json_length(json_get(answer, "rows")), 0);
	assert_false(json_flag(json_get(answer, "coverage"), "complete"));
}

TEST(time_that_came_twice_is_incomplete_and_later_records_can_be_asked_for)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_seconds(ledger, 10);
	ledger_jump(ledger, T0 + 4 * USEC_PER_SEC);
	record_seconds(ledger, 2);
	assert_int_equal(ledger_count(ledger, T0, "", false), 6 + 2);

	AUTO(json) later = ledger_ask(ledger, "Top", T0 + 8 * USEC_PER_SEC, T0 + 10 * USEC_PER_SEC, "");

	assert_int_equal(answer_sum(later, "hits"), 2);
	assert_true(json_flag(json_get(later, "coverage"), "complete"));
}

static void assert_refused_untouched(int code, const char *words)
{
	uint64_t file = digest_of(LEDGER_DATABASE), log = digest_of(LEDGER_DATABASE "-wal");
	struct store *store = NULL;
	struct error error;

	assert_int_equal(store_open(LEDGER_DATABASE, STORE_LIVE, &store, &error), code);
	assert_contains(error.text, words);
	assert_int_equal(digest_of(LEDGER_DATABASE), file);
	assert_int_equal(digest_of(LEDGER_DATABASE "-wal"), log);
	assert_int_equal(digest_of("*damaged*"), 0);
}

TEST(a_newer_format_is_refused_untouched_even_after_a_crash)
{
	AUTO(db) db = NULL;
	struct error error;

	record_and_stop();
	assert_int_equal(db_open_writer(LEDGER_DATABASE, &db, &error), 0);
	assert_int_equal(db_exec(db,
				 "PRAGMA user_version = 9999; PRAGMA writable_schema = ON;"
				 "UPDATE sqlite_schema SET sql = sql || ' OF THE FUTURE' WHERE name = 'seen'",
				 &error),
			 0);
	db_keep_log(db);
	sqlite3_close_v2(TAKE(db));
	assert_int_not_equal(bytes_of_file(LEDGER_DATABASE "-wal"), 0);
	assert_refused_untouched(-EPROTONOSUPPORT, "has format 9999");
}

TEST(a_file_that_never_was_a_database_is_refused_untouched)
{
	put_file(LEDGER_DATABASE, "a shopping list\n");
	assert_refused_untouched(-EMEDIUMTYPE, "not an ipid database");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(counts_wait_while_the_disk_is_full),
		scratch_test(a_start_on_a_full_disk_records_once_there_is_room),
		scratch_test(a_batch_that_waits_too_long_counts_the_rest_as_lost),
		scratch_test(a_long_reader_holds_up_commits_and_not_the_cap),
		scratch_test(damage_found_at_the_start_is_set_aside_as_it_is),
		scratch_test(damage_that_a_commit_meets_is_set_aside_with_its_log),
		scratch_test(damage_that_only_a_query_meets_is_set_aside),
		scratch_test(a_log_that_was_cut_short_is_damage),
		scratch_test(a_removed_database_is_made_again),
		scratch_test(a_moved_database_keeps_what_was_in_its_log_and_can_come_back),
		scratch_test(the_default_window_tells_of_lost_history),
		scratch_test(a_filter_on_alerts_tells_of_folded_senders),
		scratch_test(time_that_came_twice_is_incomplete_and_later_records_can_be_asked_for),
		scratch_test(a_newer_format_is_refused_untouched_even_after_a_crash),
		scratch_test(a_file_that_never_was_a_database_is_refused_untouched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
