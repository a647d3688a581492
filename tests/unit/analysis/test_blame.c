// SPDX-License-Identifier: GPL-2.0-or-later
/* Owners, origins behind kworkers, work items as hits, and stacks. */
#include <linux/sched.h>

#include "daemon/analysis/stacks.h"
#include "tests/unit/support/scene.h"

enum {
	AGENT = 100,
	THREAD,
	CHILD,
	KWORKER = 50,
	TRADER = 60,
	WORK = 0x1000,
	OTHER_WORK,
	TIMER,
	/* Any CPU: the pool is unbound. */
	UNBOUND = -1,
};

static void emit_cgroup(struct scene *s, enum event_type type, uint32_t task, const char *path)
{
	scene_emit(s,
		   (struct event){ .type = type, .task = task, .flags = 1, .name = { path, strlen(path) } });
}

static void emit_item(struct scene *s, enum event_type type, uint64_t token, const char *function)
{
	scene_emit(s, (struct event){ .type = type, .token = token, .function = scene_address(s, function) });
}

static void queue_work(struct scene *s, int cpu, uint64_t token, const char *function)
{
	scene_emit(s, (struct event){ .type = EVENT_WORK_QUEUE,
				      .target = (uint32_t)cpu,
				      .token = token,
				      .function = scene_address(s, function) });
}

/* `names` ends with NULL. */
static void emit_stack(struct scene *s, const char *const *names)
{
	uint64_t frames[16];
	size_t depth = 0;

	for (; names[depth]; depth++)
		frames[depth] = scene_address(s, names[depth]) + 8;
	scene_emit(s, (struct event){ .type = EVENT_STACK,
				      .flags = depth,
				      .frames = { (const char *)frames, depth * sizeof(*frames) } });
}

#define STACK(s, ...) emit_stack((s), (const char *const[]){ __VA_ARGS__, NULL })
#define assert_stack(seen, text) assert_string_equal((seen).hit.stack ?: "-", (text))

static void send_as(struct scene *s, uint32_t tid)
{
	scene_on(s, 0, tid, CONTEXT_TASK);
	scene_call(s, 2, "do_sync_core", 1);
}

static void start_work(struct scene *s, uint64_t token, const char *function)
{
	scene_on(s, 0, KWORKER, CONTEXT_TASK);
	emit_item(s, EVENT_WORK_START, token, function);
}

/* A kworker on CPU 0 runs the item, which sends once. */
static void run_sending_work(struct scene *s, uint64_t token, const char *function)
{
	start_work(s, token, function);
	send_as(s, KWORKER);
	emit_item(s, EVENT_WORK_END, token, function);
}

/* The agent, in agent.service, is running on CPU 0. */
static struct scene *scene_with_agent(void)
{
	struct scene *s = scene_new(SEND_MARKS_QUEUED);

	scene_describe(s, AGENT, AGENT, "agent");
	scene_describe(s, KWORKER, KWORKER, "kworker/0:1");
	scene_describe(s, TRADER, TRADER, "trader");
	scene_on(s, 0, AGENT, CONTEXT_TASK);
	emit_cgroup(s, EVENT_CGROUP_MOVE, AGENT, "/agent.service");
	return s;
}

static struct causes *use_catalogue(struct scene *s)
{
	struct causes *causes;
	struct error error;

	assert_int_equal(causes_load(NULL, &causes, &error), 0);
	analysis_set_causes(s->analysis, causes);
	return causes;
}

#define assert_blame(seen, comm, unit, via)                                                                  \
	do {                                                                                                 \
		assert_field((seen), COMM, (comm));                                                          \
		assert_field((seen), UNIT, (unit));                                                          \
		assert_field((seen), VIA, (via));                                                            \
	} while (0)

TEST(a_child_keeps_the_cgroup_of_its_birth)
{
	AUTO(scene) s = scene_with_agent();

	scene_fork(s, CHILD, "child", 0);
	emit_cgroup(s, EVENT_CGROUP_MOVE, AGENT, "/later.service");
	send_as(s, CHILD);
	send_as(s, AGENT);
	scene_finish(s, 2);
	assert_blame(s->hits[0], "child", "agent.service", "-");
	assert_blame(s->hits[1], "agent", "later.service", "-");
}

TEST(a_thread_goes_with_its_process_unless_moved_alone)
{
	AUTO(scene) s = scene_with_agent();

	scene_fork(s, THREAD, "thread", CLONE_THREAD);
	emit_cgroup(s, EVENT_CGROUP_MOVE, AGENT, "/later.service");
	send_as(s, THREAD);
	emit_cgroup(s, EVENT_CGROUP_MOVE, THREAD, "/later.service/alone");
	send_as(s, THREAD);
	send_as(s, AGENT);
	scene_finish(s, 3);
	assert_field(s->hits[0], CGROUP, "/later.service");
	assert_field(s->hits[1], CGROUP, "/later.service/alone");
	assert_field(s->hits[2], CGROUP, "/later.service");
}

TEST(a_moved_thread_stays_moved_when_the_first_thread_exits)
{
	AUTO(scene) s = scene_with_agent();

	scene_fork(s, THREAD, "thread", CLONE_THREAD);
	emit_cgroup(s, EVENT_CGROUP_MOVE, AGENT, "/later.service");
	scene_exit(s);
	send_as(s, THREAD);
	scene_finish(s, 1);
	assert_blame(s->hits[0], "thread", "later.service", "-");
}

TEST(a_move_in_another_hierarchy_changes_nothing)
{
	AUTO(scene) s = scene_with_agent();

	scene_emit(s, (struct event){
			      .type = EVENT_CGROUP_MOVE, .task = AGENT, .token = 3, .name = { "/x", 2 } });
	send_as(s, AGENT);
	scene_finish(s, 1);
	assert_field(s->hits[0], CGROUP, "/agent.service");
}

TEST(a_fork_into_a_cgroup_has_that_or_none)
{
	AUTO(scene) s = scene_with_agent();

	emit_cgroup(s, EVENT_CGROUP_POPULATED, 0, "/a.slice/born.service");
	emit_cgroup(s, EVENT_CGROUP_POPULATED, 0, "/a.slice");
	scene_fork(s, CHILD, "first", CLONE_INTO_CGROUP);
	/* This report belongs to the move, not to the next fork. */
	emit_cgroup(s, EVENT_CGROUP_POPULATED, 0, "/trader.service");
	emit_cgroup(s, EVENT_CGROUP_MOVE, TRADER, "/trader.service");
	scene_fork(s, CHILD + 1, "second", CLONE_INTO_CGROUP);
	send_as(s, CHILD);
	send_as(s, CHILD + 1);
	scene_finish(s, 2);
	assert_blame(s->hits[0], "first", "born.service", "-");
	assert_field(s->hits[1], CGROUP, "-");
}

TEST(a_reused_pid_has_its_new_owner)
{
	AUTO(scene) s = scene_with_agent();

	scene_fork(s, CHILD, "old", 0);
	scene_on(s, 0, CHILD, CONTEXT_TASK);
	scene_exit(s);
	send_as(s, CHILD);
	scene_on(s, 0, TRADER, CONTEXT_TASK);
	scene_fork(s, CHILD, "new", 0);
	send_as(s, CHILD);
	scene_finish(s, 2);
	assert_blame(s->hits[0], "old", "agent.service", "-");
	assert_blame(s->hits[1], "new", "-", "-");
}

TEST(a_kworker_acts_for_whoever_queued_its_item_and_only_during_it)
{
	AUTO(scene) s = scene_with_agent();

	queue_work(s, UNBOUND, WORK, "netstamp_clear");
	scene_rename(s, AGENT, "renamed");
	scene_exit(s);
	start_work(s, WORK, "netstamp_clear");
	send_as(s, KWORKER);
	scene_on(s, 0, KWORKER, CONTEXT_HARDIRQ);
	scene_call(s, 2, "sched_ttwu_pending", 2);
	scene_on(s, 0, KWORKER, CONTEXT_TASK);
	emit_item(s, EVENT_WORK_END, WORK, "netstamp_clear");
	send_as(s, KWORKER);
	run_sending_work(s, WORK, "netstamp_clear");
	scene_finish(s, 4);
	assert_blame(s->hits[0], "agent", "agent.service", "netstamp_clear");
	assert_sender(s->hits[0], "agent", AGENT, AGENT);
	assert_blame(s->hits[1], "[hardirq]", "-", "-");
	assert_blame(s->hits[2], "kworker/0:1", "-", "-");
	assert_blame(s->hits[3], "kworker/0:1", "-", "netstamp_clear");
}

TEST(an_item_that_is_queued_again_while_it_runs_keeps_both_origins)
{
	AUTO(scene) s = scene_with_agent();

	queue_work(s, UNBOUND, WORK, "purge");
	start_work(s, WORK, "purge");
	scene_on(s, 1, TRADER, CONTEXT_TASK);
	queue_work(s, UNBOUND, WORK, "purge");
	send_as(s, KWORKER);
	emit_item(s, EVENT_WORK_END, WORK, "purge");
	run_sending_work(s, WORK, "purge");
	scene_finish(s, 2);
	assert_field(s->hits[0], COMM, "agent");
	assert_field(s->hits[1], COMM, "trader");
}

TEST(an_origin_passes_to_other_work_but_not_round_a_loop)
{
	AUTO(scene) s = scene_with_agent();

	queue_work(s, UNBOUND, WORK, "free_map");
	start_work(s, WORK, "free_map");
	queue_work(s, UNBOUND, OTHER_WORK, "purge");
	queue_work(s, UNBOUND, WORK, "free_map");
	emit_item(s, EVENT_WORK_END, WORK, "free_map");
	run_sending_work(s, OTHER_WORK, "purge");
	run_sending_work(s, WORK, "free_map");
	scene_finish(s, 2);
	assert_blame(s->hits[0], "agent", "agent.service", "purge");
	assert_blame(s->hits[1], "kworker/0:1", "-", "free_map");
}

static void expire_and_run(struct scene *s)
{
	scene_on(s, 1, TRADER, CONTEXT_SOFTIRQ);
	emit_item(s, EVENT_TIMER_EXPIRE, TIMER, "delayed_work_timer_fn");
	queue_work(s, UNBOUND, WORK, "perf_sched_delayed");
	queue_work(s, UNBOUND, OTHER_WORK, "unrelated");
	run_sending_work(s, WORK, "perf_sched_delayed");
	run_sending_work(s, OTHER_WORK, "unrelated");
}

TEST(delayed_work_is_blamed_on_whoever_was_seen_to_arm_it)
{
	AUTO(scene) s = scene_with_agent();

	emit_item(s, EVENT_TIMER_START, TIMER, "delayed_work_timer_fn");
	expire_and_run(s);
	expire_and_run(s);
	scene_finish(s, 4);
	assert_blame(s->hits[0], "agent", "agent.service", "perf_sched_delayed");
	assert_blame(s->hits[1], "kworker/0:1", "-", "unrelated");
	assert_blame(s->hits[2], "kworker/0:1", "-", "perf_sched_delayed");
}

TEST(lost_events_end_what_was_known_of_origins)
{
	AUTO(scene) s = scene_with_agent();

	queue_work(s, UNBOUND, WORK, "purge");
	scene_lose(s, 10);
	run_sending_work(s, WORK, "purge");
	scene_finish(s, 1);
	assert_blame(s->hits[0], "kworker/0:1", "-", "purge");
}

TEST(a_work_item_costs_the_time_that_its_kworker_ran)
{
	AUTO(scene) s = scene_with_agent();

	queue_work(s, 2, WORK, "refresh_vm_stats");
	scene_on(s, 2, TRADER, CONTEXT_TASK);
	scene_switch(s, "trader", KWORKER, "kworker/2:1");
	emit_item(s, EVENT_WORK_START, WORK, "refresh_vm_stats");
	s->now_ns += 10 * STEP_NS;
	scene_switch(s, "kworker/2:1", TRADER, "trader");
	scene_wait(s, NSEC_PER_SEC);
	scene_switch(s, "trader", KWORKER, "kworker/2:1");
	emit_item(s, EVENT_WORK_END, WORK, "refresh_vm_stats");
	scene_finish(s, 1);
	assert_hit(s->hits[0], 2, "work", "refresh_vm_stats", false);
	assert_blame(s->hits[0], "agent", "agent.service", "-");
	assert_field(s->hits[0], VICTIM, "trader");
	assert_true(hit_has(&s->hits[0].hit, MEASURE_STOLEN));
	assert_int_equal(s->hits[0].hit.ns[MEASURE_DELAY], 2 * STEP_NS);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_STOLEN], 12 * STEP_NS);
}

TEST(a_cancelled_item_is_a_hit_without_a_cost)
{
	AUTO(scene) s = scene_with_agent();

	queue_work(s, 2, WORK, "refresh_vm_stats");
	queue_work(s, 2, WORK, "refresh_vm_stats");
	scene_on(s, 2, TRADER, CONTEXT_TASK);
	scene_switch(s, "trader", KWORKER, "kworker/2:1");
	emit_item(s, EVENT_WORK_START, WORK, "refresh_vm_stats");
	emit_item(s, EVENT_WORK_END, WORK, "refresh_vm_stats");
	scene_finish(s, 2);
	assert_false(hit_has(&s->hits[0].hit, MEASURE_STOLEN));
	assert_true(hit_has(&s->hits[1].hit, MEASURE_STOLEN));
}

#define assert_not_of_work(seen)                                                                             \
	assert_string_not_equal((seen).hit.sender.field[FIELD_CAUSE], "vmstat-refresh")

TEST(one_wakeup_and_tick_kick_have_the_cause_of_their_work)
{
	AUTO(scene) s = scene_with_agent();
	AUTO(causes) causes = use_catalogue(s);

	queue_work(s, 2, WORK, "refresh_vm_stats");
	scene_on(s, 1, TRADER, CONTEXT_TASK);
	scene_call(s, 2, "sched_ttwu_pending", 1);
	scene_on(s, 0, AGENT, CONTEXT_TASK);
	scene_queue(s, 2, "sched_ttwu_pending", 2);
	STACK(s, "try_to_wake_up", "kick_pool", "__queue_work");
	scene_send(s, 2, QUEUE_HANDLER);
	scene_on(s, 2, TRADER, CONTEXT_HARDIRQ);
	scene_send(s, 2, "nohz_full_kick_func");
	scene_on(s, 0, AGENT, CONTEXT_TASK);
	scene_call(s, 2, "sched_ttwu_pending", 3);
	scene_finish(s, 5);
	assert_field(s->hits[0], CAUSE, "vmstat-refresh");
	assert_not_of_work(s->hits[1]);
	assert_field(s->hits[2], CAUSE, "vmstat-refresh");
	assert_field(s->hits[3], CAUSE, "vmstat-refresh");
	assert_not_of_work(s->hits[4]);
}

TEST(a_stack_can_show_that_a_wakeup_was_not_for_the_work)
{
	AUTO(scene) s = scene_with_agent();
	AUTO(causes) causes = use_catalogue(s);

	queue_work(s, 2, WORK, "refresh_vm_stats");
	scene_queue(s, 2, "sched_ttwu_pending", 1);
	STACK(s, "try_to_wake_up", "futex_wake");
	scene_finish(s, 2);
	assert_not_of_work(s->hits[1]);
}

TEST(a_stack_refines_the_cause_of_its_own_hit)
{
	AUTO(scene) s = scene_with_agent();
	AUTO(causes) causes = use_catalogue(s);

	scene_queue(s, 2, "do_sync_core", 1);
	scene_on(s, 1, TRADER, CONTEXT_TASK);
	scene_queue(s, 3, "do_sync_core", 2);
	scene_on(s, 0, AGENT, CONTEXT_HARDIRQ);
	scene_send(s, 3, NULL);
	STACK(s, "resched_curr", "asm_sysvec_apic_timer_interrupt", "of_the_innocent_task");
	scene_on(s, 0, AGENT, CONTEXT_TASK);
	STACK(s, "trace_event_raw_event_csd_queue_cpu", "text_poke_bp_batch",
	      "arch_jump_label_transform_apply", "jump_label_update");
	scene_finish(s, 3);
	assert_stack(s->hits[0], "text_poke_bp_batch;arch_jump_label_transform_apply;jump_label_update");
	assert_field(s->hits[0], CAUSE, "static-key");
	assert_stack(s->hits[1], "-");
	assert_field(s->hits[1], CAUSE, "text-patch");
	assert_stack(s->hits[2], "resched_curr;asm_sysvec_apic_timer_interrupt");
}

TEST(the_stack_of_another_event_is_not_taken)
{
	AUTO(scene) s = scene_with_agent();

	scene_queue(s, 2, "ipi_mb", 1);
	queue_work(s, UNBOUND, WORK, "purge");
	STACK(s, "__queue_work");
	scene_queue(s, 3, "ipi_mb", 2);
	scene_lose(s, 1);
	STACK(s, "after_the_gap");
	scene_finish(s, 2);
	assert_stack(s->hits[0], "-");
	assert_stack(s->hits[1], "-");
}

TEST(a_stack_is_not_joined_across_a_loss_at_another_level)
{
	AUTO(scene) s = scene_with_agent();

	scene_on(s, 0, AGENT, CONTEXT_HARDIRQ);
	scene_queue(s, 2, "ipi_mb", 1);
	scene_on(s, 0, AGENT, CONTEXT_TASK);
	scene_lose(s, 1);
	scene_on(s, 0, AGENT, CONTEXT_HARDIRQ);
	STACK(s, "after_the_gap");
	scene_finish(s, 1);
	assert_stack(s->hits[0], "-");
}

TEST(every_hit_of_a_mask_gets_the_stack_even_with_no_arrival_to_wait_for)
{
	AUTO(scene) s = scene_with_agent();

	scene_send_mask(s, "2-3", "tick_receive_broadcast");
	STACK(s, "tick_do_broadcast");
	scene_finish(s, 2);
	assert_field(s->hits[0], KIND, "other");
	assert_stack(s->hits[0], "tick_do_broadcast");
	assert_stack(s->hits[1], "tick_do_broadcast");
}

TEST(a_new_module_gives_old_addresses_new_names)
{
	AUTO(scene) s = scene_with_agent();

	scene_queue(s, 2, "ipi_mb", 1);
	STACK(s, "old_read");
	for (size_t i = 0; i < s->n_symbols; i++)
		if (streq(s->symbols[i], "old_read"))
			s->symbols[i] = "new_read";
	scene_emit(s, (struct event){ .type = EVENT_MODULE });
	scene_queue(s, 2, "ipi_mb", 1);
	STACK(s, "new_read");
	scene_finish(s, 2);
	assert_stack(s->hits[0], "old_read");
	assert_stack(s->hits[1], "new_read");
}

TEST(work_that_never_starts_claims_no_later_hit)
{
	AUTO(scene) s = scene_new(SEND_MARKS_QUEUED);
	AUTO(causes) causes = use_catalogue(s);

	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_emit(s, (struct event){ .type = EVENT_WORK_QUEUE,
				      .target = 2,
				      .token = 1,
				      .function = scene_address(s, "refresh_vm_stats") });
	(void)scene_wait(s, NSEC_PER_SEC);
	scene_send(s, 2, NULL);
	scene_finish(s, 2);
	assert_field(s->hits[0], CAUSE, "vmstat-refresh");
	assert_field(s->hits[1], CAUSE, "reschedule");
}

static const char *any_symbol(UNUSED void *context, UNUSED uint64_t address)
{
	return "frame";
}

TEST(a_stack_that_found_no_room_for_its_name_gets_it_later)
{
	AUTO(names) names = names_new(1);
	struct host host = { .find_symbol = any_symbol };
	struct functions *functions = functions_new(names, &host);
	struct stacks *stacks = stacks_new(names, functions, sizeof(uint64_t));
	uint64_t frames[] = { 0x1000, 0x2000 };
	struct event event = { .flags = 2, .frames = { (const char *)frames, sizeof(frames) } };

	(void)names_intern(names, "filler");
	assert_string_equal(stacks_intern(stacks, &event), NAME_OTHER);
	stacks_mark_names(stacks);
	names_sweep(names);
	assert_string_equal(stacks_intern(stacks, &event), "frame;frame");
	stacks_free(stacks);
	functions_free(functions);
}

TEST(a_bh_item_does_not_end_the_item_that_it_interrupts)
{
	AUTO(scene) s = scene_with_agent();

	queue_work(s, UNBOUND, WORK, "netstamp_clear");
	start_work(s, WORK, "netstamp_clear");
	scene_on(s, 0, KWORKER, CONTEXT_SOFTIRQ);
	emit_item(s, EVENT_WORK_START, OTHER_WORK, "usb_giveback_urb_bh");
	emit_item(s, EVENT_WORK_END, OTHER_WORK, "usb_giveback_urb_bh");
	send_as(s, KWORKER);
	scene_finish(s, 1);
	assert_sender(s->hits[0], "agent", AGENT, AGENT);
	assert_field(s->hits[0], VIA, "netstamp_clear");
}

/* As Linux 6.18 has it: the event does not say whose name it is. */
static void rename_some_thread(struct scene *s, const char *from, const char *to)
{
	scene_emit(s, (struct event){ .type = EVENT_RENAME,
				      .old_name = { from, strlen(from) },
				      .name = { to, strlen(to) } });
}

TEST(a_thread_that_names_another_is_not_given_that_name)
{
	AUTO(scene) s = scene_with_agent();

	scene_fork(s, THREAD, "agent", CLONE_THREAD);
	scene_describe(s, THREAD, AGENT, "lcore");
	rename_some_thread(s, "agent", "lcore");
	send_as(s, AGENT);
	send_as(s, THREAD);
	scene_finish(s, 2);
	assert_sender(s->hits[0], "agent", AGENT, AGENT);
	assert_sender(s->hits[1], "lcore", AGENT, THREAD);
}

TEST(a_process_of_one_thread_can_name_only_itself)
{
	AUTO(scene) s = scene_with_agent();

	scene_fork(s, CHILD, "agent", 0);
	scene_on(s, 0, CHILD, CONTEXT_TASK);
	rename_some_thread(s, "agent", "helper");
	send_as(s, CHILD);
	send_as(s, AGENT);
	scene_finish(s, 2);
	assert_sender(s->hits[0], "helper", CHILD, CHILD);
	assert_sender(s->hits[1], "agent", AGENT, AGENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(work_that_never_starts_claims_no_later_hit),
		cmocka_unit_test(a_child_keeps_the_cgroup_of_its_birth),
		cmocka_unit_test(a_thread_goes_with_its_process_unless_moved_alone),
		cmocka_unit_test(a_moved_thread_stays_moved_when_the_first_thread_exits),
		cmocka_unit_test(a_move_in_another_hierarchy_changes_nothing),
		cmocka_unit_test(a_fork_into_a_cgroup_has_that_or_none),
		cmocka_unit_test(a_reused_pid_has_its_new_owner),
		cmocka_unit_test(a_kworker_acts_for_whoever_queued_its_item_and_only_during_it),
		cmocka_unit_test(an_item_that_is_queued_again_while_it_runs_keeps_both_origins),
		cmocka_unit_test(an_origin_passes_to_other_work_but_not_round_a_loop),
		cmocka_unit_test(delayed_work_is_blamed_on_whoever_was_seen_to_arm_it),
		cmocka_unit_test(lost_events_end_what_was_known_of_origins),
		cmocka_unit_test(a_work_item_costs_the_time_that_its_kworker_ran),
		cmocka_unit_test(a_cancelled_item_is_a_hit_without_a_cost),
		cmocka_unit_test(one_wakeup_and_tick_kick_have_the_cause_of_their_work),
		cmocka_unit_test(a_stack_can_show_that_a_wakeup_was_not_for_the_work),
		cmocka_unit_test(a_stack_refines_the_cause_of_its_own_hit),
		cmocka_unit_test(the_stack_of_another_event_is_not_taken),
		cmocka_unit_test(a_stack_is_not_joined_across_a_loss_at_another_level),
		cmocka_unit_test(every_hit_of_a_mask_gets_the_stack_even_with_no_arrival_to_wait_for),
		cmocka_unit_test(a_stack_that_found_no_room_for_its_name_gets_it_later),
		cmocka_unit_test(a_new_module_gives_old_addresses_new_names),
		cmocka_unit_test(a_bh_item_does_not_end_the_item_that_it_interrupts),
		cmocka_unit_test(a_thread_that_names_another_is_not_given_that_name),
		cmocka_unit_test(a_process_of_one_thread_can_name_only_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
