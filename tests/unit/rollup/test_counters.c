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

static void assert_exposed(struct rig *rig, const char *line)
{
	AUTO(json) answer = ask(rig, "{}");
	AUTO(string) text = exposition_format(answer);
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

	/* Each question takes a second. */
	pipeline_pause(rig->pipeline, s->now_ns);
	assert_exposed(rig, "ipid_tracing_paused 1");
	assert_exposed(rig, "ipid_unwatched_seconds_total 2.000000000");
	pipeline_resume(rig->pipeline, s->now_ns);
	pipeline_set_clock_offset(rig->pipeline, -(int64_t)(60 * NSEC_PER_SEC));
	assert_exposed(rig, "ipid_tracing_paused 0");
	assert_exposed(rig, "ipid_unwatched_seconds_total 2.000000000");

	rig->topology.watched = cpus_of("2");
	pipeline_set_topology(rig->pipeline, &rig->topology);
	assert_exposed(rig, "ipid_cpu_watched{cpu=\"3\"} 0");
	assert_exposed(rig, "ipid_cpu_ipis_total{cpu=\"3\"} 0");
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
