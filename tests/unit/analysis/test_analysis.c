// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched.h>

#include "daemon/analysis/report.h"
#include "tests/unit/support/scene.h"

enum {
	AGENT = 100,
	TRADER = 200
};

static struct scene *agent_scene(enum send_meaning send_meaning)
{
	struct scene *s = scene_new(send_meaning);

	scene_describe(s, AGENT, AGENT, "agent");
	scene_describe(s, TRADER, TRADER, "trader");
	scene_on(s, 0, AGENT, CONTEXT_TASK);
	return s;
}

/* The interrupt takes `ns` and two steps. Afterwards the agent is on CPU 0 again. */
static void serve(struct scene *s, unsigned int cpu, uint32_t victim, const char *function, uint64_t token,
		  uint64_t ns)
{
	scene_on(s, cpu, victim, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_run(s, function, token, ns);
	scene_leave(s, VECTOR_CALL);
	scene_on(s, 0, AGENT, CONTEXT_TASK);
}

static void bare_interrupt(struct scene *s, unsigned int cpu, enum vector vector)
{
	scene_on(s, cpu, TRADER, CONTEXT_HARDIRQ);
	scene_enter(s, vector);
	scene_leave(s, vector);
	scene_on(s, 0, AGENT, CONTEXT_TASK);
}

static void call_from(struct scene *s, uint32_t tid)
{
	scene_on(s, 0, tid, CONTEXT_TASK);
	scene_call(s, 2, "ipi_mb", 1);
}

TEST(a_queue_event_and_its_send_are_one_hit)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);
	uint64_t start_ns = s->now_ns;

	scene_call(s, 2, "flush_tlb_func.isra.0+0x0/0x30 [kvm]", 1);
	scene_finish(s, 1);
	assert_hit(s->hits[0], 2, "call", "flush_tlb_func", true);
	assert_sender(s->hits[0], "agent", AGENT, AGENT);
	assert_field(s->hits[0], CALLSITE, "smp_call_function_single");
	assert_field(s->hits[0], CONTEXT, "task");
	assert_field(s->hits[0], VICTIM, "-");
	assert_int_equal(s->hits[0].hit.time_ns, start_ns);
	assert_true(s->hits[0].hit.isolated && !hit_has(&s->hits[0].hit, MEASURE_STOLEN));
	assert_int_equal(analysis_sends_to(s->analysis, 2), 1);
}

TEST(a_call_without_a_send_is_a_hit_but_no_ipi)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_queue(s, 2, "ipi_mb", 1);
	scene_call(s, 2, "ipi_mb", 2);
	scene_finish(s, 2);
	assert_hit(s->hits[0], 2, "call", "ipi_mb", false);
	assert_hit(s->hits[1], 2, "call", "ipi_mb", true);
	assert_int_equal(analysis_sends_to(s->analysis, 2), 1);
}

TEST(a_mask_marks_only_its_cpus)
{
	static const unsigned int targets[] = { 1, 2, 63, 64, 70 };
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	FOREACH (target, targets)
		scene_queue(s, *target, "do_sync_core", *target);
	scene_send_mask(s, "1,63-64", QUEUE_HANDLER);
	scene_finish(s, 5);
	for (size_t i = 0; i < 5; i++) {
		assert_hit(s->hits[i], targets[i], "call", "do_sync_core",
			   targets[i] != 2 && targets[i] != 70);
		assert_int_equal(s->hits[i].hit.isolated, targets[i] == 2);
	}
}

TEST(an_interrupt_on_the_sender_nests_its_own_pair)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_queue(s, 2, "ipi_mb", 1);
	s->context = CONTEXT_HARDIRQ;
	scene_call(s, 3, "sched_ttwu_pending", 2);
	scene_queue(s, 2, "sched_ttwu_pending", 3);
	s->context = CONTEXT_TASK;
	scene_send(s, 2, QUEUE_HANDLER);
	scene_finish(s, 3);
	assert_hit(s->hits[0], 2, "call", "ipi_mb", true);
	assert_hit(s->hits[1], 3, "call", "sched_ttwu_pending", true);
	assert_hit(s->hits[2], 2, "call", "sched_ttwu_pending", false);
}

TEST(a_self_irq_work_does_not_part_a_call_from_its_send)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_queue(s, 2, "ipi_mb", 1);
	scene_send(s, 0, "rb_wake_up_waiters");
	scene_send(s, 2, QUEUE_HANDLER);
	scene_finish(s, 2);
	assert_hit(s->hits[0], 2, "call", "ipi_mb", true);
	assert_hit(s->hits[1], 0, "irq_work", "rb_wake_up_waiters", true);
}

TEST(a_remote_irq_work_costs_its_interrupt_without_a_function_event)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_call(s, 3, "ipi_mb", 1);
	serve(s, 3, TRADER, "ipi_mb", 1, 5000);
	s->callsite = "irq_work_queue_on";
	scene_call(s, 2, "nohz_full_kick_func", 2);
	bare_interrupt(s, 2, VECTOR_CALL);
	scene_finish(s, 2);
	assert_hit(s->hits[1], 2, "irq_work", "nohz_full_kick_func", true);
	assert_field(s->hits[1], VICTIM, "trader");
	assert_int_equal(s->hits[1].hit.ns[MEASURE_STOLEN], STEP_NS);
}

TEST(a_reschedule_is_served_by_its_own_vector)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_send(s, 2, NULL);
	bare_interrupt(s, 2, VECTOR_CALL);
	bare_interrupt(s, 2, VECTOR_RESCHEDULE);
	scene_finish(s, 1);
	assert_hit(s->hits[0], 2, "resched", "reschedule", true);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_DELAY], 3 * STEP_NS);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_STOLEN], STEP_NS);
}

TEST(the_other_dialects_count_a_call_once)
{
	AUTO(scene) callback = agent_scene(SEND_IS_HIT);
	AUTO(scene) kprobe = agent_scene(SEND_QUEUES_OR_MARKS);

	scene_send_mask(callback, "2-3", "do_sync_core");
	scene_finish(callback, 2);
	assert_hit(callback->hits[0], 2, "call", "do_sync_core", true);
	assert_hit(callback->hits[1], 3, "call", "do_sync_core", true);

	scene_send_mask(kprobe, "2-3", "do_sync_core");
	scene_send(kprobe, 3, QUEUE_HANDLER);
	scene_finish(kprobe, 2);
	assert_hit(kprobe->hits[0], 2, "call", "do_sync_core", false);
	assert_hit(kprobe->hits[1], 3, "call", "do_sync_core", true);
}

TEST(a_send_from_an_interrupt_blames_no_task)
{
	static const char *const names[][2] = { { "softirq", "[softirq]" },
						{ "hardirq", "[hardirq]" },
						{ "nmi", "[nmi]" } };
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	for (s->context = CONTEXT_SOFTIRQ; s->context <= CONTEXT_NMI; s->context++)
		scene_call(s, 2, "ipi_mb", 1);
	scene_finish(s, 3);
	for (size_t i = 0; i < 3; i++) {
		assert_field(s->hits[i], CONTEXT, names[i][0]);
		assert_sender(s->hits[i], names[i][1], 0, 0);
	}
}

TEST(a_hit_keeps_the_name_of_its_moment)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	call_from(s, AGENT);
	scene_rename(s, 0, "by-itself");
	call_from(s, AGENT);
	scene_on(s, 1, TRADER, CONTEXT_TASK);
	scene_rename(s, AGENT, "by-another");
	call_from(s, AGENT);
	call_from(s, TRADER);
	scene_finish(s, 4);
	assert_sender(s->hits[0], "agent", AGENT, AGENT);
	assert_sender(s->hits[1], "by-itself", AGENT, AGENT);
	assert_sender(s->hits[2], "by-another", AGENT, AGENT);
	assert_sender(s->hits[3], "trader", TRADER, TRADER);
}

TEST(a_child_is_its_own_process_and_a_thread_is_not)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_fork(s, 101, "child", 0);
	scene_fork(s, 102, "thread", CLONE_THREAD | CLONE_VM);
	call_from(s, 101);
	call_from(s, 102);
	scene_fork(s, 103, "sibling", CLONE_THREAD | CLONE_VM);
	call_from(s, 103);
	scene_finish(s, 3);
	assert_sender(s->hits[0], "child", 101, 101);
	assert_sender(s->hits[1], "thread", AGENT, 102);
	assert_sender(s->hits[2], "sibling", AGENT, 103);
}

TEST(a_task_is_known_after_its_exit_until_its_pid_is_reused)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	/* The host is ahead of the events: it already shows the pid's next owner. */
	scene_describe(s, 101, TRADER, "second");
	scene_fork(s, 101, "first", 0);
	scene_on(s, 0, 101, CONTEXT_TASK);
	scene_exit(s);
	call_from(s, 101);
	scene_on(s, 1, TRADER, CONTEXT_TASK);
	scene_fork(s, 101, "second", CLONE_THREAD);
	call_from(s, 101);
	scene_exit(s);
	call_from(s, 101);
	scene_finish(s, 3);
	assert_sender(s->hits[0], "first", 101, 101);
	assert_sender(s->hits[1], "second", TRADER, 101);
	assert_sender(s->hits[2], "second", TRADER, 101);
}

TEST(a_switch_names_only_a_task_that_nothing_else_does)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	call_from(s, 999);
	scene_switch(s, "stranger", AGENT, "stale");
	call_from(s, 999);
	call_from(s, AGENT);
	scene_finish(s, 3);
	assert_sender(s->hits[0], "-", 0, 999);
	assert_sender(s->hits[1], "stranger", 0, 999);
	assert_sender(s->hits[2], "agent", AGENT, AGENT);
}

TEST(the_victim_is_whoever_the_interrupt_found)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_call(s, 2, "ipi_mb", 1);
	serve(s, 2, TRADER, "ipi_mb", 1, 5000);
	scene_call(s, 2, "ipi_mb", 1);
	serve(s, 2, 0, "ipi_mb", 1, 7000);
	/* A hit that is complete is not held. */
	assert_int_equal(s->n_hits, 2);
	assert_field(s->hits[0], VICTIM, "trader");
	assert_field(s->hits[1], VICTIM, "[idle]");
	assert_int_equal(s->hits[0].hit.ns[MEASURE_DELAY], 3 * STEP_NS);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_STOLEN], 5000 + 2 * STEP_NS);
	assert_int_equal(s->hits[1].hit.ns[MEASURE_STOLEN], 7000 + 2 * STEP_NS);
}

TEST(calls_in_one_interrupt_share_its_overhead)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_call(s, 2, "ipi_mb", 1);
	scene_on(s, 1, AGENT, CONTEXT_TASK);
	scene_queue(s, 2, "ipi_mb", 2);
	scene_on(s, 2, TRADER, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_run(s, "ipi_mb", 2, 9000);
	scene_run(s, "ipi_mb", 1, 4000);
	scene_leave(s, VECTOR_CALL);
	scene_finish(s, 2);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_STOLEN], 4000 + 3 * STEP_NS / 2);
	assert_int_equal(s->hits[1].hit.ns[MEASURE_STOLEN], 9000 + 3 * STEP_NS / 2);
	assert_int_equal(s->hits[1].hit.sender_cpu, 1);
}

TEST(an_ipi_mark_can_come_late)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);
	uint64_t start_ns = s->now_ns;

	scene_queue(s, 2, "ipi_mb", 1);
	assert_int_equal(scene_wait(s, 100 * NSEC_PER_MSEC - STEP_NS - 1), start_ns);
	assert_int_equal(s->n_hits, 0);
	assert_int_equal(scene_wait(s, 1), start_ns + 100 * NSEC_PER_MSEC);
	assert_int_equal(s->n_hits, 1);
	scene_send(s, 2, QUEUE_HANDLER);
	scene_finish(s, 1);
	assert_int_equal(s->hits[0].first_news, NEWS_HIT);
	assert_hit(s->hits[0], 2, "call", "ipi_mb", true);
}

TEST(a_cost_can_come_late)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	bare_interrupt(s, 3, VECTOR_CALL);
	scene_call(s, 2, "ipi_mb", 1);
	(void)scene_wait(s, NSEC_PER_SEC);
	serve(s, 2, TRADER, "ipi_mb", 1, 5000);
	scene_finish(s, 1);
	assert_int_equal(s->hits[0].first_news, NEWS_HIT | NEWS_IPI | NEWS_INTERRUPT);
	assert_true(hit_has(&s->hits[0].hit, MEASURE_STOLEN));
	assert_int_equal(s->hits[0].hit.ns[MEASURE_STOLEN], 5000 + 2 * STEP_NS);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_DELAY], NSEC_PER_SEC + 3 * STEP_NS);
}

TEST(nothing_is_joined_across_a_loss_on_the_sender)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_queue(s, 2, "ipi_mb", 1);
	scene_describe(s, AGENT, AGENT, "renamed-unseen");
	scene_lose(s, 50);
	scene_send(s, 2, QUEUE_HANDLER);
	scene_finish(s, 2);
	assert_hit(s->hits[0], 2, "call", "ipi_mb", false);
	assert_hit(s->hits[1], 2, "call", "-", true);
	assert_sender(s->hits[1], "renamed-unseen", AGENT, AGENT);
}

TEST(a_loss_on_the_target_takes_the_cost_but_not_the_hit)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_call(s, 2, "ipi_mb", 1);
	scene_on(s, 2, TRADER, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_lose(s, 0);
	scene_run(s, "ipi_mb", 1, 5000);
	scene_leave(s, VECTOR_CALL);
	scene_finish(s, 1);
	assert_hit(s->hits[0], 2, "call", "ipi_mb", true);
	assert_false(hit_has(&s->hits[0].hit, MEASURE_STOLEN));
}

TEST(too_many_in_flight_move_on_early_and_all_count)
{
	const size_t count = (size_t)3 * PENDING_MAX;
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	bare_interrupt(s, 3, VECTOR_CALL);
	for (size_t i = 1; i <= count; i++)
		scene_call(s, 2, "ipi_mb", i);
	assert_int_equal(s->n_hits, count - PENDING_MAX);
	/* The oldest counted call is no longer waited for, and the newest still is. */
	scene_on(s, 2, 0, CONTEXT_HARDIRQ);
	scene_run(s, "ipi_mb", PENDING_MAX, 100);
	scene_run(s, "ipi_mb", PENDING_MAX + 1, 100);
	scene_wait(s, 0);
	assert_false(s->hits[PENDING_MAX - 1].news & NEWS_COST);
	assert_true(s->hits[PENDING_MAX].news & NEWS_COST);
	scene_finish(s, count);
	for (size_t i = 0; i < count; i++)
		assert_hit(s->hits[i], 2, "call", "ipi_mb", true);
}

TEST(unwatched_and_impossible_cpus_get_no_hits)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);
	struct cpuset watched = cpus_of("2,500");

	analysis_set_cpus(s->analysis, &watched, &watched);
	for (unsigned int cpu = 1; cpu <= 3; cpu++)
		scene_queue(s, cpu, "do_sync_core", cpu);
	scene_send_mask(s, "1-3,500", QUEUE_HANDLER);
	scene_call(s, 500, "ipi_mb", 1);
	scene_send(s, 3, NULL);
	scene_on(s, 500, AGENT, CONTEXT_TASK);
	scene_call(s, 2, "ipi_mb", 1);
	scene_finish(s, 1);
	assert_hit(s->hits[0], 2, "call", "do_sync_core", true);
	assert_int_equal(analysis_sends_to(s->analysis, 3), 0);
}

#define RANDOM_CPUS 6

struct request {
	unsigned int next_target;
	const char *function;
	char *ipi_targets;
	/* By target: one more than the hit's place in `expected`, if it is to get an IPI. */
	size_t marked[RANDOM_CPUS];
};

struct expected {
	unsigned int cpu;
	const char *kind, *function;
	bool ipi;
};

struct model {
	struct request requests[RANDOM_CPUS][N_CONTEXTS];
	struct expected *hits;
	size_t n_hits;
};

static void expect(struct model *model, struct expected hit)
{
	model->hits = grow(model->hits, model->n_hits, sizeof(hit));
	model->hits[model->n_hits++] = hit;
}

static const char *random_function(void)
{
	static const char *const functions[] = { "ipi_mb", "do_sync_core", "sched_ttwu_pending" };

	return functions[random_below(ARRAY_SIZE(functions))];
}

/* As the kernel does: queue on each target in ascending order, then send to some of them. */
static void step_request(struct scene *s, struct model *model)
{
	struct request *request = &model->requests[s->cpu][s->context];
	unsigned int target = request->next_target++;

	request->function = request->function ?: random_function();
	if (target == RANDOM_CPUS) {
		if (request->ipi_targets)
			scene_send_mask(s, request->ipi_targets, QUEUE_HANDLER);
		FOREACH (marked, request->marked)
			if (*marked && model->hits)
				model->hits[*marked - 1].ipi = true;
		free(request->ipi_targets);
		*request = (struct request){ 0 };
	} else if (target != s->cpu && random_below(2)) {
		scene_queue(s, target, request->function, 1 + random_below(3));
		expect(model, (struct expected){ target, "call", request->function, false });
		if (random_below(3)) {
			append(&request->ipi_targets, "%s%u", request->ipi_targets ? "," : "", target);
			request->marked[target] = model->n_hits;
		}
	}
}

/* The receiving side is noise, mostly unpaired: it may take a hit's cost or show its IPI, never its count. */
static void step_at_random(struct scene *s, struct model *model)
{
	unsigned int choice = random_below(20), target = random_below(RANDOM_CPUS);

	scene_on(s, random_below(RANDOM_CPUS), AGENT + random_below(3), random_below(N_CONTEXTS));
	if (choice < 12) {
		step_request(s, model);
	} else if (choice == 12) {
		scene_send(s, target, NULL);
		expect(model, (struct expected){ target, "resched", "reschedule", true });
	} else if (choice == 13) {
		scene_send(s, s->cpu, "rb_wake_up_waiters");
		expect(model, (struct expected){ s->cpu, "irq_work", "rb_wake_up_waiters", true });
	} else if (choice == 14) {
		scene_enter(s, VECTOR_CALL + random_below(3));
	} else if (choice == 15) {
		scene_leave(s, VECTOR_CALL + random_below(3));
	} else if (choice == 16) {
		scene_emit(s, (struct event){ .type = EVENT_FUNCTION_ENTRY + random_below(2),
					      .function = scene_address(s, random_function()),
					      .token = random_below(4) });
	} else if (choice == 17) {
		serve(s, target, TRADER, random_function(), 1 + random_below(3), 2000);
	} else if (choice == 18) {
		bare_interrupt(s, target, VECTOR_CALL + random_below(3));
	} else {
		(void)scene_wait(s, random_below(30) * NSEC_PER_MSEC);
	}
}

TEST(no_hit_is_lost_or_doubled_in_any_interleaving)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);
	struct model model = { 0 };
	uint64_t ipis[RANDOM_CPUS] = { 0 };
	size_t late = 0;

	for (int i = 0; i < 100000; i++)
		step_at_random(s, &model);
	scene_finish(s, model.n_hits);
	for (size_t i = 0; i < model.n_hits; i++) {
		const struct expected *hit = &model.hits[i];

		assert_hit(s->hits[i], hit->cpu, hit->kind, hit->function, hit->ipi || s->hits[i].hit.ipi);
		ipis[hit->cpu] += s->hits[i].hit.ipi;
		late += s->hits[i].news != s->hits[i].first_news;
	}
	assert_true(late > 100);
	for (size_t i = 0; i < s->n_unsent; i++)
		ipis[s->unsent[i].cpu] += s->unsent[i].ipi;
	for (unsigned int cpu = 0; cpu < RANDOM_CPUS; cpu++) {
		assert_int_equal(analysis_sends_to(s->analysis, cpu), ipis[cpu]);
		FOREACH (request, model.requests[cpu])
			free(request->ipi_targets);
	}
	free(model.hits);
}

TEST(an_arrival_with_no_send_is_a_hit_with_no_sender)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_on(s, 2, TRADER, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_run(s, "ipi_mb", 1, 4000);
	scene_run(s, "flush_tlb_func", 2, 9000);
	scene_leave(s, VECTOR_CALL);
	bare_interrupt(s, 3, VECTOR_RESCHEDULE);
	scene_finish(s, 0);

	const struct hit *first = &s->unsent[0], *second = &s->unsent[1];

	assert_int_equal(s->n_unsent, 3);
	assert_string_equal(first->sender.field[FIELD_FUNCTION], "ipi_mb");
	assert_string_equal(first->sender.field[FIELD_VICTIM], "trader");
	assert_null(first->sender.field[FIELD_COMM]);
	assert_true(first->ipi && !second->ipi && !hit_has(first, MEASURE_DELAY));
	assert_int_equal(first->ns[MEASURE_STOLEN], 4000 + 3 * STEP_NS / 2);
	assert_int_equal(second->ns[MEASURE_STOLEN], 9000 + 3 * STEP_NS / 2);
	assert_int_equal(s->unsent[2].kind, KIND_RESCHED);
	assert_int_equal(analysis_sends_to(s->analysis, 2) + analysis_sends_to(s->analysis, 3), 2);
}

TEST(an_arrival_just_after_a_handover_was_counted_by_the_daemon_before)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	analysis_follow_other_daemon(s->analysis, s->now_ns);
	scene_on(s, 2, TRADER, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_run(s, "ipi_mb", 1, 4000);
	scene_leave(s, VECTOR_CALL);
	s->now_ns += NSEC_PER_SEC;
	bare_interrupt(s, 3, VECTOR_RESCHEDULE);
	scene_finish(s, 0);

	assert_int_equal(s->n_unsent, 1);
	assert_int_equal(s->unsent[0].kind, KIND_RESCHED);
}

TEST(two_sends_excuse_a_second_interrupt_only_for_a_while)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	for (uint64_t pause_ns = 0; pause_ns <= NSEC_PER_SEC; pause_ns += NSEC_PER_SEC) {
		scene_send(s, 2, NULL);
		scene_send(s, 2, NULL);
		bare_interrupt(s, 2, VECTOR_RESCHEDULE);
		(void)scene_wait(s, pause_ns);
		bare_interrupt(s, 2, VECTOR_RESCHEDULE);
	}
	scene_finish(s, 4);
	assert_int_equal(s->n_unsent, 1);
}

TEST(an_arrival_whose_send_may_have_been_counted_is_no_hit)
{
	AUTO(scene) s = agent_scene(SEND_MARKS_QUEUED);

	scene_on(s, 2, TRADER, CONTEXT_HARDIRQ);
	scene_emit(s, (struct event){ .type = EVENT_INTERRUPT_ENTRY,
				      .vector = VECTOR_CALL,
				      .detail = ARRIVAL_MAY_BE_COUNTED });
	scene_leave(s, VECTOR_CALL);
	scene_finish(s, 0);
	assert_int_equal(s->n_unsent, 0);
}

TEST(a_wakeup_queued_during_an_interrupt_waits_for_its_own)
{
	AUTO(scene) s = scene_new(SEND_MARKS_QUEUED);

	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_call(s, 2, "sched_ttwu_pending", 1);
	scene_on(s, 2, 200, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_call(s, 2, "sched_ttwu_pending", 2);
	scene_on(s, 2, 200, CONTEXT_HARDIRQ);
	scene_run(s, "sched_ttwu_pending", 1, 10 * STEP_NS);
	scene_leave(s, VECTOR_CALL);

	uint64_t entry_ns = s->now_ns;

	scene_enter(s, VECTOR_CALL);
	scene_run(s, "sched_ttwu_pending", 2, 50 * STEP_NS);

	uint64_t exit_ns = s->now_ns;

	scene_leave(s, VECTOR_CALL);
	scene_finish(s, 2);
	assert_int_equal(s->hits[1].hit.ns[MEASURE_STOLEN], exit_ns - entry_ns);
}

TEST(a_late_interrupt_has_the_running_task_as_its_victim)
{
	AUTO(scene) s = scene_new(SEND_MARKS_QUEUED);

	scene_on(s, 2, 0, CONTEXT_TASK);
	scene_switch(s, "swapper/2", 4242, "trader");
	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_call(s, 2, "ipi_mb", 1);
	scene_call(s, 3, "ipi_mb", 2);
	(void)scene_wait(s, NSEC_PER_SEC);
	scene_finish(s, 2);
	assert_field(s->hits[0], VICTIM, "trader");
	assert_field(s->hits[1], VICTIM, "-");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_late_interrupt_has_the_running_task_as_its_victim),
		cmocka_unit_test(an_arrival_with_no_send_is_a_hit_with_no_sender),
		cmocka_unit_test(an_arrival_just_after_a_handover_was_counted_by_the_daemon_before),
		cmocka_unit_test(two_sends_excuse_a_second_interrupt_only_for_a_while),
		cmocka_unit_test(an_arrival_whose_send_may_have_been_counted_is_no_hit),
		cmocka_unit_test(a_wakeup_queued_during_an_interrupt_waits_for_its_own),
		cmocka_unit_test(a_queue_event_and_its_send_are_one_hit),
		cmocka_unit_test(a_call_without_a_send_is_a_hit_but_no_ipi),
		cmocka_unit_test(a_mask_marks_only_its_cpus),
		cmocka_unit_test(an_interrupt_on_the_sender_nests_its_own_pair),
		cmocka_unit_test(a_self_irq_work_does_not_part_a_call_from_its_send),
		cmocka_unit_test(a_remote_irq_work_costs_its_interrupt_without_a_function_event),
		cmocka_unit_test(a_reschedule_is_served_by_its_own_vector),
		cmocka_unit_test(the_other_dialects_count_a_call_once),
		cmocka_unit_test(a_send_from_an_interrupt_blames_no_task),
		cmocka_unit_test(a_hit_keeps_the_name_of_its_moment),
		cmocka_unit_test(a_child_is_its_own_process_and_a_thread_is_not),
		cmocka_unit_test(a_task_is_known_after_its_exit_until_its_pid_is_reused),
		cmocka_unit_test(a_switch_names_only_a_task_that_nothing_else_does),
		cmocka_unit_test(the_victim_is_whoever_the_interrupt_found),
		cmocka_unit_test(calls_in_one_interrupt_share_its_overhead),
		cmocka_unit_test(an_ipi_mark_can_come_late),
		cmocka_unit_test(a_cost_can_come_late),
		cmocka_unit_test(nothing_is_joined_across_a_loss_on_the_sender),
		cmocka_unit_test(a_loss_on_the_target_takes_the_cost_but_not_the_hit),
		cmocka_unit_test(too_many_in_flight_move_on_early_and_all_count),
		cmocka_unit_test(unwatched_and_impossible_cpus_get_no_hits),
		cmocka_unit_test(no_hit_is_lost_or_doubled_in_any_interleaving),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
