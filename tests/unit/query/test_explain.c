// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>

#include "tests/unit/support/busy_rig.h"

#define STALL_MS 2500

/* Four seconds, with one interrupt of another device in them that takes 30 us. */
static struct rig *record(void)
{
	struct rig *rig = busy_rig_new();

	interrupt_each_ms(rig, 0, STALL_MS + 1, USUAL_NS);
	rig_at(rig, AT_MS(STALL_MS) + 302);
	scene_device_irq(rig->scene, "nvme0q1", 30 * NSEC_PER_USEC);
	interrupt_each_ms(rig, STALL_MS + 1, 4000, USUAL_NS);
	commit_at_ms(rig, 6000);
	return rig;
}

static json_object *explain(struct rig *rig, unsigned int cpu, uint64_t at_usec, uint64_t took_usec,
			    const char *state)
{
	AUTO(json) answer =
		rig_ask(rig, "Explain", "{'cpu': '%u', 'at_usec': %" PRIu64 ", 'took_ns': %" PRIu64 "}", cpu,
			at_usec, took_usec * NSEC_PER_USEC);
	json_object *row = row_of(answer, 0);
	bool complete = streq(state, "quiet") || streq(state, "interrupted");

	assert_string_equal(json_text(row, "state"), state);
	assert_int_equal(json_flag(row, "complete"), complete);
	assert_int_equal(json_flag(json_get(answer, "coverage"), "complete"), complete);
	assert_int_equal(!json_text(row, "note"), complete);
	return json_object_get(row);
}

static void assert_state(struct rig *rig, unsigned int cpu, uint64_t at_usec, const char *state)
{
	json_object_put(explain(rig, cpu, at_usec, 40, state));
}

TEST(a_stall_has_its_culprit_and_a_remainder)
{
	AUTO(rig) rig = record();
	AUTO(json) row = explain(rig, 2, AT_MS(STALL_MS) + 300, 40, "interrupted");
	json_object *hits = json_get(row, "interruptions");

	assert_string_equal(json_text(row, "culprit"), "nvme0q1");
	assert_string_equal(json_text(row, "victim"), "trader");
	assert_int_equal(json_number(row, "explained_ns"), 30000);
	assert_int_equal(json_length(hits), 1);
	assert_int_equal(json_number(json_object_array_get_idx(hits, 0), "offset_ns"), 2000);
}

TEST(a_small_share_names_no_culprit_and_many_hits_are_summed)
{
	AUTO(rig) rig = record();
	AUTO(json) row = explain(rig, 2, AT_MS(1000) + 500, 300 * USEC_PER_MSEC, "interrupted");

	assert_null(json_get(row, "culprit"));
	assert_int_equal(json_number(row, "explained_ns"), 300 * USUAL_NS);
	assert_int_equal(json_length(json_get(row, "interruptions")), 100);
	assert_int_equal(json_number(row, "omitted_hits"), 200);
	assert_int_equal(json_number(row, "omitted_ns"), 200 * USUAL_NS);
}

TEST(quiet_is_told_from_not_watched_and_lost)
{
	AUTO(rig) rig = record();

	assert_state(rig, 2, AT_MS(1000) + 500, "quiet");
	assert_state(rig, 0, AT_MS(1000) + 500, "not-watched");
	/* Watched, but for sent hits only. */
	assert_state(rig, 1, AT_MS(1000) + 500, "not-watched");
	assert_state(rig, 2, T0 - USEC_PER_SEC, "not-watched");
	assert_state(rig, 2, T0 + USEC_PER_DAY, "not-watched");
	pipeline_add_loss(rig->pipeline, CLASS_LOCAL, 2, AT_MS(7000) * NSEC_PER_USEC,
			  AT_MS(7002) * NSEC_PER_USEC, 10, 0);
	commit_at_ms(rig, 9000);
	assert_state(rig, 2, AT_MS(7001), "lost");
	assert_state(rig, 2, AT_MS(6500), "lost");
	assert_state(rig, 2, AT_MS(7500), "quiet");
	assert_state(rig, 3, AT_MS(7001), "quiet");
}

TEST(only_what_was_explained_or_stored_whole_outlasts_a_restart)
{
	AUTO(rig) rig = record();

	assert_state(rig, 2, AT_MS(3100), "interrupted");
	assert_state(rig, 2, AT_MS(3200) + 500, "quiet");
	rig_restart(rig, AT_MS(7000));
	commit_at_ms(rig, 9000);
	assert_state(rig, 2, AT_MS(3100), "interrupted");
	assert_state(rig, 2, AT_MS(3101) - 30, "interrupted");
	assert_state(rig, 2, AT_MS(3200) + 500, "quiet");
	assert_state(rig, 2, AT_MS(3300), "not-kept");
	assert_state(rig, 2, AT_MS(3300) + 500, "not-kept");
	/* It had no hit at all. */
	assert_state(rig, 3, AT_MS(3300), "quiet");
}

TEST(a_neighbourhood_that_lost_a_hit_vouches_for_nothing)
{
	AUTO(rig) rig = record();
	AUTO(db) db = NULL;
	AUTO(string) sql =
		xasprintf("DELETE FROM events WHERE time_ns = %" PRIu64, AT_MS(3100) * NSEC_PER_USEC);
	struct error error;

	assert_state(rig, 2, AT_MS(3100), "interrupted");
	rig_restart(rig, AT_MS(7000));
	assert_int_equal(db_open_writer(RIG_DATABASE, &db, &error) ?: db_exec(db, sql, &error), 0);
	assert_state(rig, 2, AT_MS(3100), "not-kept");
}

TEST(stalls_come_back_in_the_order_asked_on_any_clock)
{
	AUTO(rig) rig = record();
	const uint64_t boot_ns = (T0 - USEC_PER_HOUR) * NSEC_PER_USEC,
		       stall_ns = (AT_MS(STALL_MS) + 300) * NSEC_PER_USEC - boot_ns;

	batch_add_clock_offsets(pipeline_batch(rig->pipeline),
				&(struct clock_offsets){ T0 * NSEC_PER_USEC,
							 { [STALL_MONOTONIC] = (int64_t)boot_ns },
							 "boot" });
	rig_commit(rig);

	AUTO(json) answer =
		rig_ask(rig, "Explain",
			"{'clock': 'monotonic', 'stalls': ['%" PRIu64 " 40000 -', '%" PRIu64 " 0 2']}",
			stall_ns, stall_ns - 300000);

	assert_int_equal(json_length(json_get(answer, "rows")), 3);
	assert_string_equal(json_text(row_of(answer, 0), "culprit"), "nvme0q1");
	assert_string_equal(json_text(row_of(answer, 1), "state"), "quiet");
	assert_int_equal(json_number(row_of(answer, 1), "cpu"), 3);
	assert_string_equal(json_text(row_of(answer, 2), "culprit"), "eth0");
	assert_int_equal(json_number(row_of(answer, 2), "time_usec"), AT_MS(STALL_MS));
}

TEST(a_wrong_request_names_its_key)
{
	static const char *const cases[][3] = {
		{ "Explain", "{}", "at_ns" },
		{ "Explain", "{'at_ns': 1, 'stalls': ['1 1 2']}", "either" },
		{ "Explain", "{'at_ns': 1, 'at_usec': 1}", "at_usec" },
		{ "Explain", "{'at_usec': 18446744073709551615}", "year" },
		{ "Explain", "{'at_ns': 1, 'took_ns': 9000000000000000000}", "at most" },
		{ "Explain", "{'at_ns': 1, 'clock': 'tsc'}", "no clock 'tsc'" },
		{ "Explain", "{'at_ns': 1, 'clock': 'tai'}", "do not tell" },
		{ "Explain", "{'at_ns': 1, 'comm': 'x'}", "no filter" },
		{ "Explain", "{'at_ns': 1, 'since_usec': 1}", "since_usec" },
		{ "Explain", "{'stalls': []}", "from 1" },
		{ "Explain", "{'stalls': ['1 1 2', '1 1']}", "number 2" },
		{ "Explain", "{'stalls': [null]}", "number 1" },
		{ "Top", "{'at_ns': 1}", "only Explain" },
		{ "Histogram", "{'min_stolen_ns': 1}", "min_stolen_ns" },
	};
	AUTO(rig) rig = busy_rig_new();
	json_object *answer;
	struct error error;

	commit_at_ms(rig, 2000);
	FOREACH (each, cases) {
		AUTO(json) request = json_tokener_parse((*each)[1]);

		assert_true(query_run(rig->db, (*each)[0], request, rig->live_usec, &answer, &error) < 0);
		assert_contains(error.text, (*each)[2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_stall_has_its_culprit_and_a_remainder),
		scratch_test(a_small_share_names_no_culprit_and_many_hits_are_summed),
		scratch_test(quiet_is_told_from_not_watched_and_lost),
		scratch_test(only_what_was_explained_or_stored_whole_outlasts_a_restart),
		scratch_test(a_neighbourhood_that_lost_a_hit_vouches_for_nothing),
		scratch_test(stalls_come_back_in_the_order_asked_on_any_clock),
		scratch_test(a_wrong_request_names_its_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
