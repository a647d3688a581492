// SPDX-License-Identifier: GPL-2.0-or-later
/* Events wait in the collector while the host looks up what they name, and no count depends on its answer. */
#include "daemon/collector.h"
#include "daemon/core/event_queue.h"
#include "tests/unit/support/rig.h"

#define T0 (UINT64_C(1700000000) * USEC_PER_SEC)
#define AGENT 100

/* A source whose buffer the scene writes to, and a host that answers as the test says. */
static struct {
	struct source source;
	struct event_queue buffer;
	size_t bytes_per_drain;
	enum lookup tasks, symbols;
	uint64_t module_function;
	unsigned int symbol_requests;
	bool expected[256];
	struct rig *rig;
	struct collector *collector;
	/* Of the latest drain. */
	struct event_sink sink;
} world;

static void write_buffer(UNUSED void *unused, const struct event *event)
{
	event_queue_push(&world.buffer, event);
}

static struct drained drain(UNUSED struct source *source, uint64_t watermark_ns, UNUSED size_t budget,
			    struct event_sink sink)
{
	world.sink = sink;
	for (const struct event *event;
	     (event = event_queue_first(&world.buffer)) && event->time_ns < watermark_ns;) {
		sink.handle(sink.context, event);
		event_queue_drop_first(&world.buffer);
	}
	return (struct drained){ watermark_ns, world.bytes_per_drain };
}

static enum lookup prepare_task(UNUSED void *context, UNUSED uint32_t tid, UNUSED uint64_t since_ns)
{
	return world.tasks;
}

static enum lookup prepare_symbols(UNUSED void *context, UNUSED uint64_t since_ns)
{
	world.symbol_requests++;
	return world.symbols;
}

static void expect_task(UNUSED void *context, uint32_t tid, UNUSED uint64_t since_ns)
{
	world.expected[tid] = true;
}

static bool may_be_in_module(UNUSED void *context, uint64_t address)
{
	return address == world.module_function;
}

static int begin(void **state)
{
	static const struct source_ops ops = { .drain = drain };

	scratch_enter(state);
	memset(&world, 0, sizeof(world));
	world.source.ops = &ops;
	event_queue_init(&world.buffer);

	struct rig *rig = world.rig = rig_new(T0);

	rig->host.prepare_task = prepare_task;
	rig->host.prepare_symbols = prepare_symbols;
	rig->host.expect_task = expect_task;
	rig->host.may_be_in_module = may_be_in_module;
	rig_restart(rig, T0);
	rig->scene->sink = (struct event_sink){ write_buffer, NULL, NULL };
	world.collector = collector_new(&world.source, rig->pipeline, NULL);
	world.module_function = scene_address(rig->scene, "ack_kick");
	scene_describe(rig->scene, AGENT, AGENT, "agent");
	scene_on(rig->scene, 0, AGENT, CONTEXT_TASK);
	return 0;
}

static int end(void **state)
{
	collector_free(world.collector);
	rig_free(world.rig);
	return scratch_leave(state);
}

/* Drains up to now, and says whether all of it reached the pipeline. The source's buffer is emptied anyway.
 */
static bool drains_all(void)
{
	uint64_t now_ns = world.rig->scene->now_ns;
	uint64_t reached_ns = collector_drain(world.collector, now_ns, now_ns);

	assert_null(event_queue_first(&world.buffer));
	return reached_ns == now_ns;
}

/* As "VALUE=HITS ...", most hits first. */
static void assert_hits_by(const char *field, const char *expected)
{
	AUTO(string) text = NULL;

	world.rig->scene->now_ns += NSEC_PER_SEC;
	assert_true(drains_all());
	rig_commit(world.rig);

	AUTO(json) answer = rig_ask(world.rig, "Top", "{'by': ['%s']}", field);

	JSON_FOREACH (row, json_get(answer, "rows"))
		append(&text, "%s%s=%" PRIu64, text ? " " : "", json_text(row, field) ?: "-",
		       json_number(row, "hits"));
	assert_string_equal(text, expected);
}

static bool is_complete(const char *keys)
{
	AUTO(json) answer = rig_ask(world.rig, "Top", "{%s}", keys);

	return json_flag(json_get(answer, "coverage"), "complete");
}

static void call(size_t count, const char *function)
{
	while (count-- > 0)
		scene_call(world.rig->scene, 2, function, 1);
}

TEST(events_wait_for_their_task_while_the_source_is_drained)
{
	world.tasks = LOOKUP_RUNNING;
	call(3, "ipi_mb");
	assert_false(drains_all());
	scene_on(world.rig->scene, 1, AGENT + 1, CONTEXT_TASK);
	scene_describe(world.rig->scene, AGENT + 1, AGENT + 1, "other");
	call(2, "ipi_mb");
	assert_false(drains_all());
	assert_true(world.expected[AGENT + 1]);
	world.tasks = LOOKUP_DONE;
	assert_hits_by("comm", "agent=3 other=2");
}

TEST(a_known_task_never_waits_but_after_a_loss)
{
	call(1, "ipi_mb");
	assert_true(drains_all());
	world.tasks = LOOKUP_RUNNING;
	call(1, "ipi_mb");
	assert_true(drains_all());
	scene_lose(world.rig->scene, 5);
	scene_describe(world.rig->scene, AGENT, AGENT, "renamed");
	call(1, "ipi_mb");
	assert_false(drains_all());
	world.tasks = LOOKUP_DONE;
	assert_hits_by("comm", "agent=2 renamed=1");
}

TEST(a_task_is_unknown_only_while_the_host_is_stuck)
{
	world.tasks = LOOKUP_OVERDUE;
	call(3, "ipi_mb");
	assert_true(drains_all());
	world.tasks = LOOKUP_DONE;
	call(2, "ipi_mb");
	assert_hits_by("comm", "-=3 agent=2");
	assert_false(is_complete("'comm': 'agent'"));
	assert_true(is_complete("'function': 'ipi_mb'"));
	assert_false(is_complete("'comm': 'agent', 'unit': 'agent.service'"));
	assert_true(is_complete("'comm': 'agent', 'function': 'do_sync_core'"));
}

TEST(too_many_waiting_events_lose_their_names_and_none_of_their_count)
{
	world.tasks = LOOKUP_RUNNING;
	call(100000, "ipi_mb");
	assert_false(drains_all());
	assert_int_in_range(analysis_hits(pipeline_analysis(world.rig->pipeline)), 50000, 90000);
	world.tasks = LOOKUP_DONE;
	assert_hits_by("function", "ipi_mb=100000");
	assert_false(is_complete("'comm': 'agent'"));
}

TEST(only_an_address_in_a_module_waits_for_the_symbols)
{
	world.symbols = LOOKUP_RUNNING;
	scene_emit(world.rig->scene, (struct event){ .type = EVENT_MODULE });
	call(4, "ipi_mb");
	assert_true(drains_all());
	assert_int_equal(world.symbol_requests, 0);
	call(3, "ack_kick");
	assert_false(drains_all());
	/* The old symbols may name a module that has gone. */
	world.symbols = LOOKUP_OVERDUE;
	assert_true(drains_all());
	world.symbols = LOOKUP_DONE;
	call(2, "ack_kick");
	assert_hits_by("function", "ipi_mb=4 -=3 ack_kick=2");
	assert_false(is_complete("'function': 'ack_kick'"));
	assert_true(is_complete("'comm': 'agent'"));
}

TEST(the_pause_shortens_with_the_bytes_that_a_drain_finds)
{
	for (int i = 0; i < 10; i++)
		assert_true(drains_all());
	assert_int_equal(collector_pause_ms(world.collector), 50);
	/* Nearly all of a buffer of the default size, and only 20 pages of 64 KiB. */
	world.bytes_per_drain = (size_t)20 * 65536;
	assert_true(drains_all());
	assert_int_equal(collector_pause_ms(world.collector), 5);
}

TEST(lost_events_may_have_told_of_a_module)
{
	call(1, "ack_kick");
	assert_true(drains_all());
	assert_int_equal(world.symbol_requests, 0);
	scene_lose(world.rig->scene, 5);
	call(1, "ack_kick");
	assert_true(drains_all());
	assert_int_equal(world.symbol_requests, 1);
}

static bool is_taken_early(enum event_type type, const char *function)
{
	struct scene *s = world.rig->scene;

	return world.sink.handle_early(world.sink.context,
				       &(struct event){ .time_ns = s->now_ns,
							.cpu = 2,
							.tid = AGENT,
							.type = type,
							.function = scene_address(s, function) });
}

TEST(no_event_is_taken_early_that_concerns_another_cpu_or_would_pass_one_that_waits)
{
	static const enum event_type timer_events[] = { EVENT_CALLBACK_ARM, EVENT_HRTIMER_ENTRY,
							EVENT_WHEEL_TIMER_ENTRY };

	assert_true(drains_all());
	world.tasks = LOOKUP_RUNNING;
	assert_false(is_taken_early(EVENT_SOFTIRQ_ENTRY, "ipi_mb"));
	world.tasks = LOOKUP_DONE;
	assert_true(is_taken_early(EVENT_SOFTIRQ_ENTRY, "ipi_mb"));
	assert_false(is_taken_early(EVENT_QUEUE, "ipi_mb"));
	FOREACH (type, timer_events) {
		assert_true(is_taken_early(*type, "tick_nohz_handler"));
		assert_false(is_taken_early(*type, "hrtimer_wakeup"));
	}

	world.tasks = LOOKUP_RUNNING;
	scene_on(world.rig->scene, 0, AGENT + 1, CONTEXT_TASK);
	call(1, "ipi_mb");
	assert_false(drains_all());
	assert_false(is_taken_early(EVENT_SOFTIRQ_EXIT, "ipi_mb"));
}

#define world_test(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(events_wait_for_their_task_while_the_source_is_drained),
		world_test(a_known_task_never_waits_but_after_a_loss),
		world_test(a_task_is_unknown_only_while_the_host_is_stuck),
		world_test(too_many_waiting_events_lose_their_names_and_none_of_their_count),
		world_test(only_an_address_in_a_module_waits_for_the_symbols),
		world_test(the_pause_shortens_with_the_bytes_that_a_drain_finds),
		world_test(no_event_is_taken_early_that_concerns_another_cpu_or_would_pass_one_that_waits),
		world_test(lost_events_may_have_told_of_a_module),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
