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

struct task {
	uint32_t tid;
	/* 0 and NULL are unknown. */
	uint32_t pid;
	const char *comm;
	/* Whether the name comes from a source that tells of every change. */
	bool comm_is_firm;
	/* For tasks_owner(): a thread goes with its process, unless it was moved on its own since. */
	struct owner owner;
	uint64_t moved_ns;
};

struct tasks;

struct tasks *tasks_new(struct names *names, const struct host *host);
void tasks_free(struct tasks *tasks);

/* Never NULL, and valid until the next call. */
struct task *tasks_find(struct tasks *tasks, uint32_t tid);
struct owner tasks_owner(struct tasks *tasks, uint32_t tid);
void tasks_add(struct tasks *tasks, uint32_t tid, const struct task_facts *facts);
void tasks_list(struct tasks *tasks, task_visitor *visit, void *context);
void tasks_handle(struct tasks *tasks, const struct event *event);
/* After lost events nothing that they said can be relied on. */
void tasks_forget(struct tasks *tasks);
void tasks_mark_names(const struct tasks *tasks);
