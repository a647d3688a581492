// SPDX-License-Identifier: GPL-2.0-or-later
/* Exact windows, `min_stolen_ns` and the worst hits, with the flight recorder and after it is gone. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/support/busy_rig.h"

#define WINDOW "'since_usec': %" PRIu64 ", 'until_usec': %" PRIu64
#define SLOW_NS (7 * NSEC_PER_USEC)

/* Five seconds, with a hit in the last that is a little slower than the rest. */
static struct rig *record(void)
{
	struct rig *rig = busy_rig_new();

	interrupt_each_ms(rig, 0, 4321, USUAL_NS);
	interrupt_each_ms(rig, 4321, 4322, SLOW_NS);
	interrupt_each_ms(rig, 4322, 5000, USUAL_NS);
	commit_at_ms(rig, 7000);
	return rig;
}

static void restart(struct rig *rig)
{
	rig_restart(rig, rig->scene->now_ns / NSEC_PER_USEC);
	rig->scene->now_ns += 2 * NSEC_PER_SEC;
	rig_commit(rig);
}

static bool is_complete(json_object *answer)
{
	return json_flag(json_get(answer, "coverage"), "complete");
}

TEST(any_window_is_exact_while_the_recorder_has_it)
{
	AUTO(rig) rig = record();

	for (int round = 0; round < 20; round++) {
		uint64_t from = 1 + random_below(4000000), to = from + random_below(200000);
		uint64_t hits = (to + 999) / 1000 - (from + 999) / 1000;
		AUTO(json) events = rig_ask(rig, "Events", "{" ON_CPU2 ", " WINDOW "}", T0 + from, T0 + to);
		AUTO(json) why = rig_ask(rig, "Why", "{" ON_CPU2 ", " WINDOW "}", T0 + from, T0 + to);

		assert_int_equal(json_length(json_get(events, "rows")), hits);
		assert_int_equal(json_number(events, "dropped_hits"), 0);
		assert_int_equal(hits ? json_number(row_of(why, 0), "hits")
				      : json_length(json_get(why, "rows")),
				 hits);
		assert_int_equal(json_number(why, "since_usec"), T0 + from);
		assert_int_equal(json_number(why, "until_usec"), T0 + to);
	}
}

TEST(without_the_recorder_events_says_what_may_be_missing_and_why_widens)
{
	AUTO(rig) rig = record();

	restart(rig);

	AUTO(json) events = rig_ask(rig, "Events", "{" ON_CPU2 ", " WINDOW "}", AT_MS(4300), AT_MS(4400));
	AUTO(json) why = rig_ask(rig, "Why", "{" ON_CPU2 ", " WINDOW "}", AT_MS(4300), AT_MS(4400));

	assert_int_equal(json_length(json_get(events, "rows")), 1);
	assert_int_equal(json_number(events, "since_usec"), AT_MS(4300));
	assert_int_in_range(json_number(events, "dropped_hits"), 99, 999);
	assert_contains(json_serialize(json_get(events, "coverage")), "Up to");
	assert_int_equal(json_number(why, "since_usec"), AT_MS(4000));
	assert_int_equal(json_number(row_of(why, 0), "hits"), 1000);
}

TEST(a_narrowed_answer_counts_exactly_what_it_leaves_out)
{
	AUTO(rig) rig = busy_rig_new();

	for (uint64_t ms = 0; ms < 1000; ms++) {
		interrupt_each_ms(rig, ms, ms + 1, USUAL_NS);
		scene_send(rig->scene, 3, NULL);
	}
	commit_at_ms(rig, 3000);

	AUTO(json) answer =
		rig_ask(rig, "Events", "{'ignore_kind': 'resched', " WINDOW "}", AT_MS(300), AT_MS(310));

	assert_int_equal(json_number(json_get(answer, "coverage"), "ignored_hits"), 10);
	assert_int_equal(json_number(json_get(answer, "coverage"), "other_interruptions"), 10);
}

TEST(min_stolen_is_complete_only_if_no_missing_hit_can_be_that_long)
{
	static const struct {
		uint64_t min_ns, hits;
		bool complete_after_restart;
	} cases[] = { { SLOW_NS + 1, 0, true }, { SLOW_NS, 1, false }, { USUAL_NS, 5000, false } };
	AUTO(rig) rig = record();

	for (int restarted = 0; restarted < 2; restarted++, restart(rig))
		FOREACH (each, cases) {
			AUTO(json) answer = rig_ask(rig, "Top", "{" ON_CPU2 ", 'min_stolen_ns': %" PRIu64 "}",
						    each->min_ns);
			uint64_t hits = json_length(json_get(answer, "rows"))
						? json_number(row_of(answer, 0), "hits")
						: 0;

			assert_int_equal(is_complete(answer), !restarted || each->complete_after_restart);
			if (!restarted || each->hits <= 1)
				assert_int_equal(hits, each->hits);
		}
}

TEST(min_stolen_tells_of_hits_that_were_not_timed)
{
	AUTO(rig) rig = busy_rig_new();

	scene_send(rig->scene, 3, NULL);
	commit_at_ms(rig, 2000);

	AUTO(json) answer = rig_ask(rig, "Events", "{'min_stolen_ns': 1}");

	assert_int_equal(json_length(json_get(answer, "rows")), 0);
	assert_false(is_complete(answer));
}

TEST(the_worst_of_any_number_of_hits_can_be_listed)
{
	AUTO(rig) rig = busy_rig_new();

	for (uint64_t ms = 0; ms < 6000; ms++)
		interrupt_each_ms(rig, ms, ms + 1, USUAL_NS + ms * 1009 % 6000);
	commit_at_ms(rig, 8000);

	AUTO(json) worst = rig_ask(rig, "Events", "{" ON_CPU2 ", 'sort': 'stolen_ns', 'limit': 5}");
	AUTO(json) best = rig_ask(rig, "Events", "{" ON_CPU2 ", 'sort': '+stolen_ns', 'limit': 5}");

	for (size_t i = 0; i < 5; i++) {
		assert_int_equal(json_number(row_of(worst, i), "stolen_ns"), USUAL_NS + 5999 - i);
		assert_int_equal(json_number(row_of(best, i), "stolen_ns"), USUAL_NS + i);
	}
	assert_int_equal(json_number(worst, "kept_hits"), 6000);
	assert_true(json_flag(worst, "truncated"));
}

/* Returns how many rows there were. Each has to be the next millisecond's. */
static uint64_t follow(struct rig *rig, char cursor[256], uint64_t next_ms)
{
	uint64_t count = 0;

	for (bool more = true; more;) {
		AUTO(json) page = *cursor ? rig_ask(rig, "Events", "{" ON_CPU2 ", 'cursor': '%s'}", cursor)
					  : rig_ask(rig, "Events", "{" ON_CPU2 "}");

		JSON_FOREACH (row, json_get(page, "rows"))
			assert_int_equal(json_number(row, "time_usec"), AT_MS(next_ms + count++));
		assert_int_equal(json_number(page, "dropped_hits"), 0);
		more = json_get(page, "cursor");
		(void)snprintf(cursor, 256, "%s", json_text(page, more ? "cursor" : "follow_cursor"));
	}
	return count;
}

TEST(pages_and_a_follower_get_each_hit_once_from_both_sources)
{
	AUTO(rig) rig = record();
	char cursor[256] = "";

	assert_int_equal(follow(rig, cursor, 0), 5000);
	interrupt_each_ms(rig, 7000, 10000, USUAL_NS);
	commit_at_ms(rig, 12000);
	assert_int_equal(follow(rig, cursor, 7000), 3000);
	assert_int_equal(follow(rig, cursor, 0), 0);
}

TEST(hits_that_the_recorder_drops_between_pages_are_counted)
{
	AUTO(rig) rig = record();
	AUTO(json) first = rig_ask(rig, "Events", "{" ON_CPU2 "}");

	restart(rig);

	AUTO(json) last = rig_ask(rig, "Events", "{" ON_CPU2 ", 'cursor': '%s'}", json_text(first, "cursor"));
	uint64_t given = json_length(json_get(first, "rows")) + json_length(json_get(last, "rows"));

	assert_null(json_get(last, "cursor"));
	assert_int_equal(json_number(last, "kept_hits"), given);
	assert_int_equal(json_number(last, "dropped_hits"), 5000 - given);
}

TEST(each_maximum_is_a_single_hit_under_a_tight_cap)
{
	AUTO(rig) rig = busy_rig_new();
	uint64_t ms = 0;

	rig->prunes = true;
	rig_configure(rig, "[Daemon]\nMaxDatabaseSize=1M\n");
	rig_restart(rig, T0);
	for (int burst = 0; burst < 400; burst++, ms += UINT64_C(7) * 60 * 1000) {
		for (uint64_t i = 0; i < 100; i++)
			interrupt_each_ms(rig, ms + i, ms + i + 1, USUAL_NS + random_below(1000));
		commit_at_ms(rig, ms + 2000);
	}
	restart(rig);
	assert_true(db_query_number(rig->db, "SELECT count(*) FROM events") < 400 * 100 / 4);
	for (uint64_t from = T0; from < AT_MS(ms); from += 6 * USEC_PER_HOUR) {
		AUTO(json) top = rig_ask(rig, "Top", "{" ON_CPU2 ", " WINDOW "}", from, from + USEC_PER_HOUR);
		AUTO(json) worst =
			rig_ask(rig, "Events", "{" ON_CPU2 ", 'sort': 'stolen_ns', 'limit': 1, " WINDOW "}",
				json_number(top, "since_usec"), json_number(top, "until_usec"));

		assert_int_equal(json_number(row_of(worst, 0), "stolen_ns"),
				 json_number(row_of(top, 0), "max_ns"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(any_window_is_exact_while_the_recorder_has_it),
		scratch_test(without_the_recorder_events_says_what_may_be_missing_and_why_widens),
		scratch_test(a_narrowed_answer_counts_exactly_what_it_leaves_out),
		scratch_test(min_stolen_is_complete_only_if_no_missing_hit_can_be_that_long),
		scratch_test(min_stolen_tells_of_hits_that_were_not_timed),
		scratch_test(the_worst_of_any_number_of_hits_can_be_listed),
		scratch_test(pages_and_a_follower_get_each_hit_once_from_both_sources),
		scratch_test(hits_that_the_recorder_drops_between_pages_are_counted),
		scratch_test(each_maximum_is_a_single_hit_under_a_tight_cap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
