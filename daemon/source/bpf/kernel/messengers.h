// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds who asked for what a CPU's stopper thread does, and who waits for a trace buffer. No tracepoint tells
 * of either, so they are read from the kernel's own lists. Where those leave a doubt, no task is named.
 */
#pragma once

#include "daemon/source/bpf/kernel/stacks.h"

#define OFFSET(type, member) ((uint64_t)constants.offsets[OFFSET_##type##_##member])

#ifdef __TARGET_ARCH_x86
#define PER_CPU(name) (address_of(bpf_this_cpu_ptr(&runqueues)) + (uint64_t)constants.name##_offset)
#else
#define PER_CPU(name) UINT64_C(0)
#endif

/* A list's first or last node, or 0. */
INLINE uint64_t end_of_list(uint64_t head, bool last)
{
	uint64_t node = read_word(head + last * sizeof(uint64_t));

	return node == head ? 0 : node;
}

/* At a switch to a task of the highest priority. The stopper takes its work off the list as it starts. */
SELDOM int note_if_stopper(uint64_t coming)
{
	uint64_t stopper = PER_CPU(cpu_stopper);

	if (read_word(stopper + OFFSET(cpu_stopper, thread)) == coming)
		own_area()->stopper = (struct stopper_turn){
			.tid = (uint32_t)AS(task_struct, coming)->pid,
			.work = end_of_list(stopper + OFFSET(cpu_stopper, works), false) -
				OFFSET(cpu_stop_work, list),
			.previous_task = bpf_get_current_task(),
		};
	return 0;
}

INLINE bool is_on_stack_of(uint64_t task, uint64_t address)
{
	return task && address - WORD_IN(task_struct, task, stack) < TASK_STACK_BYTES;
}

/*
 * The task that has the work's completion on its stack: it waits for it, or the stopper has taken its CPU
 * before it could. Returns that task or 0, and the work's function.
 */
INLINE uint64_t find_stoppers_asker(const struct stopper_turn *turn, uint64_t *function)
{
	uint64_t done = read_word(turn->work + OFFSET(cpu_stop_work, done));
	uint64_t completion = done ? done + OFFSET(cpu_stop_done, completion)
				   : turn->work - OFFSET(set_affinity_pending, stop_work) +
					      OFFSET(set_affinity_pending, done);

	*function = read_word(turn->work + OFFSET(cpu_stop_work, fn));
	if (!*function || *function != read_word(PER_CPU(cpu_stopper) + OFFSET(cpu_stopper, fn)) ||
	    (!done && *function != constants.task_mover))
		return 0;

	uint64_t waiter = end_of_list(
		completion + OFFSET(completion, wait) + OFFSET(swait_queue_head, task_list), false);
	uint64_t task =
		waiter ? read_word(waiter - OFFSET(swait_queue, task_list) + OFFSET(swait_queue, task)) : 0;

	if (is_on_stack_of(task, completion))
		return task;
	return (uint32_t)read_word(completion + OFFSET(completion, done)) == 0 &&
			       is_on_stack_of(turn->previous_task, completion)
		       ? turn->previous_task
		       : 0;
}

/* The task behind an entry of a wait queue, if it sleeps there or in poll(). */
INLINE uint64_t waiting_task(uint64_t node)
{
	uint64_t entry = node - OFFSET(wait_queue_entry, entry);
	uint64_t function = read_word(entry + OFFSET(wait_queue_entry, func));
	uint64_t owner = read_word(entry + OFFSET(wait_queue_entry, private));

	if (function == constants.poll_waker)
		return read_word(owner + OFFSET(poll_wqueues, polling_task));
	return function == constants.sleep_waker ? owner : 0;
}

/* The reader that this CPU has just queued an irq_work for. 0 unless there is just one. */
INLINE uint64_t find_trace_reader(void)
{
	uint64_t work = read_word(PER_CPU(raised_list));

	if (read_word(work + OFFSET(irq_work, func)) != constants.reader_wakeup)
		work = read_word(PER_CPU(lazy_list));
	if (read_word(work + OFFSET(irq_work, func)) != constants.reader_wakeup)
		return 0;

	uint64_t lists = work - OFFSET(rb_irq_work, work) + OFFSET(wait_queue_head, head);
	uint64_t for_any = lists + OFFSET(rb_irq_work, waiters),
		 for_full = lists + OFFSET(rb_irq_work, full_waiters);
	uint64_t first = end_of_list(for_any, false) ?: end_of_list(for_full, false);
	uint64_t last = end_of_list(for_full, true) ?: end_of_list(for_any, true);

	return first && first == last ? waiting_task(first) : 0;
}
