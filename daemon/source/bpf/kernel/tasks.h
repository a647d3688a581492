// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells the daemon who a task is, just before a record names it, unless the ring's last such news still
 * holds. */
#pragma once

#include "daemon/source/bpf/kernel/ring.h"

#define CGROUP_DEPTH_MAX 32
/* Of one folder's name, with its NUL. */
#define CGROUP_NAME_BYTES 256

INLINE struct task_struct *current_task(void)
{
	return bpf_get_current_task_btf();
}

INLINE uint32_t current_tid(void)
{
	return (uint32_t)current_task()->pid;
}

INLINE void copy_comm(uint64_t comm[2], struct task_struct *task)
{
	const uint64_t *words = (const uint64_t *)task->comm;

	comm[0] = words[0];
	comm[1] = words[1];
}

struct path_walk {
	struct cgroup *cgroup;
	char *path;
};

/* The length so far lies just past the path, where the verifier does not try to follow it. */
static long add_folder(uint32_t index, struct path_walk *walk)
{
	volatile uint64_t *length = (uint64_t *)(walk->path + CGROUP_PATH_BYTES - sizeof(uint64_t));
	uint64_t ancestors = address_of(walk->cgroup) + bpf_core_field_offset(struct cgroup, ancestors);
	struct cgroup *ancestor = AS(cgroup, read_word(ancestors + (index + 1) * sizeof(uint64_t)));
	uint64_t at = *length;

	if (at >= CGROUP_PATH_BYTES - sizeof(uint64_t) - CGROUP_NAME_BYTES) {
		walk->path[0] = '\0';
		return 1;
	}
	walk->path[at] = '/';

	long copied = bpf_probe_read_kernel_str(walk->path + at + 1, CGROUP_NAME_BYTES, ancestor->kn->name);

	*length = copied > 0 ? at + (uint64_t)copied : UINT64_MAX;
	if (copied <= 0)
		walk->path[0] = '\0';
	return copied <= 0;
}

/* A path that is too long is told as empty, which is unknown. */
SELDOM int tell_cgroup_path(struct ring *ring, struct cgroup *cgroup, uint64_t id)
{
	struct draft draft = begin(ring, RECORD_CGROUP, WORDS_OF(struct cgroup_words), ROOM_ORDINARY);

	if (!draft.record)
		return 0;

	struct cgroup_words *words = (struct cgroup_words *)draft.record->words;
	struct path_walk walk = { cgroup, words->path };
	uint32_t level = (uint32_t)cgroup->level;

	words->id = id;
	words->path[0] = level <= CGROUP_DEPTH_MAX ? '/' : '\0';
	words->path[1] = '\0';
	*(uint64_t *)(words->path + CGROUP_PATH_BYTES - sizeof(uint64_t)) = 0;
	if (level <= CGROUP_DEPTH_MAX)
		(void)bpf_loop(level, add_folder, &walk, 0);
	finish(draft, 0, IN_TASK, 0);
	shared.told_cgroups[slot_of(id, CGROUP_SLOT_BITS)] = id;
	return 0;
}

/* Returns its id. */
INLINE uint64_t tell_cgroup(struct ring *ring, struct cgroup *cgroup)
{
	uint64_t id = cgroup->kn->id;

	if (unlikely(shared.told_cgroups[slot_of(id, CGROUP_SLOT_BITS)] != id))
		tell_cgroup_path(ring, cgroup, id);
	return id;
}

/* For each step from a pointer that it trusts, the verifier searches all the kernel's types thrice. */
INLINE struct cgroup *cgroup_of(struct task_struct *task)
{
	return AS(task_struct, task)->cgroups->dfl_cgrp;
}

INLINE uint64_t cgroups_of(struct task_struct *task)
{
	return (uint64_t)task->cgroups;
}

SELDOM int tell_task_as(struct ring *ring, struct task_struct *task, const uint64_t comm[2])
{
	uint64_t cgroup = tell_cgroup(ring, cgroup_of(task));
	struct draft draft = begin(ring, RECORD_TASK, WORDS_OF(struct task_words), ROOM_MARGIN);

	if (!draft.record)
		return 0;
	*(struct task_words *)draft.record->words =
		(struct task_words){ { comm[0], comm[1] }, cgroup, (uint32_t)task->tgid };
	finish(draft, (uint32_t)task->pid, IN_TASK, task->flags);
	ring->task = (struct told_task){ { comm[0], comm[1] },
					 cgroups_of(AS(task_struct, task)),
					 (uint32_t)task->pid,
					 (uint32_t)task->se.nr_migrations };
	return 0;
}

SELDOM int tell_task_anew(struct ring *ring, struct task_struct *task)
{
	uint64_t comm[2];

	copy_comm(comm, task);
	return task->pid && ring->head <= ring->limit ? tell_task_as(ring, task, comm) : 0;
}

/* Returns its tid. After a move, another CPU may have told newer things of it. */
INLINE uint32_t tell_task(struct ring *ring, struct task_struct *task)
{
	const struct told_task *told = &ring->task;
	const uint64_t *comm = (const uint64_t *)task->comm;
	uint32_t tid = (uint32_t)task->pid;

	if (unlikely(told->tid != tid || told->comm[0] != comm[0] || told->comm[1] != comm[1] ||
		     told->migrations != (uint32_t)task->se.nr_migrations ||
		     told->cgroups != cgroups_of(task)))
		tell_task_anew(ring, task);
	return tid;
}
