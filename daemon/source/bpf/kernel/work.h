// SPDX-License-Identifier: GPL-2.0-or-later
/* The programs for work items. They run on every CPU, as an item on any can send to a watched one. */
#pragma once

#include "daemon/source/bpf/kernel/sends.h"

SELDOM int record_work_queue(uint64_t *args, uint32_t target, const struct origin_words *origin,
			     bool is_from_timer)
{
	struct sender sender = this_sender(args);
	uint64_t function = WORD_IN(work_struct, args[2], func);
	uint8_t watch = target < BPF_CPUS_MAX ? watch_of(target) : 0;
	uint64_t stack = stack_for(&sender, watch, function);
	uint32_t tid = tell_task(sender.ring, sender.task);

	if (is_from_timer || origin->via)
		tell_origin(sender.ring, sender.context, origin);

	uint64_t ticket = watch & WATCH_SENDS ? user_copy_for(&sender, function, target) : 0;
	struct draft draft = begin(sender.ring, RECORD_WORK_QUEUE, 3, ROOM_ORDINARY);

	if (!draft.record)
		return watch & WATCH_SENDS ? count_unrecorded(target, COUNTED_WORK, 1, 0) : 0;
	draft.record->words[0] = args[2];
	draft.record->words[1] = function;
	draft.record->words[2] = ticket;
	finish_with_stack(draft, tid, sender.context, target, stack);
	ring_bell_for_copy(sender.ring, ticket);
	ring_bell_if_filling(sender.ring);
	return 0;
}

INLINE bool take_origin_of_timer(struct cpu_area *area, struct origin_words *origin)
{
	uint64_t timer = area->expired_timer;
	struct origin_slot *slot = origin_slot_of(timer);
	struct origin_words armed;

	area->expired_timer = 0;
	if (!timer || !read_origin(slot, timer, &armed))
		return false;
	slot->token = 0;
	*origin = armed;
	return true;
}

PROGRAM(work_queue)
{
	struct sender sender = this_sender(args);
	uint64_t item = args[2];
	uint32_t target = (uint32_t)AS(pool_workqueue, args[1])->pool->cpu;
	bool is_watched = target < BPF_CPUS_MAX && watch_of(target) & WATCH_SENDS;
	struct origin_slot *slot = origin_slot_of(item);
	/* It was cancelled there, which has no tracepoint. */
	bool left_watched_cpu = slot->token == (item | WAITS_ON_WATCHED_CPU);
	struct origin_words origin;

	origin_now(sender.ring, sender.task, sender.context, &origin);

	bool is_from_timer = sender.context == IN_SOFTIRQ && take_origin_of_timer(sender.area, &origin);

	keep_origin(slot, item, &origin);
	/* It may be a timer that was armed unseen, which would make the softirq a guess. */
	if (sender.context == IN_SOFTIRQ && !is_from_timer)
		slot->check++;
	if (unlikely(is_watched || left_watched_cpu)) {
		slot->token |= is_watched;
		record_work_queue(args, target, &origin, is_from_timer);
	}
}

INLINE void record_item(struct cpu_area *area, enum record_type type, uint64_t item, uint64_t function)
{
	struct task_struct *task = current_task();
	struct ring *ring = &area->rings[RING_SENT];

	(void)write_pair(ring, type, ROOM_ORDINARY, tell_task(ring, task), context_now(area, task), item,
			 function);
}

INLINE void start_item(struct cpu_area *area, uint64_t item, uint64_t function)
{
	struct task_struct *task = current_task();
	struct origin_slot *slot = origin_slot_of(item);

	/* A BH workqueue runs its items in a softirq, which can come in the middle of a kworker's own. */
	if (context_now(area, task) == IN_TASK) {
		struct kworker_slot *kworker = kworker_slot_of((uint32_t)task->pid);

		*kworker = (struct kworker_slot){ (uint32_t)task->pid, item, function, *slot };
	}
	if ((slot->token & ~WAITS_ON_WATCHED_CPU) == item)
		slot->token = 0;
}

INLINE void end_item(uint64_t item)
{
	struct kworker_slot *kworker = kworker_slot_of(current_tid());

	if (kworker->item == item)
		kworker->item = 0;
}

PROGRAM(work_start)
{
	uint64_t cpu = this_cpu(), item = args[0], function = WORD_IN(work_struct, item, func);
	struct cpu_area *area = area_of(cpu);

	start_item(area, item, function);
	if (watch_of(cpu) & WATCH_COST)
		WITHOUT_PREEMPTION(record_item(area, RECORD_WORK_START, item, function));
}

PROGRAM(work_end)
{
	uint64_t cpu = this_cpu();

	end_item(args[0]);
	if (watch_of(cpu) & WATCH_COST)
		WITHOUT_PREEMPTION(record_item(area_of(cpu), RECORD_WORK_END, args[0], args[1]));
}

/* A kernel thread's own queue, as RCU has for expedited grace periods. Its items make no hit. */
PROGRAM(kthread_work_queue)
{
	struct sender sender = this_sender(args);
	uint64_t item = args[1];
	struct origin_slot *slot = origin_slot_of(item);
	struct origin_words origin;

	origin_now(sender.ring, sender.task, sender.context, &origin);
	keep_origin(slot, item, &origin);
	/* It may be the timer of a delayed item. */
	slot->check += sender.context == IN_SOFTIRQ;
}

PROGRAM(kthread_work_start)
{
	start_item(own_area(), args[0], WORD_IN(kthread_work, args[0], func));
}

PROGRAM(kthread_work_end)
{
	end_item(args[0]);
}

INLINE void note_delayed_work(uint64_t *args)
{
	struct sender sender = this_sender(args);
	struct origin_words origin;

	origin_now(sender.ring, sender.task, sender.context, &origin);
	keep_origin(origin_slot_of(args[0]), args[0], &origin);
}
