// SPDX-License-Identifier: GPL-2.0-or-later
/* Each class of hits is thinned by itself, and local hits can be recorded for a part of a window. */
#include "common/db/db.h"
#include "tests/unit/support/ledger.h"

#define MINUTES 3
#define SECONDS (MINUTES * UINT64_C(60))
#define AT(seconds) (T0 + (seconds)*USEC_PER_SEC)
#define ON_CPU2 ", 'cpu': '2'"
#define ALL ON_CPU2 ", 'all': true"

static void change(const char *sql)
{
	AUTO(db) db = NULL;
	struct error error;

	assert_int_equal(db_open_writer(LEDGER_DATABASE, &db, &error) ?: db_exec(db, sql, &error), 0);
}

/* One sent hit and ten ticks, all at the start of the second. */
static void record_second(struct ledger *ledger)
{
	uint64_t usec = ledger->span.end_usec;
	struct bucket_key key = { usec, 2, true, CLASS_LOCAL, { .field[FIELD_KIND] = "tick" } };
	struct totals ticks = { .hits = 10, .interrupts = 10, .first_usec = usec, .last_usec = usec };

	ledger_hit(ledger, 2, "agent", NULL);
	if (cpuset_has(&ledger->span.noise, 2))
		batch_add_hits(ledger->batch, &key, &ticks, NAME_OTHER);
	ledger_wait(ledger, USEC_PER_SEC - 1);
}

static void record_minute(struct ledger *ledger, const char *noise)
{
	ledger->span.start_usec = ledger->span.end_usec;
	ledger->span.noise = cpus_of(noise);
	for (int i = 0; i < 60; i++)
		record_second(ledger);
	ledger_commit(ledger);
}

static struct ledger *record(const char *noise_in_the_middle)
{
	struct ledger *ledger = ledger_new(STORE_LIVE, 8 * MIB);

	for (int minute = 0; minute < MINUTES; minute++)
		record_minute(ledger, minute == 1 ? noise_in_the_middle : "2-3");
	assert_int_equal(store_roll_up(ledger->store, &ledger->error), 0);
	return ledger;
}

static void thin_second_minute(const char *prefix)
{
	AUTO(string) sql = xasprintf("INSERT INTO %sthinned VALUES (60000000, %" PRIu64 ");"
				     "DELETE FROM %sbuckets WHERE span_usec = 1000000"
				     " AND start_usec >= %" PRIu64 " AND start_usec < %" PRIu64,
				     prefix, AT(60), prefix, AT(60), AT(120));

	change(sql);
}

static void assert_answer(struct ledger *ledger, const char *keys, uint64_t since_seconds, uint64_t hits)
{
	AUTO(json) answer = ledger_ask(ledger, "Top", AT(90), AT(150), keys);

	assert_int_equal(json_number(answer, "since_usec"), AT(since_seconds));
	assert_int_equal(answer_sum(answer, "hits"), hits);
	assert_true(json_flag(json_get(answer, "coverage"), "complete"));
}

static uint64_t interval_of(struct ledger *ledger, const char *keys, uint64_t hits)
{
	AUTO(string) of_time = xasprintf("%s, 'of': 'time'", keys);
	AUTO(json) answer = ledger_ask(ledger, "Histogram", AT(0), AT(SECONDS), of_time);

	assert_int_equal(answer_sum(answer, "count"), hits);
	return json_number(answer, "interval_usec");
}

TEST(thinned_local_hits_widen_only_an_answer_that_has_them)
{
	AUTO(ledger) ledger = record("2-3");

	assert_answer(ledger, ALL, 90, 660);
	thin_second_minute("local_");
	assert_answer(ledger, ON_CPU2, 90, 60);
	assert_answer(ledger, ALL, 60, 990);
	assert_int_equal(interval_of(ledger, ON_CPU2, SECONDS), 5 * USEC_PER_SEC);
	assert_int_equal(interval_of(ledger, ALL, 11 * SECONDS), USEC_PER_MINUTE);
}

TEST(thinned_sent_hits_widen_the_window_of_local_ones_too)
{
	AUTO(ledger) ledger = record("2-3");

	thin_second_minute("");
	assert_answer(ledger, ALL, 60, 990);

	AUTO(json) sent = ledger_ask(ledger, "Top", AT(90), AT(150), ON_CPU2);

	assert_int_equal(json_number(json_get(sent, "coverage"), "other_interruptions"), 900);
}

/* Ten for each second, whether or not they were recorded. */
static void add_kernel_counts(void)
{
	change("INSERT INTO local_interrupts SELECT span_usec, start_usec, cpu, 10 * hits FROM buckets");
}

TEST(only_the_unrecorded_part_counts_as_untraced)
{
	AUTO(ledger) ledger = record("3");

	add_kernel_counts();

	AUTO(json) noise = ledger_ask(ledger, "Noise", AT(30), AT(SECONDS), ON_CPU2);
	AUTO(json) later = ledger_ask(ledger, "Noise", AT(120), AT(SECONDS), ON_CPU2);
	json_object *coverage = json_get(noise, "coverage");

	assert_int_equal(answer_sum(noise, "kernel_interrupts"), 1500);
	assert_int_equal(json_number(coverage, "untraced_interrupts"), 600);
	assert_false(json_flag(coverage, "complete"));
	assert_contains(json_serialize(coverage), "not recorded on CPU 2 for part of this window");
	assert_true(json_flag(json_get(later, "coverage"), "complete"));
	assert_string_equal(json_text(json_get(later, "coverage"), "untraced_interrupts"), "0");
}

TEST(a_timeline_marks_the_unrecorded_intervals_of_each_cpu)
{
	AUTO(ledger) ledger = record("3");
	AUTO(json) all = ledger_ask(ledger, "Histogram", AT(58), AT(62),
				    ", 'cpu': '2-3', 'of': 'time', 'by': ['cpu'], 'all': true");
	AUTO(json) sent =
		ledger_ask(ledger, "Histogram", AT(58), AT(62), ON_CPU2 ", 'of': 'time', 'by': ['cpu']");

	assert_string_equal(json_text(json_object_array_get_idx(json_get(all, "rows"), 0), "states"), "ccii");
	assert_string_equal(json_text(json_object_array_get_idx(json_get(all, "rows"), 1), "states"), "cccc");
	assert_string_equal(json_text(json_object_array_get_idx(json_get(sent, "rows"), 0), "states"),
			    "cccc");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(thinned_local_hits_widen_only_an_answer_that_has_them),
		scratch_test(thinned_sent_hits_widen_the_window_of_local_ones_too),
		scratch_test(only_the_unrecorded_part_counts_as_untraced),
		scratch_test(a_timeline_marks_the_unrecorded_intervals_of_each_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
