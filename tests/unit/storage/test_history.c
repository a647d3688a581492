// SPDX-License-Identifier: GPL-2.0-or-later
/* Floods against the size cap, and a wall clock that cannot be trusted. */
#include "common/query/window.h"
#include "tests/unit/support/ledger.h"

#define YEAR (365 * USEC_PER_DAY)

static void hit_every(struct ledger *ledger, uint64_t usec, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		ledger_hit(ledger, 2, "agent", NULL);
		ledger_wait(ledger, usec - 1);
		ledger_commit(ledger);
	}
}

/* Unless it is listed as thinned, or lies in one that is. */
static void assert_each_bucket_is_the_sum_of_its_finer_ones(void)
{
	assert_int_equal(
		ledger_number("SELECT count(*) FROM (SELECT span_usec AS span, start_usec AS start, "
			      "sum(hits) AS total"
			      " FROM buckets WHERE span_usec > 1000000 GROUP BY 1, 2) WHERE NOT EXISTS"
			      " (SELECT 1 FROM thinned WHERE span_usec >= span AND start_usec = start - "
			      "start % span_usec)"
			      " AND total IS NOT (SELECT sum(hits) FROM buckets WHERE start_usec >= start "
			      "AND start_usec < start + span"
			      " AND span_usec = (SELECT max(span_usec) FROM tiers WHERE span_usec < span))"),
		0);
}

static void assert_no_reference_dangles(void)
{
	assert_int_equal(
		ledger_number(
			"SELECT count(*) FROM (SELECT sender FROM buckets UNION SELECT sender FROM events"
			" UNION SELECT sender FROM alerts) WHERE sender NOT IN"
			" (SELECT id FROM sender_names WHERE comm NOT NULL)"),
		0);
}

TEST(any_window_is_exact_whatever_the_clock_and_the_cap_did)
{
	static uint64_t sent[2500];
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, MIB);

	ledger->retention.keep_usec = 100 * YEAR;
	while (ledger->hits + 40 < ARRAY_SIZE(sent)) {
		uint64_t step = tier_span_usec[random_below(N_TIERS)] / 100 * random_below(200);

		if (random_below(8) == 0)
			ledger_jump(ledger, ledger->span.end_usec - step);
		for (unsigned int left = random_below(40); left > 0; left--) {
			AUTO(string) comm = xasprintf("task-%u", random_below(40));

			sent[ledger->hits] = ledger->span.end_usec;
			ledger_hit(ledger, random_below(4), comm, NULL);
			ledger_wait(ledger, step / 100);
		}
		ledger_commit(ledger);
	}
	assert_each_bucket_is_the_sum_of_its_finer_ones();
	assert_no_reference_dangles();
	assert_int_in_range(ledger_number("SELECT count(*) FROM thinned"), 1, INT64_MAX);
	ledger_jump(ledger, ledger_number("SELECT max(end_usec) FROM coverage") + USEC_PER_DAY);
	for (int i = 0; i < 200; i++) {
		uint64_t a = sent[random_below((unsigned int)ledger->hits)],
			 b = sent[random_below((unsigned int)ledger->hits)];
		AUTO(json) answer = ledger_ask(ledger, "Top", MIN(a, b), MAX(a, b), ", 'by': ['kind']");
		uint64_t since = json_number(answer, "since_usec"), until = json_number(answer, "until_usec"),
			 want = 0;

		for (uint64_t n = 0; n < ledger->hits; n++)
			want += sent[n] >= since && sent[n] < until;
		assert_true(since <= MIN(a, b) && until >= MAX(a, b));
		assert_int_equal(answer_sum(answer, "hits"), want);
	}
}

TEST(a_window_takes_the_coarsest_buckets_that_fit)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, MIB);
	AUTO(db) db = NULL;

	assert_int_equal(db_open_reader(LEDGER_DATABASE, &db, &ledger->error), 0);
	for (int i = 0; i < 300; i++) {
		uint64_t since = T0 + random_below(200000) * USEC_PER_SEC, covered = 0;
		uint64_t length = (1 + random_below(10U << random_below(17))) * USEC_PER_SEC;
		struct request request = { .has_since = true,
					   .has_until = true,
					   .since_usec = since,
					   .until_usec = since + length };
		struct query query = {
			.db = db, .live_usec = T0 + YEAR, .request = &request, .error = &ledger->error
		};

		const struct pieces *pieces = &query.window.pieces[CLASS_SENT];

		assert_int_equal(window_resolve(&query), 0);
		for (const struct piece *piece = pieces->at; piece < pieces->at + pieces->count; piece++) {
			covered += piece->to_usec - piece->from_usec;
			FOREACH (span, tier_span_usec)
				assert_true(*span <= piece->span_usec ||
					    roundup(piece->from_usec, *span) + *span > piece->to_usec);
		}
		assert_int_equal(covered, length);
	}
}

TEST(a_clock_that_jumps_ahead_and_back_prunes_no_history)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 8 * MIB);

	hit_every(ledger, USEC_PER_DAY, 100);

	uint64_t right_usec = ledger->span.end_usec;

	ledger_jump(ledger, right_usec + 2 * YEAR);
	hit_every(ledger, USEC_PER_HOUR, 72);
	assert_int_equal(ledger_count(ledger, T0, "", false), 172);
	ledger_jump(ledger, right_usec + 72 * USEC_PER_HOUR);
	hit_every(ledger, USEC_PER_SEC, 10);
	assert_int_equal(ledger_count(ledger, T0, "", false), 110);
	assert_int_equal(ledger_count(ledger, ledger->span.end_usec - 3 * USEC_PER_SEC, "", true), 3);
}

TEST(a_boot_in_1970_records_in_full_and_prunes_no_history)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 8 * MIB);

	hit_every(ledger, USEC_PER_DAY, 40);
	ledger_jump(ledger, USEC_PER_MINUTE);
	hit_every(ledger, USEC_PER_SEC, 10);
	assert_int_equal(ledger_count(ledger, ledger->span.end_usec - 3 * USEC_PER_SEC, "", true), 3);
	ledger_jump(ledger, T0 + 40 * USEC_PER_DAY);
	hit_every(ledger, USEC_PER_MINUTE, 5);
	assert_int_equal(ledger_count(ledger, T0, "", true), 45);
}

TEST(a_step_back_neither_loses_nor_doubles)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 8 * MIB);

	hit_every(ledger, USEC_PER_MINUTE, 180);
	ledger_jump(ledger, T0 + USEC_PER_SEC);
	hit_every(ledger, USEC_PER_MINUTE, 185);
	assert_int_equal(ledger_count(ledger, T0, "", false), 365);
	assert_each_bucket_is_the_sum_of_its_finer_ones();
}

TEST(retention_catches_up_after_a_real_pause)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 8 * MIB);

	ledger->retention.keep_usec = 10 * USEC_PER_DAY;
	hit_every(ledger, USEC_PER_DAY, 5);
	ledger_jump(ledger, T0 + 100 * USEC_PER_DAY);
	hit_every(ledger, USEC_PER_DAY, 6);
	assert_int_equal(ledger_count(ledger, T0, "", false), 6);
	assert_int_equal(ledger_number("SELECT min(start_usec) FROM coverage"), T0 + 100 * USEC_PER_DAY);
}

TEST(a_flood_of_names_and_stacks_folds_and_spares_known_senders)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 2 * MIB);

	for (unsigned int round = 0; round < 60; round++) {
		ledger_hit(ledger, 2, "agent", NULL);
		for (unsigned int i = 0; i < 150; i++) {
			char comm[400], stack[1000];

			random_text(comm, sizeof(comm) - 20, "abcdefgh");
			random_text(stack, sizeof(stack), "abcdefgh;");
			(void)sprintf(comm + strlen(comm), "-%u-%u", round, i);
			ledger_hit(ledger, 3, comm, stack);
		}
		ledger_wait(ledger, 5 * USEC_PER_MINUTE);
		ledger_commit(ledger);
	}
	assert_int_equal(ledger_count(ledger, T0, "", true), ledger->hits);
	assert_int_equal(ledger_count(ledger, T0, ", 'function': 'ipi_mb'", true), ledger->hits);
	assert_int_equal(ledger_count(ledger, T0, ", 'comm': 'agent', 'cpu': '2'", true), 60);
	assert_int_in_range(ledger_count(ledger, T0, ", 'comm': '[other]'", true), ledger->hits / 2,
			    ledger->hits);
	assert_int_equal(ledger_count(ledger, T0, ", 'comm': '*-59-149'", false), 0);
	assert_int_in_range(ledger_number("SELECT count(*) FROM single_hits WHERE stack = '[other]'"), 1,
			    ledger->hits);
	assert_no_reference_dangles();
}

static void busy_days(struct ledger *ledger, unsigned int days, unsigned int cpus, unsigned int senders)
{
	for (unsigned int day = 0; day < days; day++) {
		for (unsigned int i = 0; i < cpus * senders; i++) {
			AUTO(string) comm = xasprintf("task-%u", i / cpus);

			ledger_hit(ledger, i % cpus, comm, NULL);
		}
		ledger_wait(ledger, USEC_PER_DAY - (uint64_t)cpus * senders);
		ledger_commit(ledger);
	}
}

TEST(old_senders_go_before_any_total)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, MIB);

	busy_days(ledger, 120, 4, 25);
	assert_int_equal(ledger_count(ledger, T0, "", true), ledger->hits);
	assert_int_equal(ledger_count(ledger, T0 + 110 * USEC_PER_DAY, ", 'comm': 'task-0'", true), 40);
	assert_int_in_range(ledger_count(ledger, T0, ", 'comm': 'task-0'", false), 40, 479);

	AUTO(json) histogram = ledger_ask(ledger, "Histogram", T0, ledger->span.end_usec, ", 'of': 'stolen'");

	assert_int_equal(answer_sum(histogram, "count"), ledger->hits);
}

TEST(days_that_the_cap_takes_read_as_not_watched)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, MIB);

	busy_days(ledger, 120, 100, 1);

	uint64_t first = ledger_number("SELECT min(start_usec) FROM coverage");
	uint64_t left = 100 * (120 - (first - T0) / USEC_PER_DAY);

	assert_int_in_range(first, T0 + USEC_PER_DAY, T0 + 90 * USEC_PER_DAY);
	assert_int_equal(ledger_count(ledger, first, "", true), left);
	assert_int_equal(ledger_count(ledger, first - 1, "", false), left);
}

TEST(alerts_losses_coverage_and_seen_senders_are_bounded)
{
	const uint64_t rounds = 40, each = 100;
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, MIB);

	for (uint64_t round = 0; round < rounds; round++) {
		struct hit hit = ledger_hit(ledger, 2, "agent", NULL);

		for (uint64_t i = 0; i < each; i++) {
			uint64_t usec = ledger->span.end_usec;

			batch_add_alert(ledger->batch, &(struct alert){ .rule = "r",
									.time_usec = usec,
									.hits = 1,
									.top.sender = hit.sender });
			batch_add_loss(ledger->batch,
				       &(struct batch_loss){ i, usec, usec + 1, 1, 0, CLASS_SENT });
			batch_add_seen(ledger->batch, CLASS_SENT, round * each + i);
			ledger_wait(ledger, USEC_PER_SEC);
			ledger_jump(ledger, ledger->span.end_usec + 1);
		}
		ledger_wait(ledger, USEC_PER_SEC);
		ledger_commit(ledger);
	}

	AUTO(json) all = ledger_ask(ledger, "Alerts", T0, ledger->span.end_usec, "");

	assert_contains(json_serialize(json_get(all, "coverage")), "were removed");
	assert_int_equal(json_number(json_get(all, "coverage"), "lost_events"), rounds * each);
	assert_int_in_range(json_length(json_get(all, "rows")), 100, 400);
	assert_int_in_range(ledger_number("SELECT count(*) FROM losses"), each, 700);
	assert_int_in_range(ledger_number("SELECT count(*) FROM coverage"), each, 700);
	assert_int_in_range(ledger_number("SELECT count(*) FROM seen"), 2000, 2200);
	assert_int_equal(ledger_count(ledger, T0, "", false), rounds);
}

TEST(coverage_that_is_taken_back_reads_as_not_watched)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, MIB);

	hit_every(ledger, USEC_PER_SEC, 10);
	ledger->span.end_usec = T0 + 4 * USEC_PER_SEC;
	ledger_jump(ledger, T0 + 12 * USEC_PER_SEC);
	hit_every(ledger, USEC_PER_SEC, 1);
	assert_int_equal(ledger_number("SELECT sum(end_usec - start_usec) FROM coverage"), 5 * USEC_PER_SEC);
}

TEST(an_idle_minute_writes_one_page)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 512 * MIB);
	const uint64_t frame_bytes = 24 + 4096;

	hit_every(ledger, 40 * USEC_PER_DAY, 1);
	ledger_wait(ledger, USEC_PER_MINUTE);
	json_set_text(ledger->batch->facts, "status", "{}");
	ledger_commit(ledger);

	uint64_t before = bytes_of_file(LEDGER_DATABASE "-wal");

	for (int minute = 0; minute < 100; minute++) {
		json_set_text(ledger->batch->facts, "status", "{}");
		ledger_wait(ledger, USEC_PER_MINUTE);
		ledger_commit(ledger);
	}
	assert_int_equal(bytes_of_file(LEDGER_DATABASE "-wal") - before, 100 * frame_bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(any_window_is_exact_whatever_the_clock_and_the_cap_did),
		scratch_test(a_window_takes_the_coarsest_buckets_that_fit),
		scratch_test(a_clock_that_jumps_ahead_and_back_prunes_no_history),
		scratch_test(a_boot_in_1970_records_in_full_and_prunes_no_history),
		scratch_test(a_step_back_neither_loses_nor_doubles),
		scratch_test(retention_catches_up_after_a_real_pause),
		scratch_test(a_flood_of_names_and_stacks_folds_and_spares_known_senders),
		scratch_test(old_senders_go_before_any_total),
		scratch_test(days_that_the_cap_takes_read_as_not_watched),
		scratch_test(alerts_losses_coverage_and_seen_senders_are_bounded),
		scratch_test(coverage_that_is_taken_back_reads_as_not_watched),
		scratch_test(an_idle_minute_writes_one_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
