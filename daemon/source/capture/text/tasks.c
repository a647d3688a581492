// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/tasks.h"

#include "common/base/table.h"

/* Past it the oldest task is forgotten until its next line. */
#define TEXT_TASKS_MAX 131072

struct comm {
	bool may_be_cut;
	uint8_t length;
	char text[sizeof(((struct task_facts *)NULL)->comm) - 1];
};

struct named_task {
	uint32_t tid, pid;
	/* As of the latest line, and as of the latest event that was handed over, which lags behind. */
	struct comm read, current;
};

struct text_tasks {
	struct table *table;
	/* Most lines are of the same task as the one before. */
	struct named_task *latest;
};

struct text_tasks *text_tasks_new(void)
{
	struct text_tasks *tasks = NEW(struct text_tasks, 1);

	tasks->table = table_new(sizeof(uint32_t), sizeof(struct named_task), TEXT_TASKS_MAX);
	return tasks;
}

void text_tasks_free(struct text_tasks *tasks)
{
	if (tasks)
		table_free(tasks->table);
	free(tasks);
}

static struct comm comm_of(struct bytes name, bool may_be_cut)
{
	struct comm comm = { .may_be_cut = may_be_cut, .length = (uint8_t)MIN(name.size, sizeof(comm.text)) };

	memcpy(comm.text, name.data, comm.length);
	return comm;
}

static bool starts_with(struct bytes whole, struct bytes start)
{
	return whole.size >= start.size && memcmp(whole.data, start.data, start.size) == 0;
}

static struct named_task *task_of(struct text_tasks *tasks, const struct line *line)
{
	if (line->tid == 0 || line->tid == TID_UNKNOWN || line->comm.size == 0)
		return NULL;
	if (!tasks->latest || tasks->latest->tid != line->tid)
		tasks->latest = table_put_evicting(tasks->table, &line->tid);

	struct named_task *task = tasks->latest;

	task->pid = task->pid ?: line->pid;
	if (task->read.length == 0)
		task->read = task->current = comm_of(line->comm, line->comm_may_be_cut);
	return task;
}

void text_tasks_meet(struct text_tasks *tasks, const struct line *line)
{
	(void)task_of(tasks, line);
}

void text_tasks_complete(struct text_tasks *tasks, const struct event *event)
{
	struct named_task *task = tasks->latest;
	struct bytes name = event->type == EVENT_SWITCH ? event->old_name : event->name;
	bool names_itself = event->type == EVENT_SWITCH ||
			    (event->type == EVENT_RENAME && (event->task ?: event->tid) == event->tid);

	if (names_itself && task && task->tid == event->tid && task->read.may_be_cut &&
	    starts_with(name, (struct bytes){ task->read.text, task->read.length }))
		task->read = task->current = comm_of(name, false);
}

bool text_tasks_rename(struct text_tasks *tasks, const struct line *line)
{
	struct named_task *task = task_of(tasks, line);

	if (!task || (starts_with((struct bytes){ task->read.text, task->read.length }, line->comm) &&
		      (line->comm_may_be_cut || task->read.length == line->comm.size)))
		return false;
	task->read = comm_of(line->comm, line->comm_may_be_cut);
	return true;
}

void text_tasks_follow(struct text_tasks *tasks, const struct event *event)
{
	struct named_task *task =
		table_find(tasks->table, &(uint32_t){ (uint32_t)event->task ?: event->tid });

	/* Where the event does not say whom it renamed, only the task's own lines tell. */
	if (task)
		task->current =
			!event->task && event->old_name.data ? task->read : comm_of(event->name, false);
}

bool text_tasks_describe(const struct text_tasks *tasks, uint32_t tid, struct task_facts *facts)
{
	const struct named_task *task = table_find(tasks->table, &tid);

	if (!task)
		return false;
	facts->pid = task->pid;
	*(char *)mempcpy(facts->comm, task->current.text, task->current.length) = '\0';
	return true;
}

bool text_tasks_any_cut(const struct text_tasks *tasks)
{
	TABLE_FOREACH (struct named_task, task, tasks->table)
		if (task->read.may_be_cut)
			return true;
	return false;
}
