// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which tasks are virtual CPUs, and of which machine. A task is one if it has entered or left a guest, or if
 * it has the name that a monitor gives to one.
 */
#pragma once

#include "daemon/analysis/tasks.h"

/* For an event of entering or leaving a guest, by this task. */
void vcpu_note_guest(struct task *task, const struct event *event);
/* The slow half of vcpu_settle(). */
enum lookup vcpu_work_out(struct tasks *tasks, struct task *task, uint64_t time_ns);

/* Brings `task->vcpu` up to date, as far as the host has answered. The task stays valid. */
static inline enum lookup vcpu_settle(struct tasks *tasks, struct task *task, uint64_t time_ns)
{
	bool is_settled = task->vcpu.judged_comm == task->comm && !task->vcpu.awaits_name;

	return is_settled ? LOOKUP_DONE : vcpu_work_out(tasks, task, time_ns);
}

/* Of libvirt's and systemd-machined's cgroups. NULL for any other. */
const char *vm_name_in_cgroup(struct names *names, const char *path);
