// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/tasks.h"

#include <linux/sched.h>

#include "common/base/table.h"
#include "common/base/times.h"
#include "daemon/analysis/renames.h"

/* Past it the oldest task is forgotten, and looked up again if it sends. */
#define TASKS_MAX 131072
/* A task still sends after its exit event, as it wakes its parent. */
#define EXITED_MAX 1024

/* Forks that are under way at one time, and how long one can take. */
#define FORKING_MAX 256
#define FORK_MAX_NS NSEC_PER_SEC

#define RECENT_TASKS 1024U

/* A fork into a cgroup has no move event. If the cgroup was empty, it reports its first task just before. */
struct populated {
	uint64_t parent_tid;
	uint64_t time_ns;
	struct owner owner;
};

/* From an exit event that is yet to be handled, for a task that /proc no longer has. */
struct last_name {
	uint64_t tid;
	const char *comm;
};

struct tasks {
	struct names *names;
	const struct host *host;
	struct table *living, *exited, *populated, *last_names;
	struct renames *renames;
	/* Whether any rename has come that named no task. */
	bool renames_are_vague;
	/* Of the latest event that named a task. */
	uint64_t now_ns;
	struct task idle;
	/* The latest answer; most events come from the task that made the one before. */
	struct task *latest;
	/* By the low bits of a tid, its task in `living`, or NULL. */
	struct task *recent[RECENT_TASKS];
	/* An EVENT_LOSS waits to be handled, after which every task has to be looked up. */
	bool loss_is_ahead;
	bool has_pods;
};

struct tasks *tasks_new(struct names *names, const struct host *host)
{
	struct tasks *tasks = NEW(struct tasks, 1);

	tasks->names = names;
	tasks->host = host;
	tasks->living = table_new(sizeof(uint32_t), sizeof(struct task), TASKS_MAX);
	tasks->exited = table_new(sizeof(uint32_t), sizeof(struct task), EXITED_MAX);
	tasks->populated = table_new(sizeof(uint64_t), sizeof(struct populated), FORKING_MAX);
	tasks->last_names = table_new(sizeof(uint64_t), sizeof(struct last_name), EXITED_MAX);
	tasks->renames = renames_new();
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
	table_free(tasks->last_names);
	renames_free(tasks->renames);
	free(tasks);
}

static struct owner owner_of_path(struct tasks *tasks, struct bytes path)
{
	struct owner owner = owner_from_bytes(tasks->names, path);

	tasks->has_pods |= owner.pod != NULL;
	return owner;
}

static struct owner owner_in(struct tasks *tasks, const struct task_facts *facts)
{
	return owner_of_path(tasks,
			     (struct bytes){ *facts->cgroup ? facts->cgroup : NULL, sizeof(facts->cgroup) });
}

static void set_name(const struct tasks *tasks, struct task *task, const char *comm)
{
	task->comm = comm;
	task->comm_is_firm = true;
	task->named_ns = tasks->now_ns;
	task->doubted_comm = NULL;
}

static void set_facts(struct tasks *tasks, uint32_t tid, const struct task_facts *facts)
{
	struct task *task = tasks->latest = table_put_evicting(tasks->living, &tid);

	task->pid = facts->pid;
	task->has_threads = facts->has_threads;
	task->is_kernel_thread = facts->is_kernel_thread;
	task->owner = owner_in(tasks, facts);
	set_name(tasks, task, names_intern_bytes(tasks->names, facts->comm, sizeof(facts->comm)));
}

static void doubt_name(struct tasks *tasks, struct task *task)
{
	if (!task->comm || !renames_took_away(tasks->renames, task->pid, task->comm, task->named_ns))
		return;
	task->doubted_comm = TAKE(task->comm);
	task->comm_is_firm = false;
	task->awaits_lookup = true;
}

void tasks_add(struct tasks *tasks, uint32_t tid, const struct task_facts *facts)
{
	struct task *known = table_find(tasks->living, &tid);

	if (!known) {
		set_facts(tasks, tid, facts);
		return;
	}
	known->has_threads |= facts->has_threads;
	known->is_kernel_thread |= facts->is_kernel_thread;
}

void tasks_list(struct tasks *tasks, task_visitor *visit, void *context)
{
	struct task_facts facts;

	TABLE_FOREACH (struct task, task, tasks->living) {
		doubt_name(tasks, task);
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

/*
 * The host's answer is from later than the event. It holds for the event only if it is the name that the task
 * had, or one that was given out since: any other is from a rename that is yet to come.
 */
static void settle_doubt(struct tasks *tasks, struct task *task)
{
	const struct last_name *last = table_find(tasks->last_names, &(uint64_t){ task->tid });
	const char *comm = last ? last->comm : NULL;
	struct task_facts facts = { 0 };

	if (!comm && tasks->host->describe_task(tasks->host->context, task->tid, &facts))
		comm = names_intern_bytes(tasks->names, facts.comm, sizeof(facts.comm));
	if (comm &&
	    (comm == task->doubted_comm || renames_gave(tasks->renames, task->pid, comm, task->named_ns)))
		set_name(tasks, task, comm);
	task->awaits_lookup = comm && task->doubted_comm;
}

__attribute__((noinline)) static struct task *look_for(struct tasks *tasks, uint32_t tid)
{
	struct task *task = tasks->latest;

	if (tid == 0)
		return &tasks->idle;
	if (task->tid != tid) {
		task = tasks->recent[tid % RECENT_TASKS] = table_find(tasks->living, &tid);
		if (!task && !(task = table_find(tasks->exited, &tid)))
			return NULL;
	}
	if (tasks->renames_are_vague)
		doubt_name(tasks, task);
	return tasks->latest = task;
}

/* An evicted task's entry goes to another at once, so the tid shows whether a recent one is still there. */
struct task *tasks_find_known(struct tasks *tasks, uint32_t tid)
{
	struct task *task = tasks->latest->tid == tid ? tasks->latest : tasks->recent[tid % RECENT_TASKS];

	if (!task || task->tid != tid || tid == 0 || tasks->renames_are_vague)
		return look_for(tasks, tid);
	return tasks->latest = task;
}

__attribute__((noinline)) static struct task *settle_or_add(struct tasks *tasks, uint32_t tid,
							    struct task *task)
{
	if (task && task->doubted_comm && !tasks->host->prepare_task)
		settle_doubt(tasks, task);
	if (task)
		return task;
	if (!tasks->host->prepare_task)
		return tasks->latest = ask_host(tasks, tid);
	/* Its event could not wait for the host. A later one may. */
	task = tasks->latest = table_put_evicting(tasks->living, &tid);
	task->awaits_lookup = true;
	return task;
}

struct task *tasks_find(struct tasks *tasks, uint32_t tid)
{
	struct task *task = tasks_find_known(tasks, tid);

	return task && !task->doubted_comm ? task : settle_or_add(tasks, tid, task);
}

static bool needs_lookup(struct tasks *tasks, uint32_t tid)
{
	const struct task *task = tasks_find_known(tasks, tid);

	return !task || task->awaits_lookup;
}

enum lookup tasks_prepare(struct tasks *tasks, uint32_t tid, uint64_t time_ns)
{
	struct task *task = tasks_find_known(tasks, tid);

	if (task && !task->awaits_lookup)
		return LOOKUP_DONE;

	enum lookup lookup = tasks->host->prepare_task(tasks->host->context, tid, time_ns);

	if (lookup != LOOKUP_DONE)
		return lookup;
	if (task && task->doubted_comm) {
		settle_doubt(tasks, task);
	} else {
		tasks->latest = ask_host(tasks, tid);
		tasks->latest->awaits_lookup = false;
	}
	return LOOKUP_DONE;
}

static enum lookup prepare_child(struct tasks *tasks, const struct event *fork)
{
	const struct host *host = tasks->host;

	return host->prepare_task ? host->prepare_task(host->context, (uint32_t)fork->task, fork->time_ns)
				  : LOOKUP_DONE;
}

enum lookup tasks_prepare_fork(struct tasks *tasks, const struct event *event)
{
	return event->flags & CLONE_INTO_CGROUP ? prepare_child(tasks, event) : LOOKUP_DONE;
}

void tasks_expect(struct tasks *tasks, uint32_t tid, uint64_t time_ns)
{
	if (tid && (tasks->loss_is_ahead || needs_lookup(tasks, tid)))
		tasks->host->expect_task(tasks->host->context, tid, time_ns);
}

static const char *intern(struct tasks *tasks, struct bytes name)
{
	return names_intern_bytes(tasks->names, name.data, name.size);
}

void tasks_look_ahead(struct tasks *tasks, const struct event *event)
{
	tasks->loss_is_ahead |=
		event->type == EVENT_LOSS && event->detail == CLASS_SENT && !tasks->host->source_tells_tasks;
	if (event->type != EVENT_EXIT || !event->name.data || !tasks->renames_are_vague)
		return;

	struct last_name *last = table_put_evicting(tasks->last_names, &(uint64_t){ event->tid });

	last->comm = intern(tasks, event->name);
}

static struct owner *find_owner(struct tasks *tasks, uint32_t tid)
{
	struct task *task = tasks_find(tasks, tid);

	if (task->pid == tid)
		return &task->owner;

	/* The first thread need not be the last to exit. */
	struct task *leader = table_find(tasks->living, &task->pid) ?: table_find(tasks->exited, &task->pid);

	return leader && leader->moved_ns > MAX(task->moved_ns, task->told_ns) ? &leader->owner
									       : &task->owner;
}

struct owner tasks_owner(struct tasks *tasks, uint32_t tid)
{
	struct owner *owner = find_owner(tasks, tid);

	if (owner_lacks_names(owner))
		owner_ask_names(owner, tasks->names, tasks->host);
	return *owner;
}

struct names *tasks_names(const struct tasks *tasks)
{
	return tasks->names;
}

bool tasks_have_pods(const struct tasks *tasks)
{
	return tasks->has_pods;
}

const struct host *tasks_host(const struct tasks *tasks)
{
	return tasks->host;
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
	populated->owner = owner_of_path(tasks, event->name);
}

static void handle_move(struct tasks *tasks, const struct event *event)
{
	if (event->token != tasks->host->cgroup_hierarchy || event->task == 0)
		return;

	struct task *task = tasks_find(tasks, (uint32_t)event->task);

	(void)take_populated(tasks, event);
	task->owner = owner_of_path(tasks, event->name);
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
	bool is_thread = event->flags & CLONE_THREAD;
	struct task *parent = tasks_find(tasks, event->tid);
	struct task child = { .tid = tid,
			      .pid = is_thread ? parent->pid : tid,
			      .awaits_lookup = parent->awaits_lookup && !parent->doubted_comm,
			      .has_threads = is_thread,
			      .is_kernel_thread = event->tid == KTHREADD_TID,
			      .moved_ns = event->time_ns };

	parent->has_threads |= is_thread;
	child.owner = owner_of_child(tasks, event);
	set_name(tasks, &child, intern(tasks, event->name));
	tasks->latest = table_put_evicting(tasks->living, &tid);
	*tasks->latest = child;
}

/* A source that knows no processes still tells, by the old name, that it was another task. */
static bool may_be_for_other(const struct task *renamer, const char *old_comm)
{
	return renamer->has_threads || (!renamer->pid && renamer->comm && renamer->comm != old_comm);
}

static void handle_rename(struct tasks *tasks, const struct event *event)
{
	uint32_t tid = (uint32_t)event->task ?: event->tid;
	struct task *task = tasks_find(tasks, tid);
	const char *comm = intern(tasks, event->name);
	const char *old_comm = !event->task && event->old_name.data ? intern(tasks, event->old_name) : NULL;

	if (tid == 0)
		return;
	if (!old_comm || !may_be_for_other(task, old_comm)) {
		set_name(tasks, task, comm);
		return;
	}
	tasks->renames_are_vague = true;
	if (!renames_add(tasks->renames, task->pid, old_comm, comm, event->time_ns))
		tasks_forget(tasks);
}

static void handle_exit(struct tasks *tasks, const struct event *event)
{
	struct task *task = table_find(tasks->living, &event->tid);
	struct last_name *last = table_find(tasks->last_names, &(uint64_t){ event->tid });

	if (last)
		table_remove(tasks->last_names, last);
	if (!task)
		return;
	if (tasks->renames_are_vague && event->name.data) {
		set_name(tasks, task, intern(tasks, event->name));
		task->awaits_lookup = false;
	}
	task->ended_ns = event->time_ns;
	tasks->latest = table_put_evicting(tasks->exited, &event->tid);
	table_touch(tasks->exited, tasks->latest);
	*tasks->latest = *task;
	tasks->recent[event->tid % RECENT_TASKS] = NULL;
	table_remove(tasks->living, task);
}

static void handle_told(struct tasks *tasks, const struct event *event)
{
	uint32_t tid = (uint32_t)event->task;

	if (tid == 0)
		return;

	/* Otherwise the number of a task that has ended has gone to a new one. */
	struct task *task = event->flags & TOLD_EXITING ? tasks_find_known(tasks, tid) : NULL;

	task = tasks->latest = task ?: table_put_evicting(tasks->living, &tid);
	if (task->pid && task->pid != event->token)
		*task = (struct task){ .tid = tid };
	task->pid = (uint32_t)event->token;
	task->is_kernel_thread = event->flags & TOLD_KERNEL_THREAD;
	task->awaits_lookup = false;
	task->owner = owner_of_path(tasks, event->old_name);
	task->told_ns = event->time_ns;
	set_name(tasks, task, intern(tasks, event->name));
}

/* A switch shows a name but no later rename, so it only names tasks that nothing else does. */
static void glimpse_name(struct tasks *tasks, uint32_t tid, struct bytes name)
{
	struct task *task = tasks_find(tasks, tid);

	if (task->doubted_comm) {
		set_name(tasks, task, intern(tasks, name));
		task->awaits_lookup = false;
	} else if (!task->comm_is_firm) {
		task->comm = intern(tasks, name);
	}
}

void tasks_handle(struct tasks *tasks, const struct event *event)
{
	tasks->now_ns = event->time_ns;
	switch (event->type) {
	case EVENT_TASK:
		handle_told(tasks, event);
		break;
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
	memset(tasks->recent, 0, sizeof(tasks->recent));
	table_clear(tasks->exited);
	table_clear(tasks->populated);
	table_clear(tasks->last_names);
	renames_clear(tasks->renames);
	tasks->loss_is_ahead = false;
	tasks->latest = &tasks->idle;
}

static void mark_table(const struct table *table)
{
	TABLE_FOREACH (struct task, task, table) {
		names_mark(task->comm);
		names_mark(task->doubted_comm);
		names_mark(task->vcpu.vm);
		names_mark(task->vcpu.number);
		names_mark(task->vcpu.judged_comm);
		owner_mark_names(&task->owner);
	}
}

void tasks_mark_names(const struct tasks *tasks)
{
	mark_table(tasks->living);
	mark_table(tasks->exited);
	renames_mark_names(tasks->renames);
	TABLE_FOREACH (struct last_name, last, tasks->last_names)
		names_mark(last->comm);
	TABLE_FOREACH (struct populated, populated, tasks->populated)
		owner_mark_names(&populated->owner);
}
