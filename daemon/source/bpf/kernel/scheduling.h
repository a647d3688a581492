// SPDX-License-Identifier: GPL-2.0-or-later
/* The programs that follow tasks: their turns on a watched CPU, and the changes that no record would show. */
#pragma once

#include "daemon/source/bpf/kernel/arrivals.h"
#include "daemon/source/bpf/kernel/messengers.h"

/* Apart, so that the program saves no registers on the CPUs that it leaves alone. */
SELDOM int record_switch(const uint64_t *args)
{
	struct ring *ring = own_ring();
	struct task_struct *leaving = current_task(), *coming = AS(task_struct, args[2]);
	bool is_preempted = (uint8_t)args[0];
	uint32_t tid = tell_task(ring, leaving), coming_tid = tell_task(ring, coming);
	struct draft draft = begin(ring, RECORD_SWITCH, WORDS_OF(struct switch_words), ROOM_ORDINARY);

	if (!draft.record)
		return 0;

	struct switch_words *words = (struct switch_words *)draft.record->words;

	copy_comm(words->old_comm, leaving);
	copy_comm(words->comm, coming);
	words->tid = coming_tid;
	words->old_priority = (uint32_t)leaving->prio;
	words->priority = (uint32_t)coming->prio;
	finish(draft, tid, IN_TASK, is_preempted ? 0 : (uint32_t)args[3]);
	return 0;
}

PROGRAM(task_switch)
{
	if (is_watched_here(WATCH_COST))
		record_switch(args);
	if (constants.task_mover && unlikely(AS(task_struct, args[2])->prio == 0))
		note_if_stopper(args[2]);
}

INLINE void write_word(struct ring *ring, enum record_type type, uint32_t number, uint64_t word)
{
	struct draft draft = begin(ring, type, 1, ROOM_ORDINARY);

	if (draft.record) {
		draft.record->words[0] = word;
		finish(draft, 0, IN_TASK, number);
	}
}

PROGRAM(task_migrate)
{
	struct task_struct *task = AS(task_struct, args[0]);
	uint32_t cpu = task->thread_info.cpu;

	if (watch_of(cpu) & WATCH_COST)
		write_word(own_ring(), RECORD_MIGRATE, cpu, (uint32_t)task->pid);
}

INLINE void record_exit(void)
{
	struct ring *ring = own_ring();

	(void)write_number(ring, RECORD_EXIT, ROOM_ORDINARY, current_tid(), IN_TASK, 0);
	ring_bell_if_filling(ring);
}

PROGRAM(task_exit)
{
	if (shared.watch_of_any)
		WITHOUT_PREEMPTION(record_exit());
}

/* A task that has a watched CPU is the victim of work items, with no record of its own. */
PROGRAM(task_rename)
{
	struct task_struct *task = AS(task_struct, args[0]);
	uint64_t comm[2] = { 0 };

	if (!(watch_of(task->thread_info.cpu) & WATCH_COST))
		return;
	(void)bpf_probe_read_kernel_str(comm, sizeof(comm), (const void *)args[1]);
	WITHOUT_PREEMPTION((void)tell_task_as(own_ring(), task, comm));
}

INLINE void record_cgroup_move(struct task_struct *task, bool is_whole_process)
{
	struct ring *ring = own_ring();
	uint32_t tid = tell_task(ring, task);

	if (is_whole_process)
		write_word(ring, RECORD_PROCESS_MOVE, tid, tell_cgroup(ring, cgroup_of(task)));
	ring_bell_if_filling(ring);
}

PROGRAM(cgroup_move)
{
	if (shared.watch_of_any && AS(cgroup, args[0])->root->hierarchy_id == 0)
		WITHOUT_PREEMPTION(record_cgroup_move(AS(task_struct, args[2]), (uint8_t)args[3]));
}

PROGRAM(module_load)
{
	WITHOUT_PREEMPTION((void)write_number(own_ring(), RECORD_MODULE, ROOM_MARGIN, 0, IN_TASK, 0));
}
