// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The programs for KVM's guests. A guest can exit a million times a second, so only an exit that had an
 * interruption in it gives a record, at its end. They read no argument: those differ between kernels, and
 * their types are in a module.
 */
#pragma once

#include "daemon/source/bpf/kernel/tasks.h"

/* A new daemon learns within this time that the task runs a guest. */
#define TELL_VCPU_INTERVAL_NS 100000000

INLINE uint64_t sum_of_heads(const struct cpu_area *area)
{
	return area->rings[RING_SENT].head + area->rings[RING_LOCAL].head;
}

/* In struct kvm_vcpu, the task's notifier is followed by the CPU and the id. The first vouches for the
 * second. */
INLINE uint32_t find_vcpu_id(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->preempt_notifiers))
		return VCPU_WITHOUT_ID;

	uint64_t notifier = WORD_IN(task_struct, address_of(task), preempt_notifiers);
	uint64_t cpu_and_id = notifier ? read_word(notifier + 3 * sizeof(uint64_t)) : UINT64_MAX;

	return (uint32_t)cpu_and_id == this_cpu() ? (uint32_t)(cpu_and_id >> 32) : VCPU_WITHOUT_ID;
}

SELDOM int tell_vcpu(struct cpu_area *area, uint64_t now_ns)
{
	struct ring *ring = &area->rings[RING_SENT];
	struct task_struct *task = current_task();

	if (write_number(ring, RECORD_GUEST_EXIT, ROOM_ORDINARY, tell_task(ring, task), IN_TASK,
			 find_vcpu_id(task)))
		area->guest.told_ns = now_ns;
	return 0;
}

PROGRAM(guest_exit)
{
	uint64_t cpu = this_cpu();

	if (!(watch_of(cpu) & WATCH_COST))
		return;

	struct cpu_area *area = area_of(cpu);
	struct task_struct *task = current_task();
	uint64_t now_ns = bpf_ktime_get_ns();

	if (unlikely(area->guest.tid != (uint32_t)task->pid ||
		     now_ns - area->guest.told_ns > TELL_VCPU_INTERVAL_NS))
		WITHOUT_PREEMPTION((void)tell_vcpu(area, now_ns));
	area->guest.exit_ns = now_ns;
	area->guest.heads = sum_of_heads(area);
	area->guest.tid = (uint32_t)task->pid;
	area->guest.migrations = (uint32_t)task->se.nr_migrations;
}

SELDOM int record_guest_entry(struct cpu_area *area)
{
	struct task_struct *task = current_task();
	bool is_same_exit = area->guest.tid == (uint32_t)task->pid &&
			    area->guest.migrations == (uint32_t)task->se.nr_migrations;
	struct ring *ring = &area->rings[RING_SENT];
	uint32_t tid = tell_task(ring, task);
	struct draft draft = begin(ring, RECORD_GUEST_ENTRY, 1, ROOM_ORDINARY);

	if (draft.record) {
		draft.record->words[0] = is_same_exit ? area->guest.exit_ns : 0;
		finish(draft, tid, IN_TASK, VCPU_WITHOUT_ID);
	}
	area->guest.exit_ns = 0;
	return 0;
}

PROGRAM(guest_entry)
{
	uint64_t cpu = this_cpu();

	if (!(watch_of(cpu) & WATCH_COST))
		return;

	struct cpu_area *area = area_of(cpu);

	if (unlikely(area->guest.heads != sum_of_heads(area)))
		WITHOUT_PREEMPTION((void)record_guest_entry(area));
}

/* After a halt, and on the way to the monitor. */
PROGRAM(guest_wait)
{
	if (is_watched_here(WATCH_COST))
		own_area()->guest.exit_ns = 0;
}
