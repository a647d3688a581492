// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/tasks.h"

#include <linux/sched.h>

#include "common/table.h"

/* Past it the oldest task is forgotten, and looked up again if it sends. */
#define TASKS_MAX 131072
/* A task still sends after its exit event, as it wakes its parent. */
#define EXITED_MAX 1024

struct tasks {
	struct names *names;
	const struct host *host;
	struct table *living, *exited;
	struct task idle;
	/* The latest answer; most events come from the task that made the one before. */
	struct task *latest;
};

struct tasks *tasks_new(struct names *names, const struct host *host)
{
	struct tasks *tasks = NEW(struct tasks, 1);

	tasks->names = names;
	tasks->host = host;
	tasks->living = table_new(sizeof(uint32_t), sizeof(struct task), TASKS_MAX);
	tasks->exited = table_new(sizeof(uint32_t), sizeof(struct task), EXITED_MAX);
	tasks->idle = (struct task){ .comm = names_pin(names, "[idle]"), .comm_is_firm = true };
	tasks->latest = &tasks->idle;
	return tasks;
}

void tasks_free(struct tasks *tasks)
{
	if (!tasks)
		return;
	table_free(tasks->living);
	table_free(tasks->exited);
	free(tasks);
}

static struct task *ask_host(struct tasks *tasks, uint32_t tid)
{
	struct task *task = table_put_evicting(tasks->living, &tid);
	struct task_facts facts = { 0 };

	if (tasks->host->describe_task(tasks->host->context, tid, &facts)) {
		task->pid = facts.pid;
		task->comm = names_intern_bytes(tasks->names, facts.comm, sizeof(facts.comm));
		task->comm_is_firm = true;
	}
	return task;
}

struct task *tasks_find(struct tasks *tasks, uint32_t tid)
{
	if (tid == 0)
		return &tasks->idle;
	if (tasks->latest->tid != tid)
		tasks->latest = table_find(tasks->living, &tid) ?: table_find(tasks->exited, &tid) ?: ask_host(tasks, tid);
	return tasks->latest;
}

static const char *intern(struct tasks *tasks, struct bytes name)
{
	return names_intern_bytes(tasks->names, name.data, name.size);
}

static void handle_fork(struct tasks *tasks, const struct event *event)
{
	uint32_t tid = (uint32_t)event->task;
	struct task child = *tasks_find(tasks, event->tid);

	child.tid = tid;
	if (!(event->flags & CLONE_THREAD))
		child.pid = tid;
	child.comm = intern(tasks, event->name);
	child.comm_is_firm = true;
	tasks->latest = table_put_evicting(tasks->living, &tid);
	*tasks->latest = child;
}

static void handle_rename(struct tasks *tasks, const struct event *event)
{
	uint32_t tid = (uint32_t)event->task ?: event->tid;
	struct task *task = tasks_find(tasks, tid);

	if (tid != 0) {
		task->comm = intern(tasks, event->name);
		task->comm_is_firm = true;
	}
}

static void handle_exit(struct tasks *tasks, const struct event *event)
{
	struct task *task = table_find(tasks->living, &event->tid);

	if (!task)
		return;
	tasks->latest = table_put_evicting(tasks->exited, &event->tid);
	table_touch(tasks->exited, tasks->latest);
	*tasks->latest = *task;
	table_remove(tasks->living, task);
}

/* A switch shows a name but no later rename, so it only names tasks that nothing else does. */
static void glimpse_name(struct tasks *tasks, uint32_t tid, struct bytes name)
{
	struct task *task = tasks_find(tasks, tid);

	if (!task->comm_is_firm)
		task->comm = intern(tasks, name);
}

void tasks_handle(struct tasks *tasks, const struct event *event)
{
	switch (event->type) {
	case EVENT_FORK:
		handle_fork(tasks, event);
		break;
	case EVENT_RENAME:
		handle_rename(tasks, event);
		break;
	case EVENT_EXIT:
		handle_exit(tasks, event);
		break;
	case EVENT_SWITCH:
		glimpse_name(tasks, event->tid, event->old_name);
		glimpse_name(tasks, (uint32_t)event->task, event->name);
		break;
	default:
		break;
	}
}

void tasks_forget(struct tasks *tasks)
{
	table_clear(tasks->living);
	table_clear(tasks->exited);
	tasks->latest = &tasks->idle;
}

static void mark_table(const struct table *table)
{
	TABLE_FOREACH (struct task, task, table)
		names_mark(task->comm);
}

void tasks_mark_names(const struct tasks *tasks)
{
	mark_table(tasks->living);
	mark_table(tasks->exited);
}
