// SPDX-License-Identifier: GPL-2.0-or-later
/* From events through the store to the answers of Histogram. */
#include "common/db/schema.h"
#include "common/model/histogram.h"
#include "tests/unit/support/rig.h"

/* A midnight, UTC. */
#define T0 (20000 * USEC_PER_DAY)
#define AT(seconds) (T0 + (uint64_t)(seconds)*USEC_PER_SEC)
#define WINDOW "'since_usec': %" PRIu64 ", 'until_usec': %" PRIu64
#define UNKNOWN UINT64_MAX
#define N_SENT 1200

struct sent {
	uint64_t usec;
	uint64_t ns[N_MEASURES];
	unsigned int cpu;
	uint32_t tid;
};

static const char *const filters[] = { "", ", 'isolated': true", ", 'cpu': '1,3'", ", 'comm': 'ag*'" };

static void commit_at(struct rig *rig, uint64_t usec)
{
	rig_at(rig, usec);
	rig_commit(rig);
}

static void call_at(struct rig *rig, uint64_t usec, unsigned int cpu)
{
	rig_at(rig, usec);
	scene_call(rig->scene, cpu, "ipi_mb", 1);
}

static void watch_at(struct rig *rig, uint64_t usec, const char *cpus)
{
	commit_at(rig, usec);
	rig->topology.watched = cpus_of(cpus);
	pipeline_set_topology(rig->pipeline, &rig->topology);
}

static void change_database(const char *sql)
{
	AUTO(db) writer = NULL;
	struct error error;

	assert_int_equal(db_open_writer(RIG_DATABASE, &writer, &error), 0);
	assert_int_equal(db_exec(writer, sql, &error), 0);
}

static void arrive(struct rig *rig, struct sent *sent, bool may_be_late)
{
	struct scene *s = rig->scene;
	uint64_t handler_ns = (1 + random_below(1U << random_below(12))) * NSEC_PER_USEC;

	/* Now and then the cost comes in a later commit than its hit. */
	if (may_be_late && random_below(20) == 0)
		commit_at(rig, sent->usec + USEC_PER_SEC);
	s->now_ns += random_below(1U << random_below(10)) * NSEC_PER_USEC;
	scene_on(s, sent->cpu, 0, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	sent->ns[MEASURE_DELAY] = s->now_ns - sent->usec * NSEC_PER_USEC;
	sent->ns[MEASURE_STOLEN] = handler_ns + 2 * STEP_NS;
	scene_run(s, "ipi_mb", 1, handler_ns);
	scene_leave(s, VECTOR_CALL);
}

/* Bursts and lulls of every size, with hits on and just before the edges of every tier. */
static void send_for_days(struct rig *rig, struct sent *all)
{
	struct scene *s = rig->scene;
	uint64_t previous_usec[4] = { 0 };

	scene_describe(s, 100, 100, "agent");
	scene_describe(s, 101, 101, "cron");
	for (struct sent *sent = all; sent < all + N_SENT; sent++) {
		unsigned int choice = random_below(200), cpu = 1 + random_below(3);
		uint64_t span = tier_span_usec[(choice >= 140) + (choice >= 185) + (choice >= 197)];
		uint64_t now = s->now_ns / NSEC_PER_USEC;
		uint64_t usec = random_below(8) ? now + span / 1000 * random_below(500)
						: now - now % span + span - random_below(2);

		*sent = (struct sent){ usec, { UNKNOWN, UNKNOWN, UNKNOWN }, cpu, 100 + random_below(2) };
		if (previous_usec[cpu])
			sent->ns[MEASURE_GAP] = (usec - previous_usec[cpu]) * NSEC_PER_USEC;
		previous_usec[cpu] = usec;
		scene_on(s, 0, sent->tid, CONTEXT_TASK);
		call_at(rig, usec, cpu);
		if (sent == all || random_below(30)) {
			arrive(rig, sent, sent > all);
		} else {
			scene_on(s, cpu, 0, CONTEXT_TASK);
			scene_lose(s, 4);
			memset(previous_usec, 0, sizeof(previous_usec));
		}
	}
	commit_at(rig, s->now_ns / NSEC_PER_USEC + USEC_PER_MINUTE);
	assert_true(rig->live_usec > T0 + 2 * USEC_PER_DAY);
}

static uint64_t random_edge(const struct sent *all)
{
	uint64_t usec = all[random_below(N_SENT)].usec;

	return random_below(3) ? usec + random_below(3) - 1
			       : usec - usec % tier_span_usec[random_below(N_TIERS)];
}

static json_object *ask_at_random(struct rig *rig, const struct sent *all, const char *of,
				  unsigned int filter)
{
	uint64_t a = random_edge(all);
	uint64_t b =
		random_below(2) ? random_edge(all) : a + ((uint64_t)random_below(1000) << random_below(26));

	return rig_ask(rig, "Histogram", "{'of': '%s', " WINDOW "%s}", of, MIN(a, b), MAX(a, b),
		       filters[filter]);
}

static bool is_asked(const struct sent *sent, unsigned int filter, uint64_t since, uint64_t until)
{
	const bool passes[] = { true, sent->cpu >= 2, sent->cpu != 2, sent->tid == 100 };

	return sent->usec >= since && sent->usec < until && passes[filter];
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void check_against_sorted(json_object *answer, const uint64_t *sorted, size_t count)
{
	static const struct {
		const char *key;
		size_t per_mille;
	} percentiles[] = { { "p50_ns", 500 }, { "p99_ns", 990 }, { "p999_ns", 999 } };
	size_t next = 0;

	JSON_FOREACH (row, json_get(answer, "rows")) {
		uint64_t from = json_number(row, "from"), to = json_number(row, "to");
		size_t first = next;

		assert_true(powerof2(to) && from == to / 2);
		while (next < count && sorted[next] >= from && sorted[next] < to)
			next++;
		assert_int_equal(json_number(row, "count"), next - first);
	}
	assert_int_equal(next, count);
	assert_int_equal(json_number(answer, "count"), count);
	if (count == 0) {
		assert_null(json_get(answer, "max_ns"));
		assert_null(json_get(answer, "p50_ns"));
		return;
	}
	assert_int_equal(json_number(answer, "max_ns"), sorted[count - 1]);
	FOREACH (percentile, percentiles) {
		uint64_t bound = json_number(answer, percentile->key);

		assert_int_in_range(sorted[howmany(count * percentile->per_mille, 1000) - 1], bound / 2,
				    bound - 1);
	}
}

static void check_random_histogram(struct rig *rig, const struct sent *all)
{
	static const char *const names[] = { "stolen", "delay", "gap" };
	unsigned int measure = random_below(ARRAY_SIZE(names)), filter = random_below(ARRAY_SIZE(filters));
	AUTO(json) answer = ask_at_random(rig, all, names[measure], filter);
	uint64_t since = json_number(answer, "since_usec"), until = json_number(answer, "until_usec");
	uint64_t times[N_SENT];
	size_t count = 0, unmeasured = 0;

	for (const struct sent *sent = all; sent < all + N_SENT; sent++) {
		if (!is_asked(sent, filter, since, until))
			continue;
		if (sent->ns[measure] == UNKNOWN)
			unmeasured++;
		else
			times[count++] = sent->ns[measure];
	}
	qsort(times, count, sizeof(*times), compare_numbers);
	check_against_sorted(answer, times, count);
	assert_int_equal(json_number(answer, "unmeasured"), unmeasured);
}

static void check_random_timeline(struct rig *rig, const struct sent *all)
{
	unsigned int filter = random_below(ARRAY_SIZE(filters));
	AUTO(json) answer = ask_at_random(rig, all, "time", filter);
	uint64_t reached = json_number(answer, "since_usec"), until = json_number(answer, "until_usec");

	assert_int_in_range(json_length(json_get(answer, "rows")), 0, 61);
	JSON_FOREACH (row, json_get(answer, "rows")) {
		uint64_t to = json_number(row, "to"), hits = 0;

		assert_int_equal(json_number(row, "from"), reached);
		assert_true(to == until || to % json_number(answer, "interval_usec") == 0);
		for (const struct sent *sent = all; sent < all + N_SENT; sent++)
			hits += is_asked(sent, filter, reached, to);
		assert_int_equal(json_number(row, "count"), hits);
		reached = to;
	}
	assert_int_equal(reached, until);
}

static void check_random_windows(struct rig *rig, const struct sent *all)
{
	for (int i = 0; i < 600; i++)
		(i % 4 ? check_random_histogram : check_random_timeline)(rig, all);
}

TEST(any_window_equals_a_count_of_its_hits_whichever_tiers_are_left)
{
	AUTO(rig) rig = rig_new(T0);
	static struct sent all[N_SENT];

	send_for_days(rig, all);
	check_random_windows(rig, all);
	for (size_t tier = 0; tier + 1 < N_TIERS; tier++) {
		uint64_t kept = all[N_SENT / 4 * (3 - tier)].usec;

		rig_thin_before(rig, tier + 1, kept);
	}
	check_random_windows(rig, all);
}

static void assert_gaps(struct rig *rig, unsigned int cpu, uint64_t count, uint64_t unmeasured,
			uint64_t max_s)
{
	AUTO(json) answer = rig_ask(rig, "Histogram", "{'of': 'gap', 'cpu': '%u'}", cpu);

	assert_int_equal(json_number(answer, "count"), count);
	assert_int_equal(json_number(answer, "unmeasured"), unmeasured);
	assert_int_equal(json_number(answer, "max_ns"), max_s * NSEC_PER_SEC);
}

TEST(no_gap_spans_time_in_which_its_cpu_was_not_watched)
{
	AUTO(rig) rig = rig_new(T0);

	call_at(rig, AT(1), 2);
	call_at(rig, AT(2), 3);
	watch_at(rig, AT(3), "3");
	watch_at(rig, AT(10), "2-3");
	call_at(rig, AT(11), 2);
	call_at(rig, AT(12), 3);
	call_at(rig, AT(13), 2);
	rig_at(rig, AT(14));
	rig_restart(rig, AT(50));
	call_at(rig, AT(51), 3);
	commit_at(rig, AT(60));
	assert_gaps(rig, 2, 1, 2, 2);
	assert_gaps(rig, 3, 1, 2, 10);
}

/* Each interval's count: - if there is none, and with a ? if it is incomplete. */
static void assert_timeline(struct rig *rig, const char *cpus, const char *expected)
{
	AUTO(json) answer = rig_ask(rig, "Histogram", "{'of': 'time', 'cpu': '%s'}", cpus);
	AUTO(string) text = NULL;

	JSON_FOREACH (row, json_get(answer, "rows"))
		append(&text, "%s%s%s", text ? " " : "", json_text(row, "count") ?: "-",
		       json_flag(row, "complete") ? "" : "?");
	assert_string_equal(text, expected);
}

TEST(a_timeline_tells_quiet_from_unwatched)
{
	AUTO(rig) rig = rig_new(T0);

	call_at(rig, AT(0) + 5, 2);
	call_at(rig, AT(2) + 5, 2);
	rig_at(rig, AT(2) + 500000);
	rig_restart(rig, AT(5));
	watch_at(rig, AT(6), "3");
	call_at(rig, AT(6) + 5, 3);
	watch_at(rig, AT(7), "2-3");
	pipeline_add_loss(rig->pipeline, CLASS_SENT, 0, AT(8) * NSEC_PER_USEC, AT(9) * NSEC_PER_USEC, 3, 0);
	commit_at(rig, AT(10));
	assert_timeline(rig, "2", "1 0 1? -? -? 0 -? 0 0? 0");
	assert_timeline(rig, "2-3", "1 0 1? -? -? 0 1? 0 0? 0");
}

static uint64_t interval_of(struct rig *rig, uint64_t length_usec)
{
	AUTO(json) answer = rig_ask(rig, "Histogram", "{'of': 'time', " WINDOW "}", T0, T0 + length_usec);

	return json_number(answer, "interval_usec");
}

TEST(the_interval_suits_the_window_and_the_tiers)
{
	AUTO(rig) rig = rig_new(T0);

	commit_at(rig, T0 + 400 * USEC_PER_DAY);
	assert_int_equal(interval_of(rig, USEC_PER_MINUTE), USEC_PER_SEC);
	assert_int_equal(interval_of(rig, USEC_PER_MINUTE + 1), 2 * USEC_PER_SEC);
	assert_int_equal(interval_of(rig, USEC_PER_HOUR), USEC_PER_MINUTE);
	assert_int_equal(interval_of(rig, USEC_PER_DAY), 30 * USEC_PER_MINUTE);
	assert_int_equal(interval_of(rig, 7 * USEC_PER_DAY), 3 * USEC_PER_HOUR);
	assert_int_equal(interval_of(rig, 365 * USEC_PER_DAY), 7 * USEC_PER_DAY);
	change_database("INSERT INTO thinned VALUES (3600000000, 20000 * 86400000000)");
	assert_int_equal(interval_of(rig, USEC_PER_DAY), USEC_PER_HOUR);
}

static void assert_refused(struct rig *rig, const char *text, int code, const char *words)
{
	AUTO(json) request = json_tokener_parse(text);
	AUTO(json) answer = NULL;
	struct error error;

	assert_int_equal(query_run(rig->db, "Histogram", request, rig->live_usec, &answer, &error), code);
	assert_contains(error.text, words);
}

TEST(a_damaged_blob_fails_its_queries_and_recording_goes_on)
{
	AUTO(rig) rig = rig_new(T0);

	call_at(rig, AT(1), 2);
	commit_at(rig, AT(1) + 300000);
	change_database("UPDATE buckets SET histograms = x'01ff'");
	call_at(rig, AT(1) + 400000, 2);
	call_at(rig, AT(2), 2);
	commit_at(rig, AT(3));
	assert_refused(rig, "{}", -EBADMSG, "damaged histogram for CPU 2");

	AUTO(json) later = rig_ask(rig, "Histogram", "{'of': 'gap', " WINDOW "}", AT(2), AT(3));
	AUTO(json) timeline = rig_ask(rig, "Histogram", "{'of': 'time'}");

	assert_int_equal(json_number(later, "max_ns"), 600 * NSEC_PER_MSEC);
	assert_int_equal(json_number(timeline, "count"), 3);
}

TEST(a_wrong_request_is_refused)
{
	AUTO(rig) rig = rig_new(T0);

	commit_at(rig, AT(1));
	assert_refused(rig, "{'of': 'hits'}", -EINVAL, "stolen, delay, gap or time");
	assert_refused(rig, "{'of': 1}", -EINVAL, "of: expected string");
	assert_refused(rig, "{'by': ['cpu']}", -EINVAL, "no groups");
	assert_refused(rig, "{'sort': 'hits'}", -EINVAL, "from, to, count");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(any_window_equals_a_count_of_its_hits_whichever_tiers_are_left),
		scratch_test(no_gap_spans_time_in_which_its_cpu_was_not_watched),
		scratch_test(a_timeline_tells_quiet_from_unwatched),
		scratch_test(the_interval_suits_the_window_and_the_tiers),
		scratch_test(a_damaged_blob_fails_its_queries_and_recording_goes_on),
		scratch_test(a_wrong_request_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
