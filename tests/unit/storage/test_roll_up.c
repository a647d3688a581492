// SPDX-License-Identifier: GPL-2.0-or-later
/* No answer and no view depends on whether seconds have been rolled up. The histories are random, by seed. */
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/db/db.h"
#include "common/db/schema.h"
#include "common/query/query.h"
#include "daemon/storage/bucket_writer.h"
#include "tests/unit/support/ledger.h"

#define COMMITS 40
#define HITS_MAX (COMMITS * 160)
#define UNROLLED "SELECT (SELECT count(*) FROM unrolled) + (SELECT count(*) FROM local_unrolled)"

struct history {
	struct ledger *ledger;
	unsigned int seed;
	/* The time of each hit. */
	uint64_t usec[N_CLASSES][HITS_MAX];
	size_t count[N_CLASSES];
};

static unsigned int below(struct history *history, unsigned int bound)
{
	return (unsigned int)rand_r(&history->seed) % bound;
}

static struct history *history_new(unsigned int seed, uint64_t max_bytes)
{
	struct history *history = NEW(struct history, 1);

	history->ledger = ledger_new(STORE_LIVE, max_bytes);
	history->ledger->span.noise = history->ledger->span.watched;
	history->ledger->batch->topology = NEW(struct topology, 1);
	history->ledger->batch->topology->possible = history->ledger->span.watched;
	history->seed = seed;
	return history;
}

static void history_free(struct history *history)
{
	ledger_free(history->ledger);
	free(history);
}

DEFINE_AUTO(history, history_free);

static void add_hit(struct history *history, uint64_t usec)
{
	struct ledger *ledger = history->ledger;
	enum hit_class class = below(history, 2) ? CLASS_SENT : CLASS_LOCAL;
	AUTO(string) comm = xasprintf("task-%u", below(history, 12));
	struct bucket_key key = { usec - usec % USEC_PER_SEC, below(history, 4), 0, class,
				  .sender.field = { [FIELD_KIND] = class == CLASS_SENT ? "call" : "timer",
						    [FIELD_COMM] = names_pin(ledger->names, comm) } };
	unsigned int pid = below(history, 5), bits = below(history, 24);
	uint64_t ns = bits > 4 ? below(history, 1U << bits) : 0;
	struct totals totals = { 1, class == CLASS_SENT, usec, usec, ns, ns, pid, 2 * pid, bits > 3, 1 };

	key.isolated = below(history, 8) > 0;

	struct batch_bucket *bucket = batch_add_hits(ledger->batch, &key, &totals, NAME_OTHER);

	if (totals.has_cost)
		histogram_add(&bucket->histograms.of[MEASURE_STOLEN], ns);
	history->usec[class][history->count[class]++] = usec;
}

/* Mostly the next second or so. Sometimes long enough for a tier to age, or back in time. */
static void live_and_commit(struct history *history)
{
	struct ledger *ledger = history->ledger;
	unsigned int turn = below(history, 16);

	if (turn == 0)
		ledger_wait(ledger, below(history, 3000) * USEC_PER_MINUTE);
	else if (turn == 1)
		ledger_jump(ledger, ledger->span.end_usec - below(history, 5000000));
	else if (turn == 2)
		ledger_wait(ledger, below(history, 60) * USEC_PER_SEC);
	for (unsigned int left = below(history, 160); left > 0; left--) {
		bool is_late = below(history, 20) == 0;

		add_hit(history, ledger->span.end_usec - (is_late ? below(history, 3000000) : 0));
		ledger_wait(ledger, 1 + below(history, 15000));
	}
	ledger->batch->names_epoch = names_epoch(ledger->names);
	ledger_commit(ledger);
}

static void add_view(char **text, sqlite3 *db, const char *view)
{
	AUTO(string) sql = xasprintf("SELECT * FROM %s ORDER BY start_usec, cpu, isolated, comm", view);
	AUTO(statement) rows = db_prepare(db, sql);
	struct error error;
	uint64_t digest = 0;
	int r;

	while ((r = db_step(db, rows, &error)) > 0)
		for (int i = 0; i < sqlite3_column_count(rows); i++) {
			const char *value = db_text(rows, i) ?: "NULL";

			digest = XXH3_64bits_withSeed(value, strlen(value), digest);
		}
	assert_string_equal(r ? error.text : "", "");
	append(text, "%s %" PRIx64 "\n", view, digest);
}

static uint64_t hits_between(const struct history *history, enum hit_class class, uint64_t since_usec,
			     uint64_t until_usec)
{
	uint64_t hits = 0;

	for (size_t i = 0; i < history->count[class]; i++)
		hits += history->usec[class][i] >= since_usec && history->usec[class][i] < until_usec;
	return hits;
}

static void add_answers(char **text, const struct history *history, uint64_t since_usec, uint64_t until_usec)
{
	static const char *const questions[][2] = {
		{ "Top", ", 'all': true, 'by': ['cpu', 'comm']" },
		{ "Top", ", 'isolated': true, 'comm': ['task-1*']" },
		{ "Histogram", ", 'of': 'stolen', 'all': true" },
		{ "Histogram", ", 'of': 'time'" },
		{ "Noise", "" },
		{ "Counters", ", 'all': true" },
		{ "Cpus", "" },
		{ "Why", "" },
	};
	AUTO(json) top = ledger_ask(history->ledger, "Top", since_usec, until_usec, ", 'by': ['cpu']");

	assert_int_equal(answer_sum(top, "hits"),
			 hits_between(history, CLASS_SENT, json_number(top, "since_usec"),
				      json_number(top, "until_usec")));
	FOREACH (question, questions) {
		AUTO(json) answer =
			ledger_ask(history->ledger, (*question)[0], since_usec, until_usec, (*question)[1]);

		append(text, "%s\n", json_serialize(answer));
	}
}

/* All that can be read, with the totals checked against the hits that were added. */
static char *read_everything(const struct history *history, unsigned int seed)
{
	static const char *const views[] = { "hits_per_minute",     "hits_per_hour",
					     "hits_per_day",        "local_hits_per_minute",
					     "local_hits_per_hour", "local_hits_per_day" };
	uint64_t now_usec = history->ledger->span.end_usec;
	AUTO(db) db = NULL;
	char *text = NULL;

	assert_int_equal(db_open_reader(LEDGER_DATABASE, &db, &history->ledger->error), 0);
	FOREACH (view, views)
		add_view(&text, db, *view);
	assert_int_equal(db_query_number(db, "SELECT sum(hits) FROM hits_per_day"),
			 history->count[CLASS_SENT]);
	assert_int_equal(db_query_number(db, "SELECT sum(hits) FROM local_hits_per_day"),
			 history->count[CLASS_LOCAL]);
	add_answers(&text, history, T0 - USEC_PER_DAY, now_usec);
	add_answers(&text, history, now_usec - (5 + (unsigned int)rand_r(&seed) % 7200) * USEC_PER_SEC,
		    now_usec - (unsigned int)rand_r(&seed) % 4000000);
	return text;
}

static void roll_up(struct ledger *ledger)
{
	assert_string_equal(store_roll_up(ledger->store, &ledger->error) ? ledger->error.text : "", "");
	assert_int_equal(ledger_number(UNROLLED), 0);
}

static void reopen(struct ledger *ledger)
{
	store_free(ledger->store);
	assert_int_equal(store_open(LEDGER_DATABASE, STORE_LIVE, &ledger->store, &ledger->error), 0);
}

static void enter_new_folder(const char *name, unsigned int seed)
{
	AUTO(string) path = xasprintf("%s-%u", name, seed);

	assert_int_equal(mkdir(path, 0700), 0);
	assert_int_equal(chdir(path), 0);
}

/* The smaller caps thin and fold as it goes. */
TEST(a_roll_up_or_a_reopening_changes_nothing_that_can_be_read)
{
	unsigned int unrolled = 0;

	for (unsigned int seed = 1; seed <= 3; seed++) {
		enter_new_folder("history", seed);

		AUTO(history) history = history_new(seed, MIB << 2 * (seed - 1));

		for (unsigned int i = 0; i < COMMITS; i++) {
			live_and_commit(history);
			if (below(history, 5) > 0)
				continue;

			AUTO(string) before = read_everything(history, i);

			unrolled += ledger_number(UNROLLED) > 0;
			if (below(history, 2))
				reopen(history->ledger);
			roll_up(history->ledger);

			AUTO(string) after = read_everything(history, i);

			assert_string_equal(before, after);
		}
		assert_int_equal(chdir(".."), 0);
	}
	assert_int_in_range(unrolled, 8, INT_MAX);
}

static char *live_through(unsigned int seed, bool is_eager)
{
	enter_new_folder(is_eager ? "eager" : "lazy", seed);

	AUTO(history) history = history_new(seed, 64 * MIB);

	for (unsigned int i = 0; i < COMMITS; i++) {
		live_and_commit(history);
		if (is_eager)
			roll_up(history->ledger);
		else if (i % 11 == 0)
			reopen(history->ledger);
	}
	assert_int_in_range(ledger_number("SELECT count(*) FROM thinned"), 1, INT64_MAX);

	char *text = read_everything(history, seed);

	store_free(TAKE(history->ledger->store));
	assert_int_equal(chdir(".."), 0);
	return text;
}

TEST(pruning_leaves_the_same_whenever_the_roll_ups_came)
{
	for (unsigned int seed = 11; seed <= 12; seed++) {
		AUTO(string) eager = live_through(seed, true);
		AUTO(string) lazy = live_through(seed, false);

		assert_string_equal(eager, lazy);
	}
}

static void crowd(struct ledger *ledger, unsigned int n_senders)
{
	for (unsigned int i = 0; i < n_senders; i++) {
		AUTO(string) comm = xasprintf("task-%u", i);

		ledger_hit(ledger, 2, comm, NULL);
	}
	ledger_wait(ledger, USEC_PER_SEC - n_senders);
	ledger->batch->names_epoch = names_epoch(ledger->names);
	ledger_commit(ledger);
}

TEST(a_crowd_is_written_once_until_its_minute_ends)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 64 * MIB);

	for (int second = 0; second < 59; second++)
		crowd(ledger, DEFERRED_BUCKETS_MIN);
	assert_int_equal(ledger_number("SELECT count(*) FROM buckets"), ledger->hits);
	crowd(ledger, DEFERRED_BUCKETS_MIN);
	assert_int_equal(ledger_number(UNROLLED), 1);
	assert_int_equal(ledger_number("SELECT count(*) FROM buckets"),
			 ledger->hits + UINT64_C(3) * DEFERRED_BUCKETS_MIN);
	assert_int_equal(ledger_count(ledger, T0, "", true), ledger->hits);
}

TEST(no_more_rows_wait_than_one_commit_may_have)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 8 * MIB);

	for (int second = 0; second < 10; second++) {
		crowd(ledger, 300);
		assert_int_in_range(ledger_number("SELECT count(*) FROM buckets WHERE span_usec = 1000000"
						  " AND start_usec IN unrolled"),
				    300, 8 * MIB / 8192);
	}
}

TEST(a_roll_up_that_fails_changes_nothing_and_comes_again)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 64 * MIB);

	crowd(ledger, 500);
	limit_files(bytes_of_file(LEDGER_DATABASE "-wal") + 20000);

	int r = store_roll_up(ledger->store, &ledger->error);

	limit_files(RLIM_INFINITY);
	assert_int_equal(r, -EIO);
	assert_int_equal(ledger_number(UNROLLED), 1);
	assert_int_equal(ledger_count(ledger, T0, "", true), 500);
	roll_up(ledger);
	assert_int_equal(ledger_number("SELECT sum(hits) FROM buckets"), N_TIERS * 500);
}

TEST(the_next_daemon_rolls_up_what_a_killed_one_left)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		crowd(ledger_new(STORE_LIVE, 64 * MIB), 100);
		(void)raise(SIGKILL);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(ledger_number(UNROLLED), 1);
	assert_int_equal(ledger_number("SELECT sum(hits) FROM hits_per_day"), 100);

	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 64 * MIB);

	ledger_jump(ledger, T0 + USEC_PER_SEC);
	crowd(ledger, 1);
	assert_int_equal(ledger_number("SELECT sum(hits) FROM buckets"), N_TIERS * 101);
}

TEST(a_reader_from_before_a_conversion_sees_the_unrolled_seconds)
{
	AUTO(db) db = NULL;
	struct error error;

	write_format1("SELECT 1");
	assert_int_equal(db_open_reader(LEDGER_DATABASE, &db, &error), 0);

	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 64 * MIB);

	crowd(ledger, 100);
	for (int i = 0; i < 2; i++) {
		AUTO(json) answer = NULL;

		assert_string_equal(query_run(db, "Top", NULL, 0, &answer, &error) ? error.text : "", "");
		assert_int_equal(answer_sum(answer, "hits"), 100);
	}
}

TEST(a_view_still_compares_its_numbers_with_text)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 64 * MIB);

	crowd(ledger, 100);
	assert_int_equal(
		ledger_number("SELECT count(*) FROM hits_per_day WHERE start_usec > '0' AND cpu = '2'"
			      " AND hits = '1' AND max_ns = '700' AND pid = '100' AND last_usec > '0'"),
		100);
}

static void change(const char *sql)
{
	AUTO(db) db = NULL;
	struct error error;

	assert_int_equal(sqlite3_open(LEDGER_DATABASE, &db), SQLITE_OK);
	assert_string_equal(db_exec(db, sql, &error) ? error.text : "", "");
}

TEST(a_damaged_histogram_stays_visible_in_the_coarser_tiers)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 64 * MIB);

	crowd(ledger, 1);
	crowd(ledger, 40);
	change("UPDATE buckets SET histograms = x'01ff' WHERE span_usec = 1000000 AND start_usec IN "
	       "unrolled");
	crowd(ledger, 40);
	roll_up(ledger);
	assert_int_equal(
		ledger_number(
			"SELECT count(*) FROM buckets WHERE span_usec > 1000000 AND histograms = x'01ff'"),
		3 * 40);
}

TEST(a_sender_whose_row_was_removed_is_stored_again)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 64 * MIB);

	ledger->retention.keep_usec = USEC_PER_DAY;
	crowd(ledger, 40);
	ledger_wait(ledger, 3 * USEC_PER_DAY);
	crowd(ledger, 0);
	crowd(ledger, 0);
	assert_int_equal(ledger_number("SELECT count(*) FROM senders WHERE other"), 0);
	crowd(ledger, 40);
	assert_int_equal(ledger_number("SELECT count(DISTINCT comm) FROM hits_per_day"), 40);
	change("DELETE FROM buckets; DELETE FROM senders");
	crowd(ledger, 40);
	assert_int_equal(ledger_number("SELECT count(DISTINCT comm) FROM hits_per_day"), 40);
}

TEST(an_address_that_goes_to_another_name_is_looked_up_again)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 64 * MIB);
	char comm[] = "task-0";

	for (; comm[5] < '3'; comm[5]++) {
		struct bucket_key key = { T0,
					  .sender.field = { [FIELD_KIND] = "call", [FIELD_COMM] = comm } };

		(void)batch_add_hits(ledger->batch, &key, &(struct totals){ 1, .first_usec = T0, T0 },
				     NAME_OTHER);
		(void)names_intern(ledger->names, comm);
		names_sweep(ledger->names);
		crowd(ledger, 0);
	}
	assert_int_equal(ledger_number("SELECT count(DISTINCT comm) FROM hits_per_day"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_roll_up_or_a_reopening_changes_nothing_that_can_be_read),
		scratch_test(pruning_leaves_the_same_whenever_the_roll_ups_came),
		scratch_test(a_crowd_is_written_once_until_its_minute_ends),
		scratch_test(no_more_rows_wait_than_one_commit_may_have),
		scratch_test(a_roll_up_that_fails_changes_nothing_and_comes_again),
		scratch_test(the_next_daemon_rolls_up_what_a_killed_one_left),
		scratch_test(a_reader_from_before_a_conversion_sees_the_unrolled_seconds),
		scratch_test(a_view_still_compares_its_numbers_with_text),
		scratch_test(a_damaged_histogram_stays_visible_in_the_coarser_tiers),
		scratch_test(a_sender_whose_row_was_removed_is_stored_again),
		scratch_test(an_address_that_goes_to_another_name_is_looked_up_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
