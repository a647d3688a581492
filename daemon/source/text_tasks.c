// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/text_tasks.h"

#include "common/table.h"

/* Past it the oldest task is forgotten until its next line. */
#define TEXT_TASKS_MAX 131072

struct named_task {
	uint32_t tid, pid;
	bool may_be_cut;
	uint8_t length;
	char comm[sizeof(((struct task_facts *)NULL)->comm) - 1];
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

static void set_name(struct named_task *task, struct bytes name, bool may_be_cut)
{
	task->length = (uint8_t)MIN(name.size, sizeof(task->comm));
	task->may_be_cut = may_be_cut;
	memcpy(task->comm, name.data, task->length);
}

static struct named_task *task_of(struct text_tasks *tasks, const struct line *line)
{
	if (line->tid == 0 || line->tid == TID_UNKNOWN || line->comm.size == 0)
		return NULL;
	if (!tasks->latest || tasks->latest->tid != line->tid)
		tasks->latest = table_put_evicting(tasks->table, &line->tid);
	tasks->latest->pid = line->pid ?: tasks->latest->pid;
	return tasks->latest;
}

void text_tasks_meet(struct text_tasks *tasks, const struct line *line)
{
	struct named_task *task = task_of(tasks, line);

	if (task && task->length == 0)
		set_name(task, line->comm, line->comm_may_be_cut);
}

void text_tasks_complete(struct text_tasks *tasks, const struct event *event)
{
	struct named_task *task = tasks->latest;
	struct bytes name = event->type == EVENT_SWITCH ? event->old_name : event->name;
	bool names_itself = event->type == EVENT_SWITCH ||
			    (event->type == EVENT_RENAME && (event->task ?: event->tid) == event->tid);

	if (names_itself && task && task->tid == event->tid && task->may_be_cut &&
	    name.size >= task->length && memcmp(name.data, task->comm, task->length) == 0)
		set_name(task, name, false);
}

bool text_tasks_rename(struct text_tasks *tasks, const struct line *line)
{
	struct named_task *task = task_of(tasks, line);
	size_t length = MIN(line->comm.size, sizeof(task->comm));

	if (!task || ((line->comm_may_be_cut ? task->length >= length : task->length == length) &&
		      memcmp(task->comm, line->comm.data, length) == 0))
		return false;
	set_name(task, line->comm, line->comm_may_be_cut);
	return true;
}

bool text_tasks_describe(const struct text_tasks *tasks, uint32_t tid, struct task_facts *facts)
{
	const struct named_task *task = table_find(tasks->table, &tid);

	if (!task)
		return false;
	facts->pid = task->pid;
	*(char *)mempcpy(facts->comm, task->comm, task->length) = '\0';
	return true;
}

bool text_tasks_any_cut(const struct text_tasks *tasks)
{
	TABLE_FOREACH (struct named_task, task, tasks->table)
		if (task->may_be_cut)
			return true;
	return false;
}
