// SPDX-License-Identifier: GPL-2.0-or-later
/* The programs for local hits. */
#pragma once

#include "daemon/source/bpf/kernel/work.h"

/* A timer interrupt and its callbacks are all recorded or all counted, as they share their hits. */
enum {
	TIMER_INTERRUPT_NONE,
	/* Each pair is for the time until its first callback, and after. */
	TIMER_INTERRUPT_RECORDED,
	TIMER_INTERRUPT_IN_CALLBACK,
	TIMER_INTERRUPT_UNCOUNTED,
	TIMER_INTERRUPT_COUNTED,
};

struct local {
	uint64_t cpu;
	struct cpu_area *area;
	struct ring *ring;
};

INLINE bool records_noise(struct local *local)
{
	local->cpu = this_cpu();
	if (!(watch_of(local->cpu) & WATCH_NOISE))
		return false;
	local->area = area_of(local->cpu);
	local->ring = &local->area->rings[RING_LOCAL];
	return true;
}

INLINE void enter_timer_interrupt(const struct local *local, bool is_recorded)
{
	local->area->timer_interrupt = is_recorded ? TIMER_INTERRUPT_RECORDED : TIMER_INTERRUPT_UNCOUNTED;
	local->area->sent_before_timer = local->area->rings[RING_SENT].head;
}

/* For a record that needs only its place in the CPU's order. While the other ring rests, its own gives that.
 */
INLINE uint64_t time_for_order(const struct cpu_area *area)
{
	return area->sent_before_timer == area->rings[RING_SENT].head ? UNTIMED : bpf_ktime_get_ns();
}

INLINE void exit_timer_interrupt(const struct local *local)
{
	if (unlikely(local->area->timer_interrupt == TIMER_INTERRUPT_UNCOUNTED))
		count_unrecorded(local->cpu, COUNTED_TIMER, 1, 1);
	local->area->timer_interrupt = TIMER_INTERRUPT_NONE;
}

INLINE void record_end(const struct local *local, enum record_type type, uint64_t context, uint32_t number)
{
	(void)write_number(local->ring, type, ROOM_ORDINARY, current_tid(), context, number);
}

#ifdef __TARGET_ARCH_x86
#define X(stem)                                                                                              \
	PROGRAM(stem##_entry)                                                                                \
	{                                                                                                    \
		enter_platform_interrupt(PLATFORM_##stem);                                                   \
	}                                                                                                    \
	PROGRAM(stem##_exit)                                                                                 \
	{                                                                                                    \
		exit_platform_interrupt(PLATFORM_##stem);                                                    \
	}

INLINE void enter_platform_interrupt(enum platform_interrupt interrupt)
{
	struct local local;

	if (!records_noise(&local))
		return;

	bool is_recorded = write_number(local.ring, RECORD_PLATFORM_ENTRY, ROOM_ORDINARY,
					tell_task(local.ring, current_task()), IN_HARDIRQ, interrupt);

	if (interrupt == PLATFORM_local_timer)
		enter_timer_interrupt(&local, is_recorded);
	else if (!is_recorded)
		count_unrecorded(local.cpu, COUNTED_IRQ, 1, 1);
}

INLINE void exit_platform_interrupt(enum platform_interrupt interrupt)
{
	struct local local;

	if (!records_noise(&local))
		return;
	record_end(&local, RECORD_PLATFORM_EXIT, IN_HARDIRQ, interrupt);
	if (interrupt == PLATFORM_local_timer)
		exit_timer_interrupt(&local);
}

PLATFORM_INTERRUPTS(X)
#undef X
#endif

#define SHORT_NAME_WORDS 4
#define PAGE_LEAST_BYTES 4096

SELDOM int enter_irq_with_long_name(struct ring *ring, uint32_t tid, uint32_t number, uint64_t name)
{
	struct draft draft =
		begin(ring, RECORD_IRQ_ENTRY, INTERRUPT_NAME_BYTES / sizeof(uint64_t), ROOM_ORDINARY);

	if (!draft.record)
		return false;
	(void)bpf_probe_read_kernel_str(draft.record->words, INTERRUPT_NAME_BYTES, (const void *)name);
	finish(draft, tid, IN_HARDIRQ, number);
	return true;
}

/* The kernel's function for copying a text takes 15 instructions a byte. */
INLINE bool enter_irq(struct ring *ring, uint32_t number, uint64_t name)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint32_t tid = tell_task(ring, current_task());
	uint64_t text[SHORT_NAME_WORDS], zeroes = 0;

#pragma unroll
	for (uint64_t i = 0; i < SHORT_NAME_WORDS; i++) {
		text[i] = read_word(name + i * sizeof(uint64_t));
		zeroes |= (text[i] - ones) & ~text[i];
	}
	if (!(zeroes & ones << 7) || name % PAGE_LEAST_BYTES > PAGE_LEAST_BYTES - sizeof(text))
		return enter_irq_with_long_name(ring, tid, number, name);

	struct draft draft = begin(ring, RECORD_IRQ_ENTRY, SHORT_NAME_WORDS, ROOM_ORDINARY);

	if (!draft.record)
		return false;
	__builtin_memcpy(draft.record->words, text, sizeof(text));
	finish(draft, tid, IN_HARDIRQ, number);
	return true;
}

PROGRAM(irq_entry)
{
	struct local local;

	if (!records_noise(&local))
		return;

	uint64_t name = WORD_IN(irqaction, args[1], name);
	bool is_recorded = enter_irq(local.ring, (uint32_t)args[0], name);

#ifdef __TARGET_ARCH_arm64
	/* These are numbered interrupts like a device's. */
	if (read_word(name) == EIGHT_BYTES("arch_tim")) {
		enter_timer_interrupt(&local, is_recorded);
		return;
	}
	if ((uint32_t)read_word(name) == (uint32_t)EIGHT_BYTES("IPI\0\0\0\0\0"))
		return;
#endif
	if (!is_recorded)
		count_unrecorded(local.cpu, COUNTED_IRQ, 1, 1);
}

PROGRAM(irq_exit)
{
	struct local local;

	if (!records_noise(&local))
		return;
	record_end(&local, RECORD_IRQ_EXIT, IN_HARDIRQ, (uint32_t)args[0]);
#ifdef __TARGET_ARCH_arm64
	exit_timer_interrupt(&local);
#endif
}

PROGRAM(softirq_raise)
{
	struct local local;

	if (records_noise(&local))
		(void)write_number(local.ring, RECORD_SOFTIRQ_RAISE, ROOM_ORDINARY,
				   tell_task(local.ring, current_task()),
				   context_now(local.area, current_task()), (uint32_t)args[0]);
}

INLINE void enter_softirq(const struct local *local, uint32_t softirq)
{
	if (!write_number(local->ring, RECORD_SOFTIRQ_ENTRY, ROOM_ORDINARY,
			  tell_task(local->ring, current_task()), IN_SOFTIRQ, softirq))
		count_unrecorded(local->cpu, COUNTED_SOFTIRQ, 1, 0);
}

PROGRAM(softirq_entry)
{
	struct local local;

	if (records_noise(&local))
		WITHOUT_PREEMPTION(enter_softirq(&local, (uint32_t)args[0]));
}

PROGRAM(softirq_exit)
{
	struct local local;

	if (records_noise(&local))
		WITHOUT_PREEMPTION(record_end(&local, RECORD_SOFTIRQ_EXIT, IN_SOFTIRQ, (uint32_t)args[0]));
}

SELDOM int record_arming(uint64_t timer, uint64_t function)
{
	struct cpu_area *area = own_area();
	struct ring *ring = &area->rings[RING_LOCAL];
	struct task_struct *task = current_task();
	uint64_t context = context_now(area, task);

	return write_pair(ring, RECORD_CALLBACK_ARM, ROOM_ORDINARY, tell_sender(ring, task, context), context,
			  timer, function);
}

PROGRAM(hrtimer_start)
{
	if (!is_watched_here(WATCH_NOISE))
		return;

	uint64_t function = WORD_IN(hrtimer, args[0], function);

	if (function != constants.tick)
		record_arming(args[0], function);
}

SELDOM int enter_any_hrtimer(struct cpu_area *area, uint64_t timer, uint64_t function)
{
	struct ring *ring = &area->rings[RING_LOCAL];
	uint64_t interrupt = area->timer_interrupt, context = IN_HARDIRQ;
	bool is_recorded = false;

	if (interrupt == TIMER_INTERRUPT_IN_CALLBACK) {
		is_recorded = write_pair(ring, RECORD_HRTIMER_ENTRY, ROOM_MARGIN, current_tid(), context,
					 timer, function);
	} else if (interrupt == TIMER_INTERRUPT_NONE) {
		context = context_now(area, current_task());
		is_recorded = write_pair(ring, RECORD_HRTIMER_ENTRY, ROOM_ORDINARY,
					 tell_task(ring, current_task()), context, timer, function);
	} else {
		area->timer_interrupt = TIMER_INTERRUPT_COUNTED;
	}
	/* A hypervisor's timer interrupt has no tracepoints. */
	if (unlikely(!is_recorded))
		count_unrecorded(this_cpu(), function == constants.tick ? COUNTED_TICK : COUNTED_TIMER, 1,
				 interrupt == TIMER_INTERRUPT_UNCOUNTED ||
					 (interrupt == TIMER_INTERRUPT_NONE && context == IN_HARDIRQ));
	return 0;
}

/* The hit of an interrupt's first callback begins with the interrupt. */
INLINE bool enter_first_hrtimer(const struct local *local, uint64_t timer)
{
	local->area->timer_interrupt = TIMER_INTERRUPT_IN_CALLBACK;

	uint32_t tid = current_tid();
	struct draft draft =
		begin_at(time_for_order(local->area), local->ring, RECORD_HRTIMER_ENTRY, 2, ROOM_MARGIN);

	if (!draft.record)
		return false;
	draft.record->words[0] = timer;
	draft.record->words[1] = WORD_IN(hrtimer, timer, function);
	finish(draft, tid, IN_HARDIRQ, 0);
	return true;
}

PROGRAM(hrtimer_entry)
{
	struct local local;

	if (records_noise(&local) && (local.area->timer_interrupt != TIMER_INTERRUPT_RECORDED ||
				      !enter_first_hrtimer(&local, args[0])))
		WITHOUT_PREEMPTION(
			(void)enter_any_hrtimer(local.area, args[0], WORD_IN(hrtimer, args[0], function)));
}

SELDOM int exit_callback(struct cpu_area *area, uint64_t timer)
{
	return write_pair(&area->rings[RING_LOCAL], RECORD_CALLBACK_EXIT, ROOM_ORDINARY, current_tid(),
			  context_now(area, current_task()), timer, 0);
}

/* Within a timer interrupt, a callback's hit lasts until the next callback or the interrupt's end. */
PROGRAM(hrtimer_exit)
{
	struct local local;

	if (records_noise(&local) && local.area->timer_interrupt == TIMER_INTERRUPT_NONE)
		WITHOUT_PREEMPTION((void)exit_callback(local.area, args[0]));
}

PROGRAM(wheel_timer_start)
{
	uint64_t function = WORD_IN(timer_list, args[0], function);

	if (function == constants.delayed_work_timer)
		note_delayed_work(args);
	if (is_watched_here(WATCH_NOISE))
		record_arming(args[0], function);
}

INLINE void enter_wheel_timer(const struct local *local, uint64_t timer, uint64_t function)
{
	uint32_t tid = tell_task(local->ring, current_task());
	struct origin_words origin;

	/* These are followed on every CPU, so also when one CPU arms them for another. */
	if (function == constants.delayed_work_timer && read_origin(origin_slot_of(timer), timer, &origin))
		tell_origin(local->ring, IN_SOFTIRQ, &origin);
	if (!write_pair(local->ring, RECORD_WHEEL_TIMER_ENTRY, ROOM_ORDINARY, tid, IN_SOFTIRQ, timer,
			function))
		count_unrecorded(local->cpu, COUNTED_TIMER, 1, 0);
}

PROGRAM(wheel_timer_entry)
{
	uint64_t function = WORD_IN(timer_list, args[0], function);
	struct local local;

	if (function == constants.delayed_work_timer)
		own_area()->expired_timer = args[0];
	if (records_noise(&local))
		WITHOUT_PREEMPTION(enter_wheel_timer(&local, args[0], function));
}

PROGRAM(wheel_timer_exit)
{
	struct local local;

	if (records_noise(&local))
		WITHOUT_PREEMPTION((void)exit_callback(local.area, args[0]));
}

/* Nothing depends on its context. */
PROGRAM(tick_stop)
{
	struct local local;

	if (!records_noise(&local))
		return;

	uint32_t tid = current_tid();
	struct draft draft =
		begin_at(time_for_order(local.area), local.ring, RECORD_TICK_STOP, 0, ROOM_ORDINARY);

	if (draft.record)
		finish(draft, tid, IN_HARDIRQ, (uint32_t)args[1]);
}

#ifdef __TARGET_ARCH_x86
/* It comes for each handler that is asked. */
PROGRAM(nmi)
{
	struct local local;

	if (!records_noise(&local))
		return;

	uint32_t tid = tell_task(local.ring, current_task());
	struct draft draft = begin(local.ring, RECORD_NMI, 2, ROOM_ORDINARY);

	if (draft.record) {
		draft.record->words[0] = args[0];
		draft.record->words[1] = args[1];
		finish(draft, tid, IN_NMI, (uint32_t)args[2]);
	} else if ((uint32_t)args[2]) {
		count_unrecorded(local.cpu, COUNTED_NMI, 1, 1);
	}
}

PROGRAM(fault)
{
	struct local local;

	if (records_noise(&local) && !write_number(local.ring, RECORD_FAULT, ROOM_ORDINARY,
						   tell_task(local.ring, current_task()), IN_TASK, 0))
		count_unrecorded(local.cpu, COUNTED_FAULT, 1, 0);
}
#endif
