// SPDX-License-Identifier: GPL-2.0-or-later
/* The programs for local hits. */
#pragma once

#include "daemon/source/bpf/kernel/work.h"

/* A timer interrupt and its callbacks are all recorded or all counted, as they share their hits. */
enum {
	TIMER_INTERRUPT_NONE,
	TIMER_INTERRUPT_RECORDED,
	/* Until its first callback is counted, and after. */
	TIMER_INTERRUPT_UNCOUNTED,
	TIMER_INTERRUPT_COUNTED,
};

struct local {
	uint64_t cpu;
	struct cpu_area *area;
	struct ring *ring;
	struct task_struct *task;
};

INLINE bool records_noise(struct local *local)
{
	local->cpu = this_cpu();
	if (!(watch_of(local->cpu) & WATCH_NOISE))
		return false;
	local->area = area_of(local->cpu);
	local->ring = &local->area->rings[RING_LOCAL];
	local->task = current_task();
	return true;
}

INLINE void enter_timer_interrupt(const struct local *local, bool is_recorded)
{
	local->area->timer_interrupt = is_recorded ? TIMER_INTERRUPT_RECORDED : TIMER_INTERRUPT_UNCOUNTED;
}

INLINE void exit_timer_interrupt(const struct local *local)
{
	if (unlikely(local->area->timer_interrupt == TIMER_INTERRUPT_UNCOUNTED))
		count_unrecorded(local->cpu, COUNTED_TIMER, 1, 1);
	local->area->timer_interrupt = TIMER_INTERRUPT_NONE;
}

INLINE void record_end(const struct local *local, enum record_type type, uint64_t context, uint32_t number)
{
	(void)write_number(local->ring, type, ROOM_ORDINARY, (uint32_t)local->task->pid, context, number);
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
					tell_task(local.ring, local.task), IN_HARDIRQ, interrupt);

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

PROGRAM(irq_entry)
{
	struct local local;

	if (!records_noise(&local))
		return;

	const char *name = AS(irqaction, args[1])->name;
	uint32_t tid = tell_task(local.ring, local.task);
	uint64_t text[INTERRUPT_NAME_BYTES / sizeof(uint64_t)];
	long length = bpf_probe_read_kernel_str(text, sizeof(text), name);
	uint64_t words = length > 0 ? ((uint64_t)length + 7) / 8 : 0;

	OPAQUE(words);
	if (words > WORDS_OF(text))
		return;

	struct draft draft = begin(local.ring, RECORD_IRQ_ENTRY, words, ROOM_ORDINARY);

	if (draft.record) {
		(void)bpf_probe_read_kernel(draft.record->words, (uint32_t)(words * 8), text);
		finish(draft, tid, IN_HARDIRQ, (uint32_t)args[0]);
	}
#ifdef __TARGET_ARCH_arm64
	/* These are numbered interrupts like a device's. */
	if (text[0] == EIGHT_BYTES("arch_tim")) {
		enter_timer_interrupt(&local, draft.record);
		return;
	}
	if ((uint32_t)text[0] == (uint32_t)EIGHT_BYTES("IPI\0\0\0\0\0"))
		return;
#endif
	if (!draft.record)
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
				   tell_task(local.ring, local.task), context_now(local.area, local.task),
				   (uint32_t)args[0]);
}

INLINE void enter_softirq(const struct local *local, uint32_t softirq)
{
	if (!write_number(local->ring, RECORD_SOFTIRQ_ENTRY, ROOM_ORDINARY,
			  tell_task(local->ring, local->task), IN_SOFTIRQ, softirq))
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

INLINE void record_arming(const struct local *local, uint64_t timer, uint64_t function)
{
	uint64_t context = context_now(local->area, local->task);

	(void)write_pair(local->ring, RECORD_CALLBACK_ARM, ROOM_ORDINARY,
			 tell_sender(local->ring, local->task, context), context, timer, function);
}

PROGRAM(hrtimer_start)
{
	struct local local;

	if (!records_noise(&local))
		return;

	uint64_t function = WORD_IN(hrtimer, args[0], function);

	if (function != constants.tick)
		record_arming(&local, args[0], function);
}

INLINE void enter_hrtimer(const struct local *local, uint64_t timer)
{
	uint64_t function = WORD_IN(hrtimer, timer, function);
	uint64_t interrupt = local->area->timer_interrupt, context = IN_HARDIRQ;
	bool is_recorded = false;

	if (interrupt == TIMER_INTERRUPT_RECORDED) {
		is_recorded = write_pair(local->ring, RECORD_HRTIMER_ENTRY, ROOM_MARGIN,
					 (uint32_t)local->task->pid, context, timer, function);
	} else if (interrupt == TIMER_INTERRUPT_NONE) {
		context = context_now(local->area, local->task);
		is_recorded = write_pair(local->ring, RECORD_HRTIMER_ENTRY, ROOM_ORDINARY,
					 tell_task(local->ring, local->task), context, timer, function);
	} else {
		local->area->timer_interrupt = TIMER_INTERRUPT_COUNTED;
	}
	/* A hypervisor's timer interrupt has no tracepoints. */
	if (unlikely(!is_recorded))
		count_unrecorded(local->cpu, function == constants.tick ? COUNTED_TICK : COUNTED_TIMER, 1,
				 interrupt == TIMER_INTERRUPT_UNCOUNTED ||
					 (interrupt == TIMER_INTERRUPT_NONE && context == IN_HARDIRQ));
}

PROGRAM(hrtimer_entry)
{
	struct local local;

	if (records_noise(&local))
		WITHOUT_PREEMPTION(enter_hrtimer(&local, args[0]));
}

INLINE void exit_callback(const struct local *local, uint64_t timer)
{
	(void)write_pair(local->ring, RECORD_CALLBACK_EXIT, ROOM_ORDINARY, (uint32_t)local->task->pid,
			 context_now(local->area, local->task), timer, 0);
}

/* Within a timer interrupt, a callback's hit lasts until the next callback or the interrupt's end. */
PROGRAM(hrtimer_exit)
{
	struct local local;

	if (records_noise(&local) && local.area->timer_interrupt == TIMER_INTERRUPT_NONE)
		WITHOUT_PREEMPTION(exit_callback(&local, args[0]));
}

PROGRAM(wheel_timer_start)
{
	uint64_t function = WORD_IN(timer_list, args[0], function);
	struct local local;

	if (function == constants.delayed_work_timer)
		note_delayed_work(args);
	if (records_noise(&local))
		record_arming(&local, args[0], function);
}

INLINE void enter_wheel_timer(const struct local *local, uint64_t timer, uint64_t function)
{
	uint32_t tid = tell_task(local->ring, local->task);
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
		area_of(this_cpu())->expired_timer = args[0];
	if (records_noise(&local))
		WITHOUT_PREEMPTION(enter_wheel_timer(&local, args[0], function));
}

PROGRAM(wheel_timer_exit)
{
	struct local local;

	if (records_noise(&local))
		WITHOUT_PREEMPTION(exit_callback(&local, args[0]));
}

/* Nothing depends on its context. */
PROGRAM(tick_stop)
{
	struct local local;

	if (records_noise(&local))
		record_end(&local, RECORD_TICK_STOP, IN_HARDIRQ, (uint32_t)args[1]);
}

#ifdef __TARGET_ARCH_x86
/* It comes for each handler that is asked. */
PROGRAM(nmi)
{
	struct local local;

	if (!records_noise(&local))
		return;

	uint32_t tid = tell_task(local.ring, local.task);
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
						   tell_task(local.ring, local.task), IN_TASK, 0))
		count_unrecorded(local.cpu, COUNTED_FAULT, 1, 0);
}
#endif
