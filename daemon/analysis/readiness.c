// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/readiness.h"

#include "daemon/analysis/vcpus.h"

/* The others never lead to the running task's name, and most come from tasks that send nothing. */
static bool involves_tasks(const struct event *event)
{
	switch (event->type) {
	case EVENT_FUNCTION_EXIT:
	case EVENT_WORK_START:
	case EVENT_WORK_END:
	case EVENT_KTHREAD_WORK_START:
	case EVENT_KTHREAD_WORK_END:
	case EVENT_TIMER_EXPIRE:
	case EVENT_TASK:
	case EVENT_ORIGIN:
	case EVENT_GUEST_WAIT:
	case EVENT_UNRECORDED:
	case EVENT_STACK:
	case EVENT_EXIT:
	case EVENT_LOSS:
	case EVENT_MIGRATE:
	case EVENT_IRQ_EXIT:
	case EVENT_SOFTIRQ_EXIT:
	case EVENT_CALLBACK_EXIT:
	case EVENT_TICK_STOP:
		return false;
	default:
		return true;
	}
}

static enum lookup both(enum lookup one, enum lookup other)
{
	return one == LOOKUP_RUNNING || other == LOOKUP_DONE ? one : other;
}

static enum lookup prepare_pod(const struct basics *basics, struct owner owner, uint64_t time_ns)
{
	return owner_lacks_names(&owner) && basics->host.prepare_pod
		       ? basics->host.prepare_pod(basics->host.context, owner.pod, owner.container, time_ns)
		       : LOOKUP_DONE;
}

/* Every new container has events, and few of them take part in a hit. */
static bool may_need_pod(const struct event *event)
{
	return event_type_makes_hits(event->type) || event->type == EVENT_SWITCH;
}

static enum lookup prepare_task(const struct basics *basics, uint32_t tid, const struct event *event)
{
	enum lookup lookup = tasks_prepare(basics->tasks, tid, event->time_ns);
	struct task *task = lookup == LOOKUP_DONE ? tasks_find_known(basics->tasks, tid) : NULL;

	if (task)
		lookup = vcpu_settle(basics->tasks, task, event->time_ns);
	if (task && may_need_pod(event) && tasks_have_pods(basics->tasks))
		lookup = both(lookup, prepare_pod(basics, tasks_owner(basics->tasks, tid), event->time_ns));
	return lookup;
}

/* Each look-up is started, even if an earlier one is not done. */
static enum lookup prepare_tasks(const struct basics *basics, const struct work_items *work,
				 const struct event *event)
{
	enum lookup lookup = prepare_task(basics, event->tid, event);
	uint32_t victim;

	if (event->type == EVENT_FORK)
		lookup = both(lookup, tasks_prepare_fork(basics->tasks, event));
	else if (event->task)
		lookup = both(lookup, prepare_task(basics, (uint32_t)event->task, event));
	if (event_type_makes_hits(event->type) && is_watched(basics, event->target) &&
	    work_running_task(work, (unsigned int)event->target, &victim))
		lookup = both(lookup, prepare_task(basics, victim, event));
	return lookup;
}

static bool may_be_in_module(const struct host *host, uint64_t address)
{
	return address && host->may_be_in_module(host->context, address);
}

static bool may_name_module(const struct basics *basics, const struct event *event)
{
	if (event->type != EVENT_STACK)
		return may_be_in_module(&basics->host, event->function) ||
		       may_be_in_module(&basics->host, event->callsite);
	for (size_t i = 0; i < stack_depth(basics->stacks, event); i++)
		if (may_be_in_module(&basics->host, stack_address(basics->stacks, event, i)))
			return true;
	return false;
}

/* Reading the symbols takes long, and few modules ever send an IPI, so it waits for an event that needs them.
 */
static enum lookup prepare_symbols(const struct basics *basics, const struct event *event)
{
	uint64_t module_ns = functions_unread_module_ns(basics->functions);

	if (!module_ns || !may_name_module(basics, event))
		return LOOKUP_DONE;

	enum lookup lookup = basics->host.prepare_symbols(basics->host.context, module_ns);

	if (lookup == LOOKUP_DONE) {
		functions_start_afresh(basics->functions, 0);
		stacks_forget(basics->stacks);
	}
	return lookup;
}

enum lookup readiness_for(const struct basics *basics, const struct work_items *work,
			  const struct event *event)
{
	if (!basics->host.prepare_task)
		return LOOKUP_DONE;

	enum lookup tasks = involves_tasks(event) ? prepare_tasks(basics, work, event) : LOOKUP_DONE;

	if (event->type == EVENT_ORIGIN && tasks_have_pods(basics->tasks))
		tasks = prepare_pod(basics, owner_from_bytes(basics->names, event->old_name), event->time_ns);
	return both(tasks, prepare_symbols(basics, event));
}

void get_ready_for(const struct basics *basics, const struct event *event)
{
	tasks_look_ahead(basics->tasks, event);
	if (!basics->host.prepare_task || !involves_tasks(event))
		return;
	tasks_expect(basics->tasks, event->tid, event->time_ns);
	if (event->type == EVENT_FORK)
		(void)tasks_prepare_fork(basics->tasks, event);
	else
		tasks_expect(basics->tasks, (uint32_t)event->task, event->time_ns);
}
