// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/waiters.h"

#define LOOK_INTERVAL_NS NSEC_PER_SEC

void waiter_note_queue(const struct blame *blame, struct pending *pending, const struct event *event)
{
	if (event->context != CONTEXT_TASK)
		pending->hit.waiter = WAITER_NONE;
	if (event->context != CONTEXT_TASK || !event_tells_context(event))
		return;
	pending->queuer = event->tid;
	pending->queuer_item = blame_item_of(blame, event->tid);
	pending->next_look_ns = event->time_ns + WORK_WAITING_NS;
}

static void ask_host(const struct host *host, struct pending *pending, uint64_t now_ns)
{
	struct task_facts facts = { 0 };

	if (now_ns < pending->next_look_ns ||
	    host->prepare_task(host->context, pending->queuer, pending->next_look_ns) != LOOKUP_DONE)
		return;
	(void)host->describe_task(host->context, pending->queuer, &facts);
	pending->hit.waiter = facts.is_blocked ? WAITER_HANGS : WAITER_NONE;
	pending->next_look_ns = now_ns + LOOK_INTERVAL_NS;
}

/* A capture tells only if it has the task switches of the sender's CPU. */
static void judge_by_switches(const struct task *task, struct pending *pending)
{
	if (task && task->stay.slept_ns >= pending->hit.time_ns)
		pending->hit.waiter = task->stay.state == STAY_BLOCKS ? WAITER_HANGS : WAITER_NONE;
}

void waiter_look(const struct basics *basics, const struct blame *blame, struct pending *pending,
		 uint64_t now_ns)
{
	if (!pending->queuer || pending->hit.waiter == WAITER_NONE)
		return;

	const struct task *task = tasks_find_known(basics->tasks, pending->queuer);
	uint64_t item = blame_item_of(blame, pending->queuer);

	if ((task && task->ended_ns) || (item && item != pending->queuer_item))
		pending->hit.waiter = WAITER_NONE;
	else if (basics->host.prepare_task)
		ask_host(&basics->host, pending, now_ns);
	else
		judge_by_switches(task, pending);
}
