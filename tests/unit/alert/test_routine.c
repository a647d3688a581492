// SPDX-License-Identifier: GPL-2.0-or-later
/* From events to alerts: whom a wake-up was for, what the built-in rules leave out, and work that waits. */
#include "daemon/config/causes.h"
#include "tests/unit/support/rig.h"

#define T0 (20000 * USEC_PER_DAY)
#define CPU 2
#define SLEEPS 1
#define MS NSEC_PER_MSEC

enum {
	KWORKER = 50,
	SENDER = 100,
	APP = 200,
	WORK = 0x1000
};

static struct rig *quiet_rig(void)
{
	struct rig *rig = rig_new(T0);

	scene_describe(rig->scene, SENDER, SENDER, "sender");
	scene_describe(rig->scene, APP, APP, "app");
	analysis_expect(pipeline_analysis(rig->pipeline), true, false);
	return rig;
}

static void pass(struct rig *rig, uint64_t ns)
{
	rig->scene->now_ns += ns;
	rig_commit(rig);
}

static void switch_on(struct scene *s, unsigned int cpu, uint32_t from, uint64_t state, uint32_t to)
{
	scene_on(s, cpu, from, CONTEXT_TASK);
	scene_emit(s, (struct event){ .type = EVENT_SWITCH,
				      .flags = state,
				      .task = to,
				      .name = { "task", 5 },
				      .old_name = { "task", 5 } });
}

/* APP has the CPU, and has had it for a minute. */
static struct rig *busy_rig(void)
{
	struct rig *rig = quiet_rig();

	switch_on(rig->scene, CPU, 0, 0, APP);
	pass(rig, 60 * NSEC_PER_SEC);
	return rig;
}

static void receive(struct scene *s, uint32_t running, enum vector vector, const char *function)
{
	scene_on(s, CPU, running, CONTEXT_HARDIRQ);
	scene_enter(s, vector);
	if (function)
		scene_run(s, function, 1, 1000);
	scene_leave(s, vector);
}

static void call(struct scene *s, enum context context, uint32_t running, const char *function)
{
	scene_on(s, 0, SENDER, context);
	scene_call(s, CPU, function, 1);
	receive(s, running, VECTOR_CALL, function);
}

static void reschedule(struct scene *s)
{
	scene_on(s, 0, SENDER, CONTEXT_TASK);
	scene_send(s, CPU, NULL);
	receive(s, APP, VECTOR_RESCHEDULE, NULL);
}

static void kick_self(struct scene *s)
{
	scene_on(s, CPU, APP, CONTEXT_HARDIRQ);
	s->callsite = "irq_work_queue";
	scene_send(s, CPU, FUNCTION_TICK_KICK);
	s->callsite = NULL;
	receive(s, APP, VECTOR_IRQ_WORK, NULL);
}

static void queue_work(struct scene *s, unsigned int from, enum context context)
{
	scene_on(s, from, SENDER, context);
	scene_emit(s, (struct event){ .type = EVENT_WORK_QUEUE,
				      .target = CPU,
				      .token = WORK,
				      .function = scene_address(s, "drain") });
}

static void cycle(struct scene *s, unsigned int count)
{
	while (count--) {
		call(s, CONTEXT_TASK, 0, FUNCTION_WAKEUP);
		switch_on(s, CPU, 0, 0, APP);
		switch_on(s, CPU, APP, SLEEPS, 0);
		s->now_ns += MS;
	}
}

static void end_app(struct scene *s)
{
	scene_on(s, CPU, APP, CONTEXT_TASK);
	scene_exit(s);
}

/* `expected` has these keys of each row, with a blank after each value. */
static void assert_rows(json_object *rows, const char *keys, const char *expected)
{
	AUTO(string) found = xstrdup("");

	JSON_FOREACH (row, rows) {
		AUTO(string) copy = xstrdup(keys);

		for (char *rest = copy; rest;)
			append(&found, "%s ", json_text(row, strsep(&rest, " ")) ?: "-");
	}
	assert_string_equal(found, expected);
}

static void assert_answer(struct rig *rig, const char *method, const char *request, const char *keys,
			  const char *expected)
{
	pass(rig, 3 * NSEC_PER_SEC);

	AUTO(json) answer = rig_ask(rig, method, "%s", request);

	assert_rows(json_get(answer, "rows"), keys, expected);
}

#define assert_alerts(rig, keys, expected) assert_answer((rig), "Alerts", "{}", (keys), (expected))
#define assert_woken(rig, expected) assert_answer((rig), "Top", "{'by': ['woken']}", "woken hits", (expected))

TEST(a_cyclic_task_on_an_idle_cpu_alerts_however_short_its_life)
{
	AUTO(rig) rig = quiet_rig();

	cycle(rig->scene, 500);
	end_app(rig->scene);
	assert_alerts(rig, "rule hits comm woken victim", "isolated-wakeup 10 sender app [idle] ");
	assert_woken(rig, "app 500 ");
}

TEST(the_wakeups_of_a_start_and_an_end_do_not)
{
	AUTO(rig) rig = quiet_rig();

	cycle(rig->scene, 15);
	pass(rig, 10 * NSEC_PER_SEC);
	cycle(rig->scene, 15);
	end_app(rig->scene);
	assert_alerts(rig, "rule", "");
}

TEST(a_switch_that_may_be_for_something_else_names_no_one)
{
	AUTO(rig) rig = quiet_rig();
	struct scene *s = rig->scene;

	call(s, CONTEXT_TASK, 0, FUNCTION_WAKEUP);
	call(s, CONTEXT_TASK, 0, FUNCTION_WAKEUP);
	switch_on(s, CPU, 0, 0, APP);
	switch_on(s, CPU, APP, SLEEPS, 0);

	call(s, CONTEXT_TASK, 0, FUNCTION_WAKEUP);
	scene_emit(s, (struct event){ .type = EVENT_HRTIMER_ENTRY,
				      .function = scene_address(s, "hrtimer_wakeup") });
	switch_on(s, CPU, 0, 0, APP);

	call(s, CONTEXT_TASK, APP, FUNCTION_WAKEUP);
	s->now_ns += 50 * MS;
	switch_on(s, CPU, APP, 0, KWORKER);
	assert_woken(rig, "- 4 ");
}

TEST(a_reschedule_counts_unless_its_victim_is_new_or_ends)
{
	AUTO(rig) rig = quiet_rig();

	rig_configure(rig, "[Rule isolated-ipi]\nCooldown=0\n[Rule each]\nHits=3\nWindow=1h\n");
	switch_on(rig->scene, CPU, 0, 0, APP);
	reschedule(rig->scene);
	assert_alerts(rig, "rule", "");
	reschedule(rig->scene);
	assert_alerts(rig, "rule", "isolated-ipi ");
	reschedule(rig->scene);
	pass(rig, NSEC_PER_SEC);
	end_app(rig->scene);
	assert_alerts(rig, "rule", "isolated-ipi each ");
}

TEST(any_other_ipi_counts_from_the_first_moment_to_the_last)
{
	AUTO(rig) rig = quiet_rig();

	rig_configure(rig, "[Rule graceful]\nHits=1\nGrace=2s\n");
	switch_on(rig->scene, CPU, 0, 0, APP);
	call(rig->scene, CONTEXT_TASK, APP, "__rdmsr_safe_on_cpu");
	assert_alerts(rig, "rule", "isolated-ipi ");
	call(rig->scene, CONTEXT_TASK, APP, "ipi_mb");
	end_app(rig->scene);
	assert_alerts(rig, "rule", "isolated-ipi isolated-ipi graceful ");
}

TEST(one_action_is_one_alert)
{
	AUTO(rig) rig = busy_rig();

	call(rig->scene, CONTEXT_TASK, APP, FUNCTION_WAKEUP);
	kick_self(rig->scene);
	reschedule(rig->scene);
	kick_self(rig->scene);
	pass(rig, 600 * NSEC_PER_SEC);
	assert_alerts(rig, "comm function", "sender sched_ttwu_pending ");
	assert_answer(rig, "Top", "{'by': ['cpu']}", "ipis", "4 ");
}

TEST(a_storm_of_wakeups_is_counted_whole)
{
	AUTO(rig) rig = busy_rig();

	for (int i = 0; i < 1000; i++, rig->scene->now_ns += 10 * MS)
		call(rig->scene, CONTEXT_TASK, APP, FUNCTION_WAKEUP);
	pass(rig, 3 * NSEC_PER_SEC);
	pass(rig, 600 * NSEC_PER_SEC);
	assert_alerts(rig, "hits priority", "1 warning 999 warning ");
}

TEST(the_rest_of_a_burst_is_no_second_warning)
{
	AUTO(rig) rig = busy_rig();

	for (int i = 0; i < 3; i++)
		call(rig->scene, CONTEXT_TASK, APP, "do_sync_core");
	pass(rig, 600 * NSEC_PER_SEC);
	assert_alerts(rig, "hits priority", "1 warning 2 info ");
}

TEST(the_functions_of_one_cause_are_one_warning)
{
	AUTO(rig) rig = busy_rig();
	struct error error;

	assert_int_equal(causes_load(NULL, &rig->config->causes, &error), 0);
	pipeline_set_config(rig->pipeline, rig->config);
	call(rig->scene, CONTEXT_TASK, APP, "__rdmsr_safe_on_cpu");
	call(rig->scene, CONTEXT_TASK, APP, "__rdmsr_on_cpu");
	call(rig->scene, CONTEXT_TASK, APP, "ipi_mb");
	pass(rig, 600 * NSEC_PER_SEC);
	assert_alerts(rig, "function priority",
		      "__rdmsr_safe_on_cpu warning ipi_mb warning __rdmsr_on_cpu info ");
}

TEST(an_interrupt_that_wakes_a_kworker_is_named_by_the_work)
{
	AUTO(rig) rig = busy_rig();

	queue_work(rig->scene, 0, CONTEXT_SOFTIRQ);
	call(rig->scene, CONTEXT_SOFTIRQ, APP, FUNCTION_WAKEUP);
	pass(rig, 3 * NSEC_PER_SEC);

	AUTO(json) answer = rig_ask(rig, "Alerts", "{}");

	assert_rows(json_get(answer, "rows"), "via", "drain ");
	assert_contains(json_serialize(answer), "from drain in a softirq");
}

static void assert_waiting(struct rig *rig, const char *request, const char *expected)
{
	AUTO(json) answer = rig_ask(rig, "Why", "%s", request);

	assert_rows(json_get(answer, "waiting"), "function victim sender_hangs", expected);
}

TEST(stuck_work_is_told_by_what_its_sender_does)
{
	static const struct {
		enum context context;
		/* In which the sender leaves its CPU; 0 if that is not seen. */
		uint64_t state;
		const char *alert, *waiting;
	} senders[] = {
		{ CONTEXT_TASK, SWITCH_BLOCKS, "stuck-work stuck warning ", "drain app true " },
		{ CONTEXT_TASK, 0, "stuck-work stuck warning ", "drain app - " },
		{ CONTEXT_TASK, SLEEPS, "waiting-work waiting notice ", "drain app false " },
		{ CONTEXT_SOFTIRQ, SWITCH_BLOCKS, "waiting-work waiting notice ", "drain app false " },
	};

	FOREACH (sender, senders) {
		AUTO(rig) rig = busy_rig();

		queue_work(rig->scene, 1, sender->context);
		if (sender->state)
			switch_on(rig->scene, 1, SENDER, sender->state, 0);
		assert_alerts(rig, "rule", "");
		assert_waiting(rig, "{}", sender->waiting);
		assert_waiting(rig, "{'cpu': '3'}", "");
		assert_waiting(rig, "{'function': 'other'}", "");
		assert_waiting(rig, "{'since_usec': 0, 'until_usec': 1000}", "");
		pass(rig, 5 * NSEC_PER_SEC);
		assert_alerts(rig, "rule condition priority", sender->alert);
		switch_on(rig->scene, CPU, APP, SLEEPS, 0);
		pass(rig, MS);
		assert_waiting(rig, "{}", "");
	}
}

TEST(work_waits_behind_the_task_that_holds_the_cpu_now)
{
	AUTO(rig) rig = busy_rig();

	switch_on(rig->scene, CPU, APP, 0, SENDER);
	queue_work(rig->scene, CPU, CONTEXT_TASK);
	switch_on(rig->scene, CPU, SENDER, SLEEPS, APP);
	pass(rig, 3 * NSEC_PER_SEC);
	assert_waiting(rig, "{}", "drain app false ");
	pass(rig, 8 * NSEC_PER_SEC);
	assert_answer(rig, "Alerts", "{'rule': 'waiting-work'}", "comm victim", "sender app ");
	assert_answer(rig, "Top", "{'by': ['victim'], 'kind': 'work'}", "victim hits", "sender 1 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_cyclic_task_on_an_idle_cpu_alerts_however_short_its_life),
		scratch_test(the_wakeups_of_a_start_and_an_end_do_not),
		scratch_test(a_switch_that_may_be_for_something_else_names_no_one),
		scratch_test(a_reschedule_counts_unless_its_victim_is_new_or_ends),
		scratch_test(any_other_ipi_counts_from_the_first_moment_to_the_last),
		scratch_test(one_action_is_one_alert),
		scratch_test(a_storm_of_wakeups_is_counted_whole),
		scratch_test(the_rest_of_a_burst_is_no_second_warning),
		scratch_test(the_functions_of_one_cause_are_one_warning),
		scratch_test(an_interrupt_that_wakes_a_kworker_is_named_by_the_work),
		scratch_test(stuck_work_is_told_by_what_its_sender_does),
		scratch_test(work_waits_behind_the_task_that_holds_the_cpu_now),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
