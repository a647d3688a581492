// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Carries an origin along arm -> expire -> queue -> execute, by the rules of analysis/blame.c, so that the
 * daemon hears only of the few work items that lead to a hit. A slot that another takes is an unknown origin.
 */
#pragma once

#include "daemon/source/bpf/kernel/messengers.h"
#include "daemon/source/bpf/kernel/tasks.h"

#define HOPS_MAX 4
#define WAITS_ON_WATCHED_CPU UINT64_C(1)

INLINE struct origin_slot *origin_slot_of(uint64_t token)
{
	return &shared.origins[slot_of(token, ORIGIN_SLOT_BITS)];
}

INLINE struct kworker_slot *kworker_slot_of(uint32_t tid)
{
	return &shared.kworkers[tid % KWORKER_SLOTS];
}

INLINE uint64_t check_of(uint64_t token, const struct origin_words *origin)
{
	return token + origin->comm[0] + origin->comm[1] + origin->cgroup + origin->via + origin->tid;
}

/* Whether the slot holds the whole origin of `token`, which is then in `origin`. */
INLINE bool read_origin(const struct origin_slot *slot, uint64_t token, struct origin_words *origin)
{
	*origin = slot->origin;
	return (slot->token & ~WAITS_ON_WATCHED_CPU) == token && slot->check == check_of(token, origin);
}

INLINE void keep_origin(struct origin_slot *slot, uint64_t token, const struct origin_words *origin)
{
	slot->token = token;
	slot->check = check_of(token, origin);
	slot->origin = *origin;
}

/* NULL unless the task is a kworker, or another kernel thread, within an item. */
INLINE struct kworker_slot *running_item(struct task_struct *task)
{
	if (!(task->flags & TASK_IS_KERNEL_THREAD))
		return 0;

	struct kworker_slot *slot = kworker_slot_of((uint32_t)task->pid);

	return slot->tid == (uint32_t)task->pid && slot->item ? slot : 0;
}

INLINE void origin_of_task(struct ring *ring, struct task_struct *task, struct origin_words *origin)
{
	copy_comm(origin->comm, task);
	origin->cgroup = tell_cgroup(ring, cgroup_of(task));
	origin->tid = (uint32_t)task->pid;
	origin->pid = (uint32_t)task->tgid;
	origin->via = origin->context = origin->hops = 0;
}

SELDOM int origin_of_item(struct ring *ring, struct task_struct *task, const struct kworker_slot *item,
			  struct origin_words *origin)
{
	/* An item that queued itself runs on the kernel's own account. */
	if (!read_origin(&item->queued, item->item, origin) || origin->hops >= HOPS_MAX ||
	    origin->via == item->function)
		origin_of_task(ring, task, origin);
	origin->via = item->function;
	origin->hops++;
	return 0;
}

INLINE void origin_now(struct ring *ring, struct task_struct *task, uint64_t context,
		       struct origin_words *origin)
{
	const struct kworker_slot *item;

	if (context != IN_TASK)
		*origin = (struct origin_words){ .context = (uint32_t)context };
	else if ((item = running_item(task)))
		origin_of_item(ring, task, item, origin);
	else
		origin_of_task(ring, task, origin);
}

SELDOM int tell_origin(struct ring *ring, uint64_t context, const struct origin_words *origin)
{
	struct draft draft = begin(ring, RECORD_ORIGIN, WORDS_OF(struct origin_words), ROOM_ORDINARY);

	if (draft.record) {
		*(struct origin_words *)draft.record->words = *origin;
		finish(draft, 0, context, 0);
	}
	return 0;
}

SELDOM int tell_origin_of_kernel_thread(struct ring *ring, struct task_struct *task)
{
	const struct kworker_slot *item = running_item(task);
	const struct stopper_turn *turn = &own_area()->stopper;
	struct origin_words origin = { 0 };
	uint64_t asker, function;

	if (item) {
		origin_of_item(ring, task, item, &origin);
	} else if (constants.task_mover && turn->tid == (uint32_t)task->pid &&
		   (asker = find_stoppers_asker(turn, &function))) {
		origin_now(ring, AS(task_struct, asker), IN_TASK, &origin);
		origin.via = function;
	} else {
		return 0;
	}
	return tell_origin(ring, IN_TASK, &origin);
}

SELDOM int tell_trace_reader(struct ring *ring, uint64_t context)
{
	uint64_t reader = find_trace_reader();
	struct origin_words origin = { 0 };

	if (!reader)
		return 0;
	origin_of_task(ring, AS(task_struct, reader), &origin);
	return tell_origin(ring, context, &origin);
}

/* All that the daemon needs to blame the record that follows. Returns the task's tid. */
INLINE uint32_t tell_sender(struct ring *ring, struct task_struct *task, uint64_t context)
{
	uint32_t tid = tell_task(ring, task);

	if (unlikely(context == IN_TASK && task->flags & TASK_IS_KERNEL_THREAD))
		tell_origin_of_kernel_thread(ring, task);
	return tid;
}
