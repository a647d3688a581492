// SPDX-License-Identifier: GPL-2.0-or-later
/* An answer is judged by the features of the spans in its window. */
#include "common/db/db.h"
#include "tests/unit/support/ledger.h"

#define SPAN_USEC (10 * USEC_PER_SEC)
#define VICTIM ", 'victim': 'trader'"

/* A span of ten seconds with one hit. N_FEATURES leaves all on. */
static void record_without(struct ledger *ledger, enum feature feature)
{
	ledger->span.start_usec = ledger->span.end_usec;
	ledger->span.noise = ledger->span.watched;
	ledger->span.features = (struct features){ 0 };
	if (feature != N_FEATURES)
		features_turn_off(&ledger->span.features, feature, "Switched=off");
	ledger_hit(ledger, 2, "agent", NULL);
	ledger_wait(ledger, SPAN_USEC - 1);
	ledger_commit(ledger);
}

/* About the spans from `first` to `last`. */
static json_object *ask(struct ledger *ledger, const char *method, uint64_t first, uint64_t last,
			const char *keys)
{
	return ledger_ask(ledger, method, T0 + first * SPAN_USEC, T0 + (last + 1) * SPAN_USEC, keys);
}

static bool is_complete(struct ledger *ledger, const char *method, uint64_t first, uint64_t last,
			const char *keys)
{
	AUTO(json) answer = ask(ledger, method, first, last, keys);

	return json_flag(json_get(answer, "coverage"), "complete");
}

static void assert_note(struct ledger *ledger, uint64_t span, const char *keys, const char *words)
{
	AUTO(json) answer = ask(ledger, "Top", span, span, keys);

	assert_false(json_flag(json_get(answer, "coverage"), "complete"));
	assert_contains(json_serialize(json_get(answer, "coverage")), words);
}

static void change(const char *sql)
{
	AUTO(db) db = NULL;
	struct error error;

	assert_int_equal(db_open_writer(LEDGER_DATABASE, &db, &error) ?: db_exec(db, sql, &error), 0);
}

TEST(every_method_goes_by_the_spans_of_its_window)
{
	static const char *const methods[] = { "Top", "Events", "Why", "Histogram", "Cpus", "Alerts" };
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_without(ledger, FEATURE_COST);
	record_without(ledger, N_FEATURES);
	record_without(ledger, FEATURE_COST);
	FOREACH (method, methods) {
		assert_false(is_complete(ledger, *method, 0, 0, VICTIM));
		assert_true(is_complete(ledger, *method, 1, 1, VICTIM));
		assert_false(is_complete(ledger, *method, 1, 2, VICTIM));
		assert_true(is_complete(ledger, *method, 0, 2, ", 'comm': 'agent'"));
		assert_true(is_complete(ledger, *method, 0, 2, ", 'victim': 'trader,-'"));
	}
	assert_note(ledger, 0, VICTIM, "Switched=off: hits have no victim");
}

static bool remarks_on_cost(struct ledger *ledger, uint64_t first, uint64_t last)
{
	AUTO(json) answer = ask(ledger, "Top", first, last, "");
	json_object *coverage = json_get(answer, "coverage");

	assert_true(json_flag(coverage, "complete"));
	return strstr(json_serialize(coverage), "Stolen time was measured in only a part");
}

TEST(a_sum_of_time_says_if_only_some_spans_measured_it)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_without(ledger, FEATURE_COST);
	record_without(ledger, N_FEATURES);
	record_without(ledger, FEATURE_WORK);
	record_without(ledger, FEATURE_COST);
	assert_false(remarks_on_cost(ledger, 0, 0));
	assert_true(remarks_on_cost(ledger, 0, 1));
	assert_false(remarks_on_cost(ledger, 1, 2));
	assert_true(remarks_on_cost(ledger, 2, 3));
}

TEST(each_field_and_kind_needs_the_feature_of_its_row)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	for (enum feature feature = 0; feature < N_FEATURES; feature++) {
		record_without(ledger, feature);
		/* For these the hits tell, which other tests cover. */
		if (feature == FEATURE_STACKS || feature == FEATURE_TIMELY_NAMES ||
		    feature == FEATURE_CALLS_WITHOUT_IPI)
			continue;
		for (enum field field = FIELD_KIND + 1; field < N_FIELDS; field++) {
			AUTO(string) keys = xasprintf(", '%s': '*'", fields[field].key);

			/* Even with its feature, only a sample of the hits has one. */
			if (field == FIELD_CALLER)
				continue;
			assert_int_equal(is_complete(ledger, "Top", feature, feature, keys),
					 !(fields[field].needs & FEATURE_BIT(feature)));
		}
		FOREACH (kind, kinds) {
			AUTO(string) keys = xasprintf(", 'kind': '%s'", kind->name);

			assert_int_equal(is_complete(ledger, "Top", feature, feature, keys),
					 kind->feature != feature);
		}
	}
	assert_note(ledger, FEATURE_OWNERS, ", 'unit': 'a.service'", "filter on unit");
	assert_note(ledger, FEATURE_WORK, ", 'kind': 'work'", "filter on kind");
}

TEST(a_timeline_marks_only_the_intervals_that_lack_the_feature)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_without(ledger, N_FEATURES);
	record_without(ledger, FEATURE_COST);
	record_without(ledger, N_FEATURES);

	AUTO(json) intervals = ask(ledger, "Histogram", 0, 2, VICTIM ", 'of': 'time'");
	AUTO(json) lanes = ask(ledger, "Histogram", 0, 2, VICTIM ", 'of': 'time', 'by': ['cpu']");

	assert_int_equal(json_length(json_get(intervals, "rows")), 30);
	JSON_FOREACH (row, json_get(intervals, "rows"))
		assert_int_equal(json_flag(row, "complete"),
				 (json_number(row, "from") - T0) / SPAN_USEC != 1);
	assert_string_equal(json_text(json_object_array_get_idx(json_get(lanes, "rows"), 0), "states"),
			    "cccccccccciiiiiiiiiicccccccccc");
}

TEST(counters_from_a_file_go_by_the_spans_too)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_without(ledger, FEATURE_OWNERS);
	record_without(ledger, FEATURE_COST);
	change("DELETE FROM buckets");
	assert_false(is_complete(ledger, "Counters", 0, 0, ", 'unit': 'a.service'"));
	assert_true(is_complete(ledger, "Counters", 1, 1, ", 'unit': 'a.service'"));
	for (uint64_t span = 0; span < 2; span++) {
		AUTO(json) answer = ask(ledger, "Counters", span, span, "");

		assert_int_equal(json_flag(answer, "has_times"), span == 0);
	}
}

TEST(a_feature_that_a_span_does_not_list_is_absent)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_without(ledger, N_FEATURES);
	change("UPDATE names SET text = json_remove(text, '$.cost') WHERE id IN (SELECT features FROM "
	       "coverage)");
	assert_note(ledger, 0, VICTIM, "do not show");
	assert_true(is_complete(ledger, "Top", 0, 0, ", 'unit': 'a.service'"));
}

TEST(equal_spans_join_and_pruning_keeps_their_features)
{
	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	record_without(ledger, FEATURE_COST);
	record_without(ledger, FEATURE_COST);
	ledger_wait(ledger, 3 * USEC_PER_DAY);
	ledger_commit(ledger);
	record_without(ledger, N_FEATURES);
	ledger->retention.keep_usec = USEC_PER_DAY;
	ledger_wait(ledger, USEC_PER_DAY);
	ledger_commit(ledger);
	assert_int_equal(ledger_number("SELECT count(*) FROM coverage"), 2);
	assert_int_equal(ledger_number("SELECT min(start_usec) FROM coverage"), T0 + 3 * USEC_PER_DAY);
	assert_note(ledger, 3 * USEC_PER_DAY / SPAN_USEC, VICTIM, "Switched=off");
}

TEST(what_a_capture_lacks_at_its_end_holds_for_all_of_it)
{
	AUTO(ledger) ledger = ledger_new(STORE_REPLAY, 8 * MIB);

	json_set_text(ledger->batch->facts, "source", "capture");
	record_without(ledger, N_FEATURES);
	record_without(ledger, FEATURE_COST);
	assert_note(ledger, 0, VICTIM, "Switched=off");
}

static void assert_format1_is_judged(struct ledger *ledger)
{
	const char *unit = ", 'unit': 'a.service'", *work = ", 'kind': 'work'";

	/* The first span has a hit with a cgroup, the second a work item, and the last has the status. */
	assert_true(is_complete(ledger, "Top", 0, 0, unit));
	assert_note(ledger, 0, work, "do not show");
	assert_note(ledger, 1, unit, "do not show");
	assert_true(is_complete(ledger, "Top", 1, 1, work));
	assert_note(ledger, 2, unit, "as an old kernel");
	assert_true(is_complete(ledger, "Top", 2, 2, work));
	assert_true(is_complete(ledger, "Top", 0, 2, ", 'kind': 'call'"));
	/* Only the work item has no victim. */
	assert_true(is_complete(ledger, "Top", 0, 0, VICTIM));
	assert_note(ledger, 1, VICTIM, "filter on victim");
	assert_true(is_complete(ledger, "Top", 1, 1, VICTIM ", 'kind': 'call'"));
	assert_true(is_complete(ledger, "Top", 2, 2, VICTIM));
}

TEST(spans_of_format_1_go_by_their_hits_before_and_after_conversion)
{
	AUTO(string) sql =
		xasprintf("INSERT INTO names VALUES (1, 'call'), (2, 'work'), (3, '/a'), (4, 'trader');"
			  "INSERT INTO senders VALUES (1, 0, 1, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 4, 0), (2, 0, "
			  "2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);"
			  "CREATE TEMP TABLE starts AS SELECT column1 AS n, %" PRIu64
			  " + column1 * 10000000 AS usec FROM (VALUES (0), (1), (2));"
			  "INSERT INTO coverage SELECT usec, usec + 10000000, '0-3', '2-3' FROM starts;"
			  "INSERT INTO buckets SELECT 1000000, usec, 2, n + 1, 0, 1, 1, usec, usec, 1, 1, "
			  "NULL, NULL, NULL FROM starts WHERE n < 2;"
			  "INSERT INTO facts VALUES ('status', '{\"features\": {\"work_items\": "
			  "{\"available\": true}, \"sends\": {\"available\": true},"
			  " \"owners\": {\"available\": false, \"reason\": \"an old kernel\"}}}')",
			  T0);

	write_format1(sql);
	assert_format1_is_judged(&(struct ledger){ .span.end_usec = T0 + 3 * SPAN_USEC });

	AUTO(ledger) ledger = ledger_new(STORE_LIVE, 8 * MIB);

	ledger_jump(ledger, T0 + 3 * SPAN_USEC);
	json_set(ledger->batch->facts, "status", json_new_object());
	record_without(ledger, FEATURE_WORK);
	assert_format1_is_judged(ledger);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_method_goes_by_the_spans_of_its_window),
		scratch_test(a_sum_of_time_says_if_only_some_spans_measured_it),
		scratch_test(each_field_and_kind_needs_the_feature_of_its_row),
		scratch_test(a_timeline_marks_only_the_intervals_that_lack_the_feature),
		scratch_test(counters_from_a_file_go_by_the_spans_too),
		scratch_test(a_feature_that_a_span_does_not_list_is_absent),
		scratch_test(equal_spans_join_and_pruning_keeps_their_features),
		scratch_test(what_a_capture_lacks_at_its_end_holds_for_all_of_it),
		scratch_test(spans_of_format_1_go_by_their_hits_before_and_after_conversion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
