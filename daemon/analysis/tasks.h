// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What each task was called, and which process it belonged to, at the moment of the event being handled.
 * A sender is often gone before its events are read, so this follows events and asks the host last.
 */
#pragma once

#include "common/base/names.h"
#include "daemon/analysis/owner.h"
#include "daemon/core/event.h"
#include "daemon/core/host.h"

/* A task's time on the watched CPU where it was last seen. stays.h keeps it. */
struct stay {
	enum stay_state {
		STAY_NONE,
		STAY_CAN_RUN,
		STAY_SLEEPS,
		STAY_BLOCKS,
	} state;
	unsigned int cpu;
	/* As in struct resident and struct task_fate. */
	uint64_t arrived_ns, awake_ns, slept_ns;
	uint32_t sleeps;
	bool was_blocked;
};

/* What is known of a task that runs a guest. vcpus.h keeps it. */
struct vcpu {
	/* NULL is unknown, or none. */
	const char *vm, *number;
	/* The task's name when these were worked out. */
	const char *judged_comm;
	/* KVM's own. */
	uint32_t id;
	bool runs_guest, has_id, awaits_name;
};

struct task {
	uint32_t tid;
	/* 0 and NULL are unknown. */
	uint32_t pid;
	const char *comm;
	/* Whether the name comes from a source that tells of every change. */
	bool comm_is_firm;
	/* The host has yet to answer for it. */
	bool awaits_lookup;
	/* When the name was last certain. While a rename that named no task puts it in doubt, it moves here.
	 */
	uint64_t named_ns;
	const char *doubted_comm;
	bool has_threads, is_kernel_thread;
	/* For tasks_owner(): a thread goes with its process, unless it was moved on its own since. */
	struct owner owner;
	uint64_t moved_ns, told_ns;
	struct stay stay;
	struct vcpu vcpu;
	/* 0 while it lives. */
	uint64_t ended_ns;
};

struct tasks;

struct tasks *tasks_new(struct names *names, const struct host *host);
void tasks_free(struct tasks *tasks);

/* Never NULL, and valid until the next call. */
struct task *tasks_find(struct tasks *tasks, uint32_t tid);
/* NULL for a task that it does not know. */
struct task *tasks_find_known(struct tasks *tasks, uint32_t tid);
struct owner tasks_owner(struct tasks *tasks, uint32_t tid);
const struct host *tasks_host(const struct tasks *tasks);
/* Whether any task has been in a pod. */
bool tasks_have_pods(const struct tasks *tasks);
struct names *tasks_names(const struct tasks *tasks);
/* Unless the task is known already. */
void tasks_add(struct tasks *tasks, uint32_t tid, const struct task_facts *facts);
void tasks_list(struct tasks *tasks, task_visitor *visit, void *context);
/* For a host that has to be asked ahead. The first two say how far its answer is. */
enum lookup tasks_prepare(struct tasks *tasks, uint32_t tid, uint64_t time_ns);
enum lookup tasks_prepare_fork(struct tasks *tasks, const struct event *event);
void tasks_expect(struct tasks *tasks, uint32_t tid, uint64_t time_ns);
/* For an EVENT_LOSS or EVENT_EXIT that waits behind other events. */
void tasks_look_ahead(struct tasks *tasks, const struct event *event);
void tasks_handle(struct tasks *tasks, const struct event *event);
/* After lost events nothing that they said can be relied on. */
void tasks_forget(struct tasks *tasks);
void tasks_mark_names(const struct tasks *tasks);
