// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/core/loop.h"
#include "daemon/service/loss_check.h"
#include "tests/unit/support/rig.h"

#define T0 (20000 * USEC_PER_DAY)
/* More names than the pipeline has room for at one time. */
#define FLOOD 70000

static void rename_often(struct scene *s, unsigned int first, unsigned int count)
{
	for (unsigned int i = first; i < first + count; i++) {
		char comm[16];

		(void)snprintf(comm, sizeof(comm), "n%u", i);
		scene_rename(s, 0, comm);
	}
}

static uint64_t hits_of(struct rig *rig, const char *comm)
{
	AUTO(statement) select = db_prepare(rig->db, "SELECT sum(hits) FROM hits_per_day WHERE comm = ?");
	struct error error;

	assert_int_equal(db_step(rig->db, db_bind(select, "s", comm), &error), 1);
	return db_number(select, 0);
}

/* The table of names has a limit, so the last names can be right only if the first were freed. */
TEST(names_stay_right_through_a_flood_of_renames)
{
	const unsigned int rounds = 20, per_round = FLOOD / 10;
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	/* Only the task table holds "quiet", and only the rules hold "held". */
	scene_rename(s, 200, "quiet");
	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_rename(s, 0, "held");
	for (int i = 0; i < 3; i++)
		scene_call(s, 3, "ipi_mb", 1);
	for (unsigned int round = 0; round < rounds; round++) {
		rename_often(s, round * per_round, per_round - 1);
		/* Still pending at the sweep, with a name that its task no longer has. */
		scene_call(s, 1, "ipi_mb", 1);
		scene_rename(s, 0, "next");
		rig_commit(rig);
	}
	scene_on(s, 0, 200, CONTEXT_TASK);
	scene_call(s, 1, "ipi_mb", 1);
	rig_at(rig, T0 + USEC_PER_HOUR);
	rig_commit(rig);

	for (unsigned int round = 1; round <= rounds; round++) {
		AUTO(string) comm = xasprintf("n%u", round * per_round - 2);

		assert_int_equal(hits_of(rig, comm), 1);
	}
	assert_int_equal(hits_of(rig, "quiet"), 1);
	assert_int_equal(hits_of(rig, "held"), 3);
	assert_int_equal(
		db_query_number(rig->db, "SELECT hits FROM alert_log WHERE held_back AND comm = 'held'"), 2);
}

TEST(names_past_the_limit_fold_until_the_next_commit)
{
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	scene_on(s, 0, 100, CONTEXT_TASK);
	rename_often(s, 0, FLOOD);
	scene_call(s, 1, "ipi_mb", 1);
	rig_commit(rig);
	scene_rename(s, 0, "calm");
	scene_call(s, 1, "ipi_mb", 1);
	rig_at(rig, T0 + USEC_PER_SEC);
	rig_commit(rig);
	assert_int_equal(hits_of(rig, NAME_OTHER), 1);
	assert_int_equal(hits_of(rig, "calm"), 1);
}

static void pass(struct rig *rig, uint64_t ns)
{
	rig->scene->now_ns += ns;
	rig_commit(rig);
}

static uint64_t alerts_where(struct rig *rig, const char *condition)
{
	AUTO(string) sql = xasprintf("SELECT count(*) FROM alert_log WHERE %s", condition);
	AUTO(statement) select = db_prepare(rig->db, sql);
	struct error error;

	assert_int_equal(db_step(rig->db, select, &error), 1);
	return db_number(select, 0);
}

static void call_as(struct scene *s, const char *comm, unsigned int cpu, const char *function)
{
	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_rename(s, 0, comm);
	scene_call(s, cpu, function, 1);
}

TEST(a_sender_stays_known_over_a_restart)
{
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	call_as(s, "before-rule", 2, "ipi_mb");
	pass(rig, NSEC_PER_SEC);
	rig_configure(rig, "[Rule novel]\nNew=yes\nCooldown=0\n");
	call_as(s, "agent", 2, "ipi_mb");
	rig_restart(rig, T0 + USEC_PER_HOUR);
	call_as(s, "before-rule", 2, "ipi_mb");
	call_as(s, "agent", 2, "ipi_mb");
	pass(rig, NSEC_PER_SEC);
	assert_int_equal(alerts_where(rig, "rule = 'novel'"), 1);

	call_as(s, "agent", 3, "ipi_mb");
	call_as(s, "agent", 2, "do_sync_core");
	call_as(s, "cron", 2, "ipi_mb");
	pass(rig, NSEC_PER_SEC);
	assert_int_equal(alerts_where(rig, "rule = 'novel'"), 4);
}

enum {
	WORK = 0x1000,
	KWORKER = 50,
	TRADER = 200,
};

static void emit_work(struct scene *s, enum event_type type, unsigned int cpu)
{
	scene_emit(s, (struct event){ .type = type,
				      .target = cpu,
				      .token = WORK,
				      .function = scene_address(s, "vmstat_update") });
}

/* A task holds the CPU, and "flusher" queues work there. The scene is left on that CPU. */
static struct rig *rig_with_work(unsigned int cpu)
{
	struct rig *rig = rig_new(T0);
	struct scene *s = rig->scene;

	analysis_expect(pipeline_analysis(rig->pipeline), true, false);
	scene_on(s, cpu, 0, CONTEXT_TASK);
	scene_switch(s, "swapper", TRADER, "trader");
	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_rename(s, 0, "flusher");
	emit_work(s, EVENT_WORK_QUEUE, cpu);
	scene_on(s, cpu, TRADER, CONTEXT_TASK);
	return rig;
}

TEST(work_is_stuck_once_after_ten_seconds)
{
	AUTO(rig) rig = rig_with_work(2);

	pass(rig, 10 * NSEC_PER_SEC - STEP_NS - 1);
	assert_int_equal(alerts_where(rig, "true"), 0);
	pass(rig, 1);
	assert_int_equal(alerts_where(rig,
				      "rule = 'stuck-work' AND condition = 'stuck' AND cpu = 2 AND hits = 1"
				      " AND comm = 'flusher' AND victim = 'trader'"
				      " AND function = 'vmstat_update'"),
			 1);
	pass(rig, 600 * NSEC_PER_SEC);
	scene_switch(rig->scene, "trader", KWORKER, "kworker/2:1");
	emit_work(rig->scene, EVENT_WORK_START, 2);
	emit_work(rig->scene, EVENT_WORK_END, 2);
	pass(rig, 600 * NSEC_PER_SEC);
	assert_int_equal(alerts_where(rig, "true"), 1);
	assert_int_equal(hits_of(rig, "flusher"), 1);
}

static void start_and_be_preempted(struct scene *s)
{
	scene_switch(s, "trader", KWORKER, "kworker/2:1");
	emit_work(s, EVENT_WORK_START, 2);
	scene_switch(s, "kworker/2:1", TRADER, "trader");
}

static void find_it_cancelled(struct scene *s)
{
	scene_switch(s, "trader", KWORKER, "kworker/2:1");
	scene_switch(s, "kworker/2:1", TRADER, "trader");
}

static void go_idle(struct scene *s)
{
	scene_switch(s, "trader", 0, "swapper/2");
}

static void lose_events(struct scene *s)
{
	scene_lose(s, 5);
}

static void queue_it_elsewhere(struct scene *s)
{
	scene_on(s, 0, 100, CONTEXT_TASK);
	emit_work(s, EVENT_WORK_QUEUE, 0);
}

TEST(work_that_started_or_was_cancelled_is_not_stuck)
{
	static void (*const outcomes[])(struct scene * s) = { start_and_be_preempted, find_it_cancelled,
							      go_idle, lose_events, queue_it_elsewhere };

	FOREACH (outcome, outcomes) {
		AUTO(rig) rig = rig_with_work(2);

		pass(rig, 9 * NSEC_PER_SEC);
		(*outcome)(rig->scene);
		pass(rig, 60 * NSEC_PER_SEC);
		assert_int_equal(hits_of(rig, "flusher"), 1);
		assert_int_equal(alerts_where(rig, "true"), 0);
	}
}

TEST(work_that_is_queued_again_waits_afresh)
{
	AUTO(rig) rig = rig_with_work(2);

	pass(rig, 9 * NSEC_PER_SEC);
	scene_on(rig->scene, 0, 100, CONTEXT_TASK);
	emit_work(rig->scene, EVENT_WORK_QUEUE, 2);
	pass(rig, 9 * NSEC_PER_SEC);
	assert_int_equal(alerts_where(rig, "true"), 0);
	pass(rig, NSEC_PER_SEC);
	assert_int_equal(alerts_where(rig, "condition = 'stuck'"), 1);
}

TEST(work_on_a_housekeeping_cpu_is_not_stuck)
{
	AUTO(rig) rig = rig_with_work(1);

	pass(rig, 60 * NSEC_PER_SEC);
	assert_int_equal(hits_of(rig, "flusher"), 1);
	assert_int_equal(alerts_where(rig, "true"), 0);
}

/* A figure of 0 is no event. */
static void noisy_call(struct scene *s, const char *comm, uint64_t before_exit_ns, uint64_t after_exit_ns)
{
	call_as(s, comm, 2, "ipi_mb");
	scene_on(s, 2, TRADER, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_run(s, "ipi_mb", 1, 3000);
	if (before_exit_ns)
		scene_emit(s, (struct event){ .type = EVENT_OSNOISE,
					      .vector = VECTOR_CALL,
					      .flags = before_exit_ns });
	scene_leave(s, VECTOR_CALL);
	if (after_exit_ns)
		scene_emit(s, (struct event){
				      .type = EVENT_OSNOISE, .vector = VECTOR_CALL, .flags = after_exit_ns });
}

TEST(osnoise_is_joined_from_either_side_of_the_exit)
{
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	analysis_expect(pipeline_analysis(rig->pipeline), true, true);
	rig_configure(rig, "[Rule noise]\nOSNoise=14us\n");
	noisy_call(s, "untraced", 0, 0);
	noisy_call(s, "after", 0, 15000);
	noisy_call(s, "before", 14000, 0);
	noisy_call(s, "slight", 0, 13999);
	noisy_call(s, "ended", 0, 0);
	pass(rig, NSEC_PER_SEC);

	AUTO(json) answer = rig_ask(rig, "Events", "{}");
	AUTO(string) figures = NULL;

	JSON_FOREACH (row, json_get(answer, "rows")) {
		assert_non_null(json_get(row, "stolen_ns"));
		append(&figures, "%s ", json_text(row, "osnoise_ns") ?: "-");
	}
	assert_string_equal(figures, "- 15000 14000 13999 - ");
	assert_int_equal(alerts_where(rig, "rule = 'noise'"), 2);
	assert_int_equal(alerts_where(rig, "rule = 'noise' AND comm = 'after' AND osnoise_ns = 15000"), 1);
	assert_int_equal(alerts_where(rig, "rule = 'noise' AND comm = 'before' AND osnoise_ns = 14000"), 1);
}

TEST(more_alerts_than_a_batch_holds_still_add_up)
{
	const unsigned int hits = 5000;
	AUTO(rig) rig = rig_new(T0);

	rig->config->rules[0].cooldown_ns = 0;
	scene_on(rig->scene, 0, 100, CONTEXT_TASK);
	for (unsigned int i = 0; i < hits; i++)
		scene_call(rig->scene, 2, "ipi_mb", 1);
	rig_at(rig, T0 + USEC_PER_HOUR);
	rig_commit(rig);
	assert_int_equal(db_query_number(rig->db, "SELECT sum(hits) FROM alerts"), hits);
}

/* The audit reads overruns from the kernel's statistics, which know nothing of a bad page. */
TEST(only_unreadable_events_count_as_lost_without_the_audit)
{
	AUTO(rig) rig = rig_new(T0);
	struct event_sink sink = pipeline_sink(rig->pipeline);
	struct event loss = { .type = EVENT_LOSS, .time_ns = (T0 + 1) * NSEC_PER_USEC, .flags = 7 };

	sink.handle(sink.context, &loss);
	loss.flags = 2;
	loss.token = LOSS_UNREADABLE;
	sink.handle(sink.context, &loss);
	rig_at(rig, T0 + USEC_PER_SEC);
	rig_commit(rig);

	AUTO(json) answer = rig_ask(rig, "Top", "{}");

	assert_int_equal(json_number(json_get(answer, "coverage"), "lost_events"), 2);
}

TEST(a_cost_that_comes_after_a_step_of_the_clock_finds_its_hit)
{
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	scene_describe(s, 100, 100, "agent");
	scene_on(s, 3, 200, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_leave(s, VECTOR_CALL);
	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_call(s, 2, "ipi_mb", 1);
	rig_at(rig, T0 + 2 * USEC_PER_SEC);
	rig_commit(rig);
	pipeline_set_clock_offset(rig->pipeline, (int64_t)(USEC_PER_DAY * NSEC_PER_USEC));
	scene_on(s, 2, 200, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_run(s, "ipi_mb", 1, 5000);
	scene_leave(s, VECTOR_CALL);
	rig_at(rig, T0 + 4 * USEC_PER_SEC);
	rig_commit(rig);

	assert_int_equal(db_query_number(rig->db, "SELECT count(*) FROM hits_per_day WHERE cpu = 2"), 1);
	assert_int_equal(db_query_number(rig->db, "SELECT stolen_ns FROM hits_per_day WHERE cpu = 2"),
			 5000 + 2 * STEP_NS);
}

static bool is_complete(struct rig *rig, uint64_t from_second, uint64_t to_second, const char *keys)
{
	AUTO(json) answer = rig_ask(rig, "Top", "{'since_usec': %" PRIu64 ", 'until_usec': %" PRIu64 ", %s}",
				    T0 + from_second * USEC_PER_SEC, T0 + to_second * USEC_PER_SEC, keys);

	return json_flag(json_get(answer, "coverage"), "complete");
}

static void commit_at(struct rig *rig, uint64_t second)
{
	rig_at(rig, T0 + second * USEC_PER_SEC);
	rig_commit(rig);
}

TEST(the_time_in_which_a_cpu_may_have_become_isolated_is_incomplete_for_it_alone)
{
	AUTO(rig) rig = rig_new(T0);
	struct cpuset changed = cpus_of("1");

	commit_at(rig, 20);
	pipeline_doubt_cpus(rig->pipeline, &changed, (T0 + 10 * USEC_PER_SEC) * NSEC_PER_USEC);
	rig->topology.isolated = cpus_of("1-3");
	pipeline_set_topology(rig->pipeline, &rig->topology);
	commit_at(rig, 30);

	assert_true(is_complete(rig, 0, 10, "'isolated': true"));
	assert_false(is_complete(rig, 10, 20, "'isolated': true"));
	assert_true(is_complete(rig, 10, 20, "'cpu': '2-3'"));
	assert_true(is_complete(rig, 20, 30, "'isolated': true"));
}

TEST(a_filter_on_a_cause_can_miss_only_hits_that_lacked_a_stack_to_get_it)
{
	AUTO(rig) rig = rig_new(T0);
	struct error error;

	assert_int_equal(causes_load(NULL, &rig->config->causes, &error), 0);
	pipeline_set_config(rig->pipeline, rig->config);
	scene_on(rig->scene, 0, 100, CONTEXT_TASK);
	for (uint64_t second = 0; second < 30; second += 10) {
		if (second == 10)
			pipeline_suspend_feature(rig->pipeline, FEATURE_STACKS, "a storm",
						 (T0 + 20 * USEC_PER_SEC) * NSEC_PER_USEC);
		scene_call(rig->scene, 2, "do_sync_core", 1);
		commit_at(rig, second + 10);
	}

	assert_true(is_complete(rig, 0, 10, "'cause': 'static-key'"));
	assert_false(is_complete(rig, 10, 20, "'cause': 'static-key'"));
	assert_true(is_complete(rig, 20, 30, "'cause': 'static-key'"));
	assert_true(is_complete(rig, 0, 30, "'cause': 'static-key,text-patch'"));
	assert_true(is_complete(rig, 0, 30, "'cause': 'tlb-munmap'"));
	assert_true(is_complete(rig, 0, 30, "'cause': 'static-key', 'cpu': '3'"));
}

/* Their interrupts are counted after the handover, and their events are gone by then. */
TEST(sends_after_the_last_comparison_are_handed_over_as_credit)
{
	AUTO(rig) rig = rig_new(T0);
	AUTO(json) note = json_new_object();
	uv_loop_t loop;

	assert_int_equal(loop_init(&loop), 0);

	struct source source = { .ops = &(struct source_ops){ 0 } };
	struct loss_check *check = loss_check_new(&loop, &source, rig->pipeline, &rig->topology, NULL);

	for (int i = 0; i < 3; i++)
		scene_call(rig->scene, 2, "ipi_mb", 1);
	pipeline_finish(rig->pipeline, rig->scene->now_ns);
	loss_check_hand_over(check, note);
	loss_check_free(check);
	assert_int_equal(loop_close(&loop), 0);
	assert_int_equal(json_object_get_int64(json_get(
				 json_object_array_get_idx(json_get(note, "accounts"), 2), "balance")),
			 -3);
}

TEST(a_doubt_reaches_back_over_a_change_of_features_but_not_before_the_start)
{
	AUTO(rig) rig = rig_new(T0);
	struct cpuset changed = cpus_of("1");

	commit_at(rig, 10);
	rig_restart(rig, T0 + 10 * USEC_PER_SEC);
	commit_at(rig, 20);
	rig_configure(rig, "[Daemon]\nStacks=no\n");
	commit_at(rig, 30);
	pipeline_doubt_cpus(rig->pipeline, &changed, 0);
	pipeline_set_topology(rig->pipeline, &rig->topology);
	commit_at(rig, 40);

	assert_true(is_complete(rig, 0, 10, "'isolated': true"));
	assert_false(is_complete(rig, 10, 20, "'isolated': true"));
	assert_false(is_complete(rig, 21, 30, "'isolated': true"));
	assert_true(is_complete(rig, 30, 40, "'isolated': true"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(more_alerts_than_a_batch_holds_still_add_up),
		scratch_test(names_stay_right_through_a_flood_of_renames),
		scratch_test(only_unreadable_events_count_as_lost_without_the_audit),
		scratch_test(names_past_the_limit_fold_until_the_next_commit),
		scratch_test(a_sender_stays_known_over_a_restart),
		scratch_test(work_is_stuck_once_after_ten_seconds),
		scratch_test(work_that_started_or_was_cancelled_is_not_stuck),
		scratch_test(work_that_is_queued_again_waits_afresh),
		scratch_test(work_on_a_housekeeping_cpu_is_not_stuck),
		scratch_test(osnoise_is_joined_from_either_side_of_the_exit),
		scratch_test(a_cost_that_comes_after_a_step_of_the_clock_finds_its_hit),
		scratch_test(the_time_in_which_a_cpu_may_have_become_isolated_is_incomplete_for_it_alone),
		scratch_test(a_filter_on_a_cause_can_miss_only_hits_that_lacked_a_stack_to_get_it),
		scratch_test(sends_after_the_last_comparison_are_handed_over_as_credit),
		scratch_test(a_doubt_reaches_back_over_a_change_of_features_but_not_before_the_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
