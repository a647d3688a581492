// SPDX-License-Identifier: GPL-2.0-or-later
/* The totals in memory, through a live pipeline, and the text that is made of them. */
#include "client/metrics/exposition.h"
#include "common/query/counts.h"
#include "tests/unit/support/rig.h"

#define T0 (20000 * USEC_PER_DAY)
#define SENDER 100

static struct rig *start(void)
{
	struct rig *rig = rig_new(T0);

	scene_describe(rig->scene, SENDER, SENDER, "sender");
	scene_on(rig->scene, 0, SENDER, CONTEXT_TASK);
	return rig;
}

/* Local hits are recorded on the isolated CPUs. */
static struct rig *start_with_noise(void)
{
	struct rig *rig = start();

	rig->topology.noise = rig->topology.isolated;
	rig_restart(rig, T0 + USEC_PER_SEC);
	return rig;
}

/* `unit` has to last as long as the batch. */
static void preempt_from(struct rig *rig, const char *unit, unsigned int cpu, uint64_t count)
{
	struct bucket_key key = {
		T0,
		cpu,
		true,
		CLASS_LOCAL,
		{ { [FIELD_KIND] = "preempt", [FIELD_CAUSE] = "stray-task", [FIELD_UNIT] = unit } }
	};
	struct totals totals = { .hits = count, .first_usec = T0, .last_usec = T0 };

	assert_non_null(batch_add_hits(pipeline_batch(rig->pipeline), &key, &totals, NAME_OTHER));
}

static void send_from(struct rig *rig, const char *unit, unsigned int cpu, unsigned int count)
{
	AUTO(string) path = xasprintf("/system.slice/%s", unit);

	scene_emit(rig->scene, (struct event){ .type = EVENT_CGROUP_MOVE,
					       .task = SENDER,
					       .flags = 1,
					       .name = { path, strlen(path) } });
	while (count--)
		scene_call(rig->scene, cpu, "ipi_mb", 1);
}

static int try_asking(struct rig *rig, const char *text, json_object **ret)
{
	AUTO(json) request = json_tokener_parse(text);
	struct error error;

	rig->scene->now_ns += NSEC_PER_SEC;
	(void)pipeline_advance(rig->pipeline, rig->scene->now_ns);

	AUTO(counts) counts = pipeline_count(rig->pipeline);

	return counts_answer(counts, request, ret, &error);
}

static json_object *ask(struct rig *rig, const char *text)
{
	json_object *answer = NULL;

	assert_int_equal(try_asking(rig, text, &answer), 0);
	return answer;
}

static uint64_t hits(struct rig *rig, const char *text)
{
	AUTO(json) answer = ask(rig, text);
	uint64_t sum = 0;

	JSON_FOREACH (row, json_get(answer, "rows"))
		sum += json_number(row, "hits");
	return sum;
}

static bool is_complete(struct rig *rig, const char *text)
{
	AUTO(json) answer = ask(rig, text);

	return json_flag(json_get(answer, "coverage"), "complete");
}

/* Each of its two questions takes a second, and that of sent hits comes first. */
static void assert_exposed(struct rig *rig, const char *line)
{
	AUTO(json) answer = ask(rig, "{}");
	AUTO(json) all = ask(rig, "{'all': true}");
	AUTO(string) text = exposition_format(answer, all);
	AUTO(string) whole = xasprintf("%s\n", line);

	assert_string_equal(strstr(text, whole) ? line : text, line);
}

TEST(a_hit_counts_once_whether_its_batch_is_open_stored_or_never_written)
{
	AUTO(rig) rig = start();

	send_from(rig, "a.service", 2, 3);
	assert_int_equal(hits(rig, "{}"), 3);
	assert_int_equal(hits(rig, "{}"), 3);
	rig_commit(rig);
	send_from(rig, "a.service", 1, 4);
	assert_int_equal(hits(rig, "{}"), 7);
	batch_free(pipeline_take_batch(rig->pipeline));
	assert_int_equal(hits(rig, "{}"), 7);
	assert_int_equal(hits(rig, "{'isolated': true}"), 3);
	assert_int_equal(hits(rig, "{'cpu': '1', 'unit': 'a.*', 'by': ['kind'], 'sort': 'hits'}"), 4);
	assert_int_equal(hits(rig, "{'unit': 'b.*'}"), 0);
}

TEST(what_the_totals_cannot_answer_is_refused)
{
	static const char *const requests[] = { "{'since_usec': 1}", "{'until_usec': 1}", "{'comm': 'x'}",
						"{'by': ['comm']}",  "{'rule': 'x'}",     "{'cpu': '4'}",
						"{'sort': 'comm'}" };
	AUTO(rig) rig = start();
	json_object *answer;

	FOREACH (request, requests)
		assert_int_equal(try_asking(rig, *request, &answer), -EINVAL);
	assert_int_equal(try_asking(rig, "{'cursor': '5:6:1'}", &answer), -ESTALE);
}

TEST(a_unit_loses_what_differs_from_run_to_run)
{
	static const char *const cases[][2] = {
		{ "session-3.scope", "session-*.scope" },
		{ "session-c12.scope", "session-*.scope" },
		{ "run-u12.service", "run-*.service" },
		{ "run-p812-i1112.service", "run-*.service" },
		{ "cri-containerd-0123456789abcdef.scope", "cri-containerd-*.scope" },
		{ "machine-qemu\\x2d7\\x2dvm.scope", "machine-*.scope" },
		{ "snap.lxd.lxc.deadbeef-1c2d.scope", "snap.lxd.lxc.*.scope" },
		{ "0123456789abcdef-77.service", "*.service" },
		{ "sshd@3-10.0.0.1:22-10.0.0.2:5.service", "sshd@*.service" },
		{ "user@1000.service", "user@*.service" },
		{ "trader@eu1.service", NULL },
		{ "php8.2-fpm.service", NULL },
		{ "feed-2.service", NULL },
		{ "run-backup.service", NULL },
		{ "init.scope", NULL },
		{ NAME_OTHER, NULL },
		{ "", NULL },
	};

	FOREACH (pair, cases) {
		AUTO(string) unit = series_unit((*pair)[0]);

		assert_string_equal(unit, (*pair)[1] ?: (*pair)[0]);
	}
}

TEST(a_flood_of_units_folds_on_its_own_cpu_and_moves_no_count)
{
	AUTO(rig) rig = start();

	for (unsigned int i = 0; i < SERIES_PER_CPU_MAX + 50; i++) {
		AUTO(string) lasting = xasprintf("unit%u.service", i);
		AUTO(string) passing = xasprintf("session-%u.scope", i);

		send_from(rig, lasting, 2, 1);
		send_from(rig, passing, 3, 1);
	}
	for (int round = 0; round < 2; round++) {
		assert_int_equal(hits(rig, "{'unit': 'unit*'}"), SERIES_PER_CPU_MAX);
		assert_exposed(rig, "unit=\"[other]\"} 50");
		rig_commit(rig);
	}
	assert_false(is_complete(rig, "{'unit': 'unit*'}"));
	assert_true(is_complete(rig, "{'kind': 'work'}"));
	send_from(rig, "unit0.service", 2, 5);
	send_from(rig, "late.service", 3, 2);
	assert_int_equal(hits(rig, "{'unit': 'unit0.service'}"), 6);
	assert_int_equal(hits(rig, "{'unit': 'late.service'}"), 2);
	assert_int_equal(hits(rig, "{'unit': 'session-*'}"), SERIES_PER_CPU_MAX + 50);
}

TEST(series_are_bounded_and_keep_their_places)
{
	const unsigned int n_cpus = 64;
	AUTO(series_set) set = series_set_new();

	for (int round = 0; round < 2; round++)
		for (unsigned int i = 0; i < 3 * SERIES_MAX; i++) {
			AUTO(string) name = xasprintf("n%u", i);
			struct sender sender = {
				{ [FIELD_KIND] = "call", [FIELD_CAUSE] = name, [FIELD_UNIT] = name }
			};
			size_t index = series_place(set, i % n_cpus, false, &sender);

			assert_int_equal(index, i < 2 * SERIES_MAX ? i : 2 * SERIES_MAX + i % n_cpus);
			assert_string_equal(series_all(set)[index].unit, i < SERIES_MAX ? name : NAME_OTHER);
			assert_string_equal(series_all(set)[index].cause,
					    i < 2 * SERIES_MAX ? name : NAME_OTHER);
		}
	assert_int_equal(series_count(set), 2 * SERIES_MAX + n_cpus);
}

TEST(pages_fit_together_while_the_counts_grow)
{
	const size_t n_rows = SERIES_MAX;
	AUTO(counts) counts = NEW(struct counts, 1);
	AUTO(json) request = json_new_object();
	size_t seen = 0, pages = 0;
	struct error error;

	counts->series = NEW(struct series, counts->n_series = n_rows);
	do {
		AUTO(json) page = NULL;

		for (unsigned int i = 0; i < n_rows; i++)
			counts->series[i] = (struct series){ .cpu = i, .totals.hits = 1 + pages * i };
		assert_int_equal(counts_answer(counts, request, &page, &error), 0);
		JSON_FOREACH (row, json_get(page, "rows"))
			assert_int_equal(json_number(row, "cpu"), seen++);
		json_set_text(request, "cursor", json_text(page, "cursor"));
		pages++;
	} while (json_get(request, "cursor"));
	assert_int_equal(seen, n_rows);
	assert_true(pages > 1);
}

TEST(all_that_was_missed_shows)
{
	AUTO(rig) rig = start();
	struct scene *s = rig->scene;

	assert_exposed(rig, "ipid_cpu_ipis_total{cpu=\"3\"} 0");
	assert_exposed(rig, "ipid_coverage_complete 1");
	assert_false(is_complete(rig, "{'cpu': '0'}"));

	pipeline_add_loss(rig->pipeline, CLASS_SENT, 2, s->now_ns, s->now_ns, 0, 4);
	assert_true(is_complete(rig, "{'cpu': '3'}"));
	pipeline_add_loss(rig->pipeline, CLASS_SENT, 0, s->now_ns, s->now_ns, 9, 0);
	for (int round = 0; round < 2; round++) {
		assert_exposed(rig, "ipid_untraced_ipis_total{cpu=\"2\"} 4");
		assert_exposed(rig, "ipid_lost_events_total 9");
		assert_exposed(rig, "ipid_coverage_complete 0");
		rig_commit(rig);
	}

	pipeline_pause(rig->pipeline, s->now_ns);
	assert_exposed(rig, "ipid_tracing_paused 1");
	assert_exposed(rig, "ipid_unwatched_seconds_total 3.000000000");
	pipeline_resume(rig->pipeline, s->now_ns);
	pipeline_set_clock_offset(rig->pipeline, -(int64_t)(60 * NSEC_PER_SEC));
	assert_exposed(rig, "ipid_tracing_paused 0");
	assert_exposed(rig, "ipid_unwatched_seconds_total 4.000000000");

	rig->topology.watched = cpus_of("2");
	pipeline_set_topology(rig->pipeline, &rig->topology);
	assert_exposed(rig, "ipid_cpu_watched{cpu=\"3\"} 0");
	assert_exposed(rig, "ipid_cpu_ipis_total{cpu=\"3\"} 0");
}

static uint64_t left_out(struct rig *rig, const char *text)
{
	AUTO(json) answer = ask(rig, text);

	return json_number(json_get(answer, "coverage"), "other_interruptions");
}

TEST(local_hits_count_only_where_they_are_asked_for)
{
	AUTO(rig) rig = start_with_noise();

	send_from(rig, "a.service", 2, 3);
	preempt_from(rig, "a.service", 2, 40);
	preempt_from(rig, "b.service", 3, 500);
	for (int round = 0; round < 2; round++) {
		assert_int_equal(hits(rig, "{}"), 3);
		assert_int_equal(hits(rig, "{'kind': '*', 'cause': '*', 'unit': 'a.service'}"), 3);
		assert_int_equal(left_out(rig, "{}"), 540);
		assert_int_equal(left_out(rig, "{'cpu': '2'}"), 40);
		assert_int_equal(hits(rig, "{'all': true}"), 543);
		assert_int_equal(left_out(rig, "{'all': true}"), 0);
		assert_int_equal(hits(rig, "{'kind': 'preempt', 'cpu': '3'}"), 500);
		assert_int_equal(hits(rig, "{'cause': 'stray-task'}"), 540);
		assert_exposed(rig, "ipid_cpu_hits_total{cpu=\"2\"} 3");
		assert_exposed(rig, "ipid_cpu_interruptions_total{cpu=\"2\"} 43");
		assert_exposed(rig, "ipid_interruptions_total{cpu=\"3\",kind=\"preempt\",cause=\"stray-"
				    "task\",unit=\"b.service\"} 500");
		batch_free(pipeline_take_batch(rig->pipeline));
	}
}

TEST(a_flood_of_stray_tasks_folds_no_sender_of_an_ipi)
{
	AUTO(names) units = names_new(SIZE_MAX / 2);
	AUTO(rig) rig = start_with_noise();

	for (unsigned int i = 0; i < SERIES_PER_CPU_MAX + 50; i++) {
		AUTO(string) unit = xasprintf("stray%u.service", i);

		preempt_from(rig, names_intern(units, unit), 2, 1);
	}
	assert_int_equal(hits(rig, "{'all': true, 'unit': 'stray*'}"), SERIES_PER_CPU_MAX);
	send_from(rig, "late.service", 2, 2);
	assert_int_equal(hits(rig, "{'unit': 'late.service'}"), 2);
	assert_true(is_complete(rig, "{'unit': 'late.service'}"));
	assert_false(is_complete(rig, "{'all': true, 'cpu': '2', 'unit': 'late.service'}"));
}

static void send_taking(struct rig *rig, uint64_t stolen_ns)
{
	struct scene *s = rig->scene;

	scene_on(s, 0, SENDER, CONTEXT_TASK);
	scene_call(s, 2, "ipi_mb", 1);
	scene_on(s, 2, 0, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_run(s, "ipi_mb", 1, stolen_ns - 2 * STEP_NS);
	scene_leave(s, VECTOR_CALL);
}

#define DURATIONS "ipid_interruption_duration_seconds"

TEST(the_edge_at_20_us_is_exact)
{
	AUTO(rig) rig = start();

	send_taking(rig, 17000);
	send_taking(rig, 20000);
	rig_commit(rig);
	send_taking(rig, 20001);
	send_taking(rig, 200 * NSEC_PER_MSEC);
	assert_exposed(rig, DURATIONS "_bucket{cpu=\"2\",le=\"1e-05\"} 0");
	assert_exposed(rig, DURATIONS "_bucket{cpu=\"2\",le=\"2e-05\"} 2");
	assert_exposed(rig, DURATIONS "_bucket{cpu=\"2\",le=\"0.1\"} 3");
	assert_exposed(rig, DURATIONS "_bucket{cpu=\"2\",le=\"+Inf\"} 4");
	assert_exposed(rig, DURATIONS "_count{cpu=\"2\"} 4");
	assert_exposed(rig, DURATIONS "_sum{cpu=\"2\"} 0.200057001");
	assert_exposed(rig, DURATIONS "_bucket{cpu=\"3\",le=\"2e-05\"} 0");
}

/* How many of two times count as over 20 us once they have been stored. */
static uint64_t stored_over_20_us(uint64_t first_ns, uint64_t second_ns)
{
	struct histograms stored = { 0 };
	struct durations durations = { 0 };
	uint64_t over = 0;

	histogram_add(stored.of, first_ns);
	histogram_add(stored.of, second_ns);
	durations_add_histogram(&durations, stored.of);
	histograms_clear(&stored);
	for (size_t i = 0; i < N_DURATION_EDGES; i++)
		over += duration_edges_ns[i] >= 20000 ? durations.counts[i + 1] : 0;
	return over;
}

TEST(a_file_never_hides_or_invents_a_hit_over_20_us)
{
	assert_int_equal(stored_over_20_us(17000, 20000), 0);
	assert_int_equal(stored_over_20_us(16383, 20001), 1);
	assert_int_equal(stored_over_20_us(17000, 20001), 2);
	assert_int_equal(stored_over_20_us(20001, INT64_MAX), 2);
}

TEST(what_local_hits_miss_shows_and_changes_no_family_of_sent_hits)
{
	AUTO(rig) rig = start_with_noise();
	struct scene *s = rig->scene;

	assert_true(is_complete(rig, "{'all': true, 'isolated': true}"));
	assert_false(is_complete(rig, "{'all': true, 'cpu': '1'}"));
	pipeline_add_interrupts(rig->pipeline, CLASS_LOCAL, 1, s->now_ns, 1000);
	pipeline_add_interrupts(rig->pipeline, CLASS_LOCAL, 2, s->now_ns, 30);
	pipeline_add_interrupts(rig->pipeline, CLASS_SENT, 2, s->now_ns, 5);
	pipeline_add_loss(rig->pipeline, CLASS_LOCAL, 2, s->now_ns, s->now_ns, 9, 4);
	for (int round = 0; round < 2; round++) {
		assert_exposed(rig, "ipid_cpu_local_hits_recorded{cpu=\"1\"} 0");
		assert_exposed(rig, "ipid_cpu_local_hits_recorded{cpu=\"2\"} 1");
		assert_exposed(rig, "ipid_kernel_interrupts_total{cpu=\"2\"} 35");
		assert_exposed(rig, "ipid_unseen_interrupts_total{cpu=\"1\"} 1000");
		assert_exposed(rig, "ipid_unseen_interrupts_total{cpu=\"2\"} 4");
		assert_exposed(rig, "ipid_lost_local_events_total{cpu=\"2\"} 9");
		assert_exposed(rig, "ipid_lost_events_total 0");
		assert_exposed(rig, "ipid_untraced_ipis_total{cpu=\"2\"} 0");
		assert_exposed(rig, "ipid_coverage_complete 1");
		assert_false(is_complete(rig, "{'all': true, 'cpu': '2'}"));
		assert_true(is_complete(rig, "{'all': true, 'cpu': '3'}"));
		rig_commit(rig);
	}
	pipeline_add_loss(rig->pipeline, CLASS_SENT, 2, s->now_ns, s->now_ns, 0, 2);
	assert_exposed(rig, "ipid_unseen_interrupts_total{cpu=\"2\"} 6");

	/* What went unseen stays so. */
	rig->topology.noise = cpus_of("1-2");
	pipeline_set_topology(rig->pipeline, &rig->topology);
	assert_exposed(rig, "ipid_unseen_interrupts_total{cpu=\"1\"} 1000");
	assert_exposed(rig, "ipid_cpu_local_hits_recorded{cpu=\"3\"} 0");
	assert_false(is_complete(rig, "{'all': true, 'cpu': '3'}"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_hit_counts_once_whether_its_batch_is_open_stored_or_never_written),
		scratch_test(what_the_totals_cannot_answer_is_refused),
		scratch_test(a_unit_loses_what_differs_from_run_to_run),
		scratch_test(a_flood_of_units_folds_on_its_own_cpu_and_moves_no_count),
		scratch_test(series_are_bounded_and_keep_their_places),
		scratch_test(pages_fit_together_while_the_counts_grow),
		scratch_test(all_that_was_missed_shows),
		scratch_test(local_hits_count_only_where_they_are_asked_for),
		scratch_test(a_flood_of_stray_tasks_folds_no_sender_of_an_ipi),
		scratch_test(the_edge_at_20_us_is_exact),
		scratch_test(a_file_never_hides_or_invents_a_hit_over_20_us),
		scratch_test(what_local_hits_miss_shows_and_changes_no_family_of_sent_hits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
