// SPDX-License-Identifier: GPL-2.0-or-later
/* Interrupts, timers, softirqs and NMIs as hits: their names, senders, causes and times. */
#include "tests/unit/support/local_scene.h"

#define NET_RX 3
#define US NSEC_PER_USEC

#define finish(scene, count)                                                                                 \
	do {                                                                                                 \
		analysis_flush((scene)->analysis);                                                           \
		assert_int_equal((scene)->n_local, (count));                                                 \
	} while (0)

static void note_tick_stop(struct scene *s, uint64_t dependency)
{
	scene_emit(s, (struct event){ .type = EVENT_TICK_STOP, .flags = dependency });
}

static void run_hrtimer(struct scene *s, const char *function, uint64_t token, bool repeats)
{
	scene_enter_irq(s, IRQ_NONE, "timer", VECTOR_TIMER);
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_HRTIMER_ENTRY, function, token);
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_CALLBACK_EXIT, NULL, token);
	if (repeats)
		scene_timer(s, CONTEXT_HARDIRQ, EVENT_CALLBACK_ARM, function, token);
	scene_leave_irq(s, IRQ_NONE);
}

TEST(each_level_has_its_own_time_and_they_add_up)
{
	AUTO(scene) s = local_scene_new();
	uint64_t start_ns = s->now_ns, sum_ns = 0;

	scene_give_way(s, 0, NORMAL, STRAY, NORMAL);
	scene_softirq(s, EVENT_SOFTIRQ_ENTRY, NET_RX);
	s->now_ns += 20 * US;
	scene_enter_irq(s, 61, "eth0-TxRx-3", VECTOR_NONE);
	scene_nmi(s, "perf_event_nmi_handler", 7 * US, true);
	scene_leave_irq(s, 61);
	scene_softirq(s, EVENT_SOFTIRQ_EXIT, NET_RX);
	s->now_ns += 100 * US;
	uint64_t lost_ns = s->now_ns - start_ns;
	scene_give_way(s, SLEEPS, NORMAL, TRADER, NORMAL);
	finish(s, 4);

	assert_local(s->local[0], "irq", "eth0-TxRx-3", "device-irq", 2 * US);
	assert_field(s->local[0], IRQ, "61");
	assert_field(s->local[0], COMM, "[hardirq]");
	assert_int_equal(s->local[0].hit.ns[MEASURE_ELAPSED], 9 * US);
	assert_local(s->local[1], "softirq", "NET_RX", "softirq-network", 22 * US);
	assert_local(s->local[2], "preempt", "preempt", "stray-task", 102 * US);
	assert_sender(s->local[2], "backup", STRAY, STRAY);
	assert_local(s->local[3], "nmi", "perf_event_nmi_handler", "nmi-perf", 7 * US);
	for (size_t i = 0; i < s->n_local; i++) {
		assert_field(s->local[i], VICTIM, "trader");
		sum_ns += s->local[i].hit.ns[MEASURE_STOLEN];
	}
	assert_int_equal(sum_ns, lost_ns);
	assert_int_equal(analysis_local_interrupts(s->analysis, 2), 2);
}

TEST(a_work_item_and_an_ipi_leave_out_what_nested_in_them)
{
	AUTO(scene) s = local_scene_new();
	struct event item = { .type = EVENT_WORK_QUEUE,
			      .target = 2,
			      .token = 7,
			      .function = scene_address(s, "vmstat_update") };

	scene_emit(s, item);
	scene_send(s, 2, NULL);
	scene_give_way(s, 0, NORMAL, KWORKER, NORMAL);
	item.type = EVENT_WORK_START;
	scene_emit(s, item);
	scene_tick(s);
	scene_enter(s, VECTOR_RESCHEDULE);
	scene_nmi(s, "perf_event_nmi_handler", 50 * US, true);
	scene_leave(s, VECTOR_RESCHEDULE);
	item.type = EVENT_WORK_END;
	scene_emit(s, item);
	scene_give_way(s, SLEEPS, NORMAL, TRADER, NORMAL);
	scene_finish(s, 2);

	assert_int_equal(s->hits[0].hit.ns[MEASURE_STOLEN], 3 * US);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_ELAPSED], 58 * US);
	assert_int_equal(s->hits[1].hit.ns[MEASURE_STOLEN], 2 * US);
	assert_local(s->local[1], "preempt", "preempt", "kernel-thread", 2 * US);
}

TEST(callbacks_divide_their_interrupt_and_count_it_once)
{
	AUTO(scene) s = local_scene_new();

	scene_enter_irq(s, IRQ_NONE, "timer", VECTOR_TIMER);
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_HRTIMER_ENTRY, "watchdog_timer_fn", 1);
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_CALLBACK_EXIT, NULL, 1);
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_HRTIMER_ENTRY, "some_drivers_poll", 2);
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_CALLBACK_EXIT, NULL, 2);
	scene_leave_irq(s, IRQ_NONE);
	scene_enter_irq(s, IRQ_NONE, "timer", VECTOR_TIMER);
	scene_leave_irq(s, IRQ_NONE);
	finish(s, 3);

	assert_local(s->local[0], "timer", "watchdog_timer_fn", "timer-watchdog", 3 * US);
	assert_local(s->local[1], "timer", "some_drivers_poll", "unknown", 2 * US);
	assert_local(s->local[2], "timer", "local_timer", "timer-interrupt", US);
	assert_true(s->local[0].hit.interrupt && !s->local[1].hit.interrupt && s->local[2].hit.interrupt);
}

TEST(a_tick_says_why_it_runs)
{
	static const char *const causes[] = { "tick-posix-timer", "tick-perf",
					      "tick-runnable",    "tick-unstable-clock",
					      "tick-rcu",         "tick-rcu",
					      "unknown" };
	AUTO(scene) s = local_scene_new();

	for (size_t bit = 0; bit < ARRAY_SIZE(causes); bit++) {
		note_tick_stop(s, UINT64_C(1) << bit);
		scene_tick(s);
		assert_local(s->local[bit], "tick", "tick", causes[bit], 3 * US);
		assert_field(s->local[bit], COMM, "-");
	}
	s->n_local = 0;
	/* The reason of one tick is not that of the next. */
	note_tick_stop(s, TICK_FOR_SCHED);
	scene_tick(s);
	scene_tick(s);
	scene_enter_irq(s, IRQ_NONE, "timer", VECTOR_TIMER);
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_HRTIMER_ENTRY, "tick_sched_timer", 1);
	scene_softirq(s, EVENT_SOFTIRQ_RAISE, SOFTIRQ_TIMER);
	scene_leave_irq(s, IRQ_NONE);
	s->tid = 0;
	scene_tick(s);
	s->cpu = 3;
	scene_tick(s);
	assert_field(s->local[1], CAUSE, "unknown");
	assert_field(s->local[2], CAUSE, "tick-timer");
	assert_field(s->local[3], CAUSE, "tick-idle");
	assert_field(s->local[4], CAUSE, "tick-not-nohz");
}

TEST(a_timer_is_blamed_on_whoever_armed_it_last)
{
	AUTO(scene) s = local_scene_new();

	s->tid = STRAY;
	scene_timer(s, CONTEXT_TASK, EVENT_CALLBACK_ARM, "posix_timer_fn", 1);
	s->tid = TRADER;
	run_hrtimer(s, "posix_timer_fn", 1, true);
	run_hrtimer(s, "posix_timer_fn", 1, false);
	/* Another CPU has armed it. */
	run_hrtimer(s, "posix_timer_fn", 1, false);
	/* The task under an interrupt has not. */
	scene_timer(s, CONTEXT_HARDIRQ, EVENT_CALLBACK_ARM, "posix_timer_fn", 2);
	run_hrtimer(s, "posix_timer_fn", 2, false);
	/* Its memory is another timer's now. */
	scene_timer(s, CONTEXT_TASK, EVENT_CALLBACK_ARM, "hrtimer_wakeup", 3);
	run_hrtimer(s, "posix_timer_fn", 3, false);
	finish(s, 5);

	assert_sender(s->local[0], "backup", STRAY, STRAY);
	assert_sender(s->local[1], "backup", STRAY, STRAY);
	for (size_t i = 2; i < s->n_local; i++)
		assert_sender(s->local[i], "-", 0, 0);
}

TEST(a_softirq_names_what_raised_it_first)
{
	AUTO(scene) s = local_scene_new();

	scene_enter_irq(s, 61, "eth0", VECTOR_NONE);
	scene_softirq(s, EVENT_SOFTIRQ_RAISE, NET_RX);
	scene_leave_irq(s, 61);
	for (int run = 0; run < 3; run++) {
		if (run < 2)
			scene_softirq(s, EVENT_SOFTIRQ_RAISE, NET_RX);
		scene_softirq(s, EVENT_SOFTIRQ_ENTRY, NET_RX);
		scene_softirq(s, EVENT_SOFTIRQ_EXIT, NET_RX);
	}
	finish(s, 4);
	assert_field(s->local[1], VIA, "eth0");
	assert_field(s->local[2], VIA, "trader");
	assert_field(s->local[3], VIA, "-");
}

TEST(handlers_of_a_shared_line_and_of_one_nmi_are_one_interrupt)
{
	AUTO(scene) s = local_scene_new();

	for (int i = 0; i < 4; i++) {
		scene_enter_irq(s, 11, i % 2 ? "ahci" : "uhci_hcd:usb1", VECTOR_NONE);
		scene_leave_irq(s, 11);
	}
	for (int i = 0; i < 2; i++) {
		scene_nmi(s, "perf_event_nmi_handler", 2 * US, false);
		/* A virtual CPU can be held up between two handlers. */
		(void)scene_wait(s, NSEC_PER_MSEC);
		scene_nmi(s, "nmi_cpu_backtrace_handler", 5 * US, i == 0);
	}
	finish(s, 6);
	assert_int_equal(analysis_local_interrupts(s->analysis, 2), 4);
	assert_local(s->local[4], "nmi", "nmi_cpu_backtrace_handler", "nmi-backtrace", 7 * US);
	assert_local(s->local[5], "nmi", "-", "nmi-firmware", 7 * US);
}

TEST(a_number_that_goes_to_another_driver_still_counts_interrupts)
{
	AUTO(scene) s = local_scene_new();

	for (int i = 0; i < 3; i++) {
		scene_enter_irq(s, 61, i ? "vfio-msix[0]" : "eth0", VECTOR_NONE);
		scene_leave_irq(s, 61);
		(void)scene_wait(s, i ? US : NSEC_PER_SEC);
	}
	finish(s, 3);
	assert_int_equal(analysis_local_interrupts(s->analysis, 2), 3);
}

TEST(an_arm64_ipi_is_no_device_interrupt)
{
	AUTO(scene) s = local_scene_new();

	scene_send(s, 2, NULL);
	scene_enter_irq(s, 1, "IPI", VECTOR_ANY_IPI);
	scene_enter(s, VECTOR_RESCHEDULE);
	scene_leave(s, VECTOR_RESCHEDULE);
	scene_leave_irq(s, 1);
	/* A stop or a backtrace has no events of its own. */
	scene_enter_irq(s, 3, "IPI", VECTOR_ANY_IPI);
	scene_leave_irq(s, 3);
	finish(s, 1);
	assert_int_equal(s->hits[0].hit.ns[MEASURE_STOLEN], US);
	assert_field(s->local[0], IRQ, "3");
	assert_int_equal(analysis_local_interrupts(s->analysis, 2), 1);
}

TEST(merged_ipis_are_one_interrupt)
{
	AUTO(scene) s = local_scene_new();

	scene_send(s, 2, NULL);
	scene_send(s, 2, NULL);
	scene_enter(s, VECTOR_RESCHEDULE);
	scene_leave(s, VECTOR_RESCHEDULE);
	scene_finish(s, 2);
	assert_true(s->hits[1].hit.ipi);
	assert_int_equal(s->hits[0].news & NEWS_INTERRUPT, NEWS_INTERRUPT);
	assert_int_equal(s->hits[1].news & NEWS_INTERRUPT, 0);
}

TEST(a_preempted_softirq_waits_with_its_thread)
{
	AUTO(scene) s = local_scene_new();

	scene_describe(s, 40, 40, "ksoftirqd/2");
	scene_describe(s, 41, 41, "irq/61-eth0");
	scene_give_way(s, 0, NORMAL, 40, NORMAL);
	scene_softirq(s, EVENT_SOFTIRQ_ENTRY, NET_RX);
	scene_give_way(s, 0, NORMAL, 41, 49);
	s->now_ns += 500 * US;
	scene_give_way(s, SLEEPS, 49, 40, NORMAL);
	scene_softirq(s, EVENT_SOFTIRQ_EXIT, NET_RX);
	scene_give_way(s, SLEEPS, NORMAL, TRADER, NORMAL);
	finish(s, 4);
	assert_local(s->local[1], "preempt", "preempt", "irq-thread", 501 * US);
	assert_field(s->local[1], IRQ, "61");
	assert_field(s->local[1], VICTIM, "trader");
	assert_local(s->local[2], "softirq", "NET_RX", "softirq-network", 2 * US);
}

TEST(a_long_handler_is_counted_first_and_timed_later)
{
	AUTO(scene) s = local_scene_new();
	uint64_t start_ns = s->now_ns;

	scene_enter_irq(s, 4, "ttyS0", VECTOR_NONE);
	assert_int_equal(scene_wait(s, NSEC_PER_MSEC), start_ns);
	assert_int_equal(s->n_local, 0);
	assert_true(scene_wait(s, NSEC_PER_SEC) > start_ns);
	assert_int_equal(s->n_local, 1);
	uint64_t took_ns = s->now_ns - start_ns;
	scene_leave_irq(s, 4);
	finish(s, 1);
	assert_local(s->local[0], "irq", "ttyS0", "device-irq", took_ns);
}

TEST(a_handler_whose_end_is_lost_counts_with_no_time)
{
	AUTO(scene) s = local_scene_new();

	scene_enter_irq(s, 4, "ttyS0", VECTOR_NONE);
	scene_emit(s, (struct event){ .type = EVENT_LOSS, .detail = CLASS_LOCAL });
	scene_leave_irq(s, 4);
	finish(s, 1);
	assert_int_equal(s->local[0].hit.measured, 0);
}

TEST(other_cpus_have_no_local_hits)
{
	AUTO(scene) s = local_scene_new();

	s->cpu = 1;
	scene_tick(s);
	scene_give_way(s, 0, NORMAL, STRAY, NORMAL);
	scene_give_way(s, SLEEPS, NORMAL, TRADER, NORMAL);
	finish(s, 0);
}

static void send_with_stack(struct scene *s, enum context context, const char *const *names)
{
	uint64_t frames[8];
	size_t depth = 0;

	scene_on(s, 0, STRAY, context);
	scene_send(s, 2, NULL);
	for (; names[depth]; depth++)
		frames[depth] = scene_address(s, names[depth]) + 8;
	scene_emit(s, (struct event){ .type = EVENT_STACK,
				      .flags = depth,
				      .frames = { (const char *)frames, depth * sizeof(*frames) } });
}

#define SEND(s, context, ...)                                                                                \
	send_with_stack((s), (context), (const char *const[]){ "resched_curr", __VA_ARGS__, NULL })

TEST(an_ipi_from_an_interrupt_names_what_sent_it)
{
	static const char *const vias[] = {
		"eth0",  "-", "hrtimer_wakeup", "tick", "vring_interrupt", "tcp_write_timer", "NET_RX",
		"TIMER", "-"
	};
	AUTO(scene) s = local_scene_new();

	scene_enter_irq(s, 61, "eth0", VECTOR_NONE);
	s->context = CONTEXT_HARDIRQ;
	scene_send(s, 3, NULL);
	s->context = CONTEXT_NMI;
	scene_send(s, 3, NULL);
	scene_leave_irq(s, 61);
	SEND(s, CONTEXT_HARDIRQ, "try_to_wake_up", "hrtimer_wakeup", "__hrtimer_run_queues",
	     "hrtimer_interrupt");
	SEND(s, CONTEXT_HARDIRQ, "tick_nohz_handler", "__hrtimer_run_queues");
	SEND(s, CONTEXT_HARDIRQ, "vring_interrupt", "__handle_irq_event_percpu");
	SEND(s, CONTEXT_SOFTIRQ, "tcp_write_timer", "call_timer_fn", "run_timer_softirq", "handle_softirqs");
	SEND(s, CONTEXT_SOFTIRQ, "net_rx_action", "handle_softirqs");
	/* The callback has jumped to its last function, which is no callback. */
	SEND(s, CONTEXT_SOFTIRQ, "try_to_wake_up", "call_timer_fn", "run_timer_softirq", "handle_softirqs");
	SEND(s, CONTEXT_TASK, "hrtimer_wakeup", "__hrtimer_run_queues");
	scene_finish(s, ARRAY_SIZE(vias));
	for (size_t i = 0; i < s->n_hits; i++)
		assert_field(s->hits[i], VIA, vias[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_level_has_its_own_time_and_they_add_up),
		cmocka_unit_test(a_work_item_and_an_ipi_leave_out_what_nested_in_them),
		cmocka_unit_test(callbacks_divide_their_interrupt_and_count_it_once),
		cmocka_unit_test(a_tick_says_why_it_runs),
		cmocka_unit_test(a_timer_is_blamed_on_whoever_armed_it_last),
		cmocka_unit_test(a_softirq_names_what_raised_it_first),
		cmocka_unit_test(handlers_of_a_shared_line_and_of_one_nmi_are_one_interrupt),
		cmocka_unit_test(a_number_that_goes_to_another_driver_still_counts_interrupts),
		cmocka_unit_test(an_arm64_ipi_is_no_device_interrupt),
		cmocka_unit_test(merged_ipis_are_one_interrupt),
		cmocka_unit_test(a_preempted_softirq_waits_with_its_thread),
		cmocka_unit_test(a_long_handler_is_counted_first_and_timed_later),
		cmocka_unit_test(a_handler_whose_end_is_lost_counts_with_no_time),
		cmocka_unit_test(other_cpus_have_no_local_hits),
		cmocka_unit_test(an_ipi_from_an_interrupt_names_what_sent_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
