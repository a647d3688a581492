// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/tasks.h"

#include <linux/sched.h>

#include "common/base/table.h"
#include "common/base/times.h"

/* Past it the oldest task is forgotten, and looked up again if it sends. */
#define TASKS_MAX 131072
/* A task still sends after its exit event, as it wakes its parent. */
#define EXITED_MAX 1024

/* Forks that are under way at one time, and how long one can take. */
#define FORKING_MAX 256
#define FORK_MAX_NS NSEC_PER_SEC

/* A fork into a cgroup has no move event. If the cgroup was empty, it reports its first task just before. */
struct populated {
	uint64_t parent_tid;
	uint64_t time_ns;
	struct owner owner;
};

struct tasks {
	struct names *names;
	const struct host *host;
	struct table *living, *exited, *populated;
	struct task idle;
	/* The latest answer; most events come from the task that made the one before. */
	struct task *latest;
	/* An EVENT_LOSS waits to be handled, after which every task has to be looked up. */
	bool loss_is_ahead;
};

struct tasks *tasks_new(struct names *names, const struct host *host)
{
	struct tasks *tasks = NEW(struct tasks, 1);

	tasks->names = names;
	tasks->host = host;
	tasks->living = table_new(sizeof(uint32_t), sizeof(struct task), TASKS_MAX);
	tasks->exited = table_new(sizeof(uint32_t), sizeof(struct task), EXITED_MAX);
	tasks->populated = table_new(sizeof(uint64_t), sizeof(struct populated), FORKING_MAX);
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
	table_free(tasks->populated);
	free(tasks);
}

static struct owner owner_in(struct tasks *tasks, const struct task_facts *facts)
{
	return *facts->cgroup ? owner_from_cgroup(tasks->names, facts->cgroup) : (struct owner){ 0 };
}

static void set_facts(struct tasks *tasks, uint32_t tid, const struct task_facts *facts)
{
	struct task *task = tasks->latest = table_put_evicting(tasks->living, &tid);

	task->pid = facts->pid;
	task->owner = owner_in(tasks, facts);
	task->comm = names_intern_bytes(tasks->names, facts->comm, sizeof(facts->comm));
	task->comm_is_firm = true;
}

void tasks_add(struct tasks *tasks, uint32_t tid, const struct task_facts *facts)
{
	if (!table_find(tasks->living, &tid))
		set_facts(tasks, tid, facts);
}

void tasks_list(struct tasks *tasks, task_visitor *visit, void *context)
{
	struct task_facts facts;

	TABLE_FOREACH (struct task, task, tasks->living) {
		if (!task->comm_is_firm)
			continue;
		facts.pid = task->pid;
		(void)snprintf(facts.comm, sizeof(facts.comm), "%s", task->comm);
		(void)snprintf(facts.cgroup, sizeof(facts.cgroup), "%s",
			       tasks_owner(tasks, task->tid).cgroup ?: "");
		visit(context, task->tid, &facts);
	}
}

static struct task *ask_host(struct tasks *tasks, uint32_t tid)
{
	struct task_facts facts = { 0 };

	if (tasks->host->describe_task(tasks->host->context, tid, &facts))
		set_facts(tasks, tid, &facts);
	return table_put_evicting(tasks->living, &tid);
}

static struct task *find_known(struct tasks *tasks, uint32_t tid)
{
	if (tid == 0)
		return &tasks->idle;
	if (tasks->latest->tid == tid)
		return tasks->latest;

	struct task *task = table_find(tasks->living, &tid) ?: table_find(tasks->exited, &tid);

	if (task)
		tasks->latest = task;
	return task;
}

struct task *tasks_find(struct tasks *tasks, uint32_t tid)
{
	struct task *task = find_known(tasks, tid);

	if (task)
		return task;
	if (!tasks->host->prepare_task)
		return tasks->latest = ask_host(tasks, tid);
	/* Its event could not wait for the host. A later one may. */
	task = tasks->latest = table_put_evicting(tasks->living, &tid);
	task->awaits_lookup = true;
	return task;
}

static bool needs_lookup(struct tasks *tasks, uint32_t tid)
{
	const struct task *task = find_known(tasks, tid);

	return !task || task->awaits_lookup;
}

bool tasks_prepare(struct tasks *tasks, uint32_t tid, uint64_t time_ns)
{
	if (!needs_lookup(tasks, tid))
		return true;

	enum lookup lookup = tasks->host->prepare_task(tasks->host->context, tid, time_ns);

	if (lookup == LOOKUP_DONE) {
		tasks->latest = ask_host(tasks, tid);
		tasks->latest->awaits_lookup = false;
	}
	return lookup != LOOKUP_RUNNING;
}

static enum lookup prepare_child(struct tasks *tasks, const struct event *fork)
{
	const struct host *host = tasks->host;

	return host->prepare_task ? host->prepare_task(host->context, (uint32_t)fork->task, fork->time_ns)
				  : LOOKUP_DONE;
}

bool tasks_prepare_fork(struct tasks *tasks, const struct event *event)
{
	return !(event->flags & CLONE_INTO_CGROUP) || prepare_child(tasks, event) != LOOKUP_RUNNING;
}

void tasks_expect(struct tasks *tasks, uint32_t tid, uint64_t time_ns)
{
	if (tid && (tasks->loss_is_ahead || needs_lookup(tasks, tid)))
		tasks->host->expect_task(tasks->host->context, tid, time_ns);
}

void tasks_expect_loss(struct tasks *tasks)
{
	tasks->loss_is_ahead = true;
}

static const char *intern(struct tasks *tasks, struct bytes name)
{
	return names_intern_bytes(tasks->names, name.data, name.size);
}

struct owner tasks_owner(struct tasks *tasks, uint32_t tid)
{
	const struct task *task = tasks_find(tasks, tid);

	if (task->pid == tid)
		return task->owner;

	/* The first thread need not be the last to exit. */
	const struct task *leader =
		table_find(tasks->living, &task->pid) ?: table_find(tasks->exited, &task->pid);

	return leader && leader->moved_ns > task->moved_ns ? leader->owner : task->owner;
}

static struct owner owner_at(struct tasks *tasks, struct bytes path)
{
	AUTO(string) text = must(strndup(path.data, path.size));

	return owner_from_cgroup(tasks->names, text);
}

/* The cgroup that the running task has just given its first task, if any. */
static struct owner take_populated(struct tasks *tasks, const struct event *event)
{
	struct populated *populated = table_find(tasks->populated, &(uint64_t){ event->tid });
	struct owner owner = { 0 };

	if (populated && event->time_ns - populated->time_ns < FORK_MAX_NS)
		owner = populated->owner;
	if (populated)
		table_remove(tasks->populated, populated);
	return owner;
}

static void handle_populated(struct tasks *tasks, const struct event *event)
{
	if (event->flags != 1 || event->token != tasks->host->cgroup_hierarchy)
		return;

	struct populated *populated = table_put_evicting(tasks->populated, &(uint64_t){ event->tid });

	/* Further reports are of the cgroup's ancestors. */
	if (populated->time_ns && event->time_ns - populated->time_ns < FORK_MAX_NS)
		return;
	populated->time_ns = event->time_ns;
	populated->owner = owner_at(tasks, event->name);
}

static void handle_move(struct tasks *tasks, const struct event *event)
{
	if (event->token != tasks->host->cgroup_hierarchy || event->task == 0)
		return;

	struct task *task = tasks_find(tasks, (uint32_t)event->task);

	(void)take_populated(tasks, event);
	task->owner = owner_at(tasks, event->name);
	task->moved_ns = event->time_ns;
}

static struct owner owner_of_child(struct tasks *tasks, const struct event *event)
{
	struct owner owner = take_populated(tasks, event);

	if (!(event->flags & CLONE_INTO_CGROUP))
		return tasks_owner(tasks, event->tid);
	if (owner.cgroup)
		return owner;

	struct task_facts facts = { 0 };

	if (prepare_child(tasks, event) == LOOKUP_DONE)
		(void)tasks->host->describe_task(tasks->host->context, (uint32_t)event->task, &facts);
	return owner_in(tasks, &facts);
}

static void handle_fork(struct tasks *tasks, const struct event *event)
{
	uint32_t tid = (uint32_t)event->task;
	struct task child = *tasks_find(tasks, event->tid);

	child.tid = tid;
	child.owner = owner_of_child(tasks, event);
	child.moved_ns = event->time_ns;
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
	case EVENT_CGROUP_MOVE:
		handle_move(tasks, event);
		break;
	case EVENT_CGROUP_POPULATED:
		handle_populated(tasks, event);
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
	table_clear(tasks->populated);
	tasks->loss_is_ahead = false;
	tasks->latest = &tasks->idle;
}

static void mark_table(const struct table *table)
{
	TABLE_FOREACH (struct task, task, table) {
		names_mark(task->comm);
		owner_mark_names(&task->owner);
	}
}

void tasks_mark_names(const struct tasks *tasks)
{
	mark_table(tasks->living);
	mark_table(tasks->exited);
	TABLE_FOREACH (struct populated, populated, tasks->populated)
		owner_mark_names(&populated->owner);
}
