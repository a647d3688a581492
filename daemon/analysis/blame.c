// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Who is behind an event. A kworker acts for whoever queued its work item, and a delayed item's timer
 * for whoever armed it, so the origin is carried along: arm -> expire -> queue -> execute.
 */
#include "daemon/analysis/internal.h"

/* Items and timers that are waiting. Past it the oldest loses its origin, and its kworker is the sender. */
#define WAITING_MAX 16384
#define RUNNING_MAX 4096
/* Work that queues work can go round for ever; whoever started that is not the cause of every turn. */
#define HOPS_MAX 4

/* A work item or a timer, by its address. */
struct waiting_origin {
	uint64_t token, target;
	struct origin origin;
};

/* By the kworker's tid. */
struct running_work {
	uint64_t tid;
	const char *function;
	/* Its `known` is false if the queue event was not seen. */
	struct origin origin;
};

void blame_init(struct analysis *analysis)
{
	analysis->armed = table_new(sizeof(uint64_t), sizeof(struct waiting_origin), WAITING_MAX);
	analysis->queued = table_new(sizeof(uint64_t), sizeof(struct waiting_origin), WAITING_MAX);
	analysis->running = table_new(sizeof(uint64_t), sizeof(struct running_work), RUNNING_MAX);
}

void blame_destroy(struct analysis *analysis)
{
	table_free(analysis->armed);
	table_free(analysis->queued);
	table_free(analysis->running);
}

void blame_forget(struct analysis *analysis)
{
	table_clear(analysis->armed);
	table_clear(analysis->queued);
	table_clear(analysis->running);
}

static struct origin task_origin(struct analysis *analysis, uint32_t tid)
{
	struct owner owner = tasks_owner(analysis->tasks, tid);
	const struct task *task = tasks_find(analysis->tasks, tid);

	return (struct origin){
		.known = true, .comm = task->comm, .owner = owner, .pid = task->pid, .tid = task->tid
	};
}

static const struct running_work *running_work(const struct analysis *analysis, const struct event *event)
{
	return event->context == CONTEXT_TASK ? table_find(analysis->running, &(uint64_t){ event->tid })
					      : NULL;
}

struct origin blame_event(struct analysis *analysis, const struct event *event)
{
	/* The task under an interrupt is innocent. */
	if (event->context != CONTEXT_TASK)
		return (struct origin){ .known = true, .comm = analysis->interrupt_comms[event->context] };

	const struct running_work *work = running_work(analysis, event);
	bool acts_for_other = work && work->origin.known && event->context_basis != CONTEXT_NOT_KNOWN;
	struct origin origin = acts_for_other ? work->origin : task_origin(analysis, event->tid);

	origin.via = work ? work->function : NULL;
	origin.hops += work != NULL;
	return origin;
}

static struct origin take_origin(struct table *table, uint64_t token)
{
	struct waiting_origin *waiting = table_find(table, &token);
	struct origin origin = waiting ? waiting->origin : (struct origin){ 0 };

	if (waiting)
		table_remove(table, waiting);
	return origin;
}

static void keep_origin(struct table *table, const struct event *event, const struct origin *origin)
{
	struct waiting_origin *waiting = table_put_evicting(table, &event->token);

	waiting->target = event->target;
	waiting->origin = *origin;
	/* What may be a bystander is not blamed for later hits too. */
	waiting->origin.known &= event->context_basis != CONTEXT_NOT_KNOWN;
}

uint64_t blame_queued_on(const struct analysis *analysis, uint64_t token)
{
	const struct waiting_origin *waiting = table_find(analysis->queued, &token);

	return waiting ? waiting->target : UINT64_MAX;
}

struct origin blame_queue_work(struct analysis *analysis, const struct event *event)
{
	struct origin *expired = &analysis->cpus[event->cpu].expired;
	bool from_timer = event->context == CONTEXT_SOFTIRQ && expired->known;
	struct origin origin = from_timer ? *expired : blame_event(analysis, event);
	struct origin passed_on = origin;

	if (event->context == CONTEXT_SOFTIRQ) {
		expired->known = false;
		/* It may be a timer that was armed unseen, which would make [softirq] a guess. */
		passed_on.known = from_timer;
	}
	keep_origin(analysis->queued, event, &passed_on);
	return origin;
}

static void start_work(struct analysis *analysis, const struct event *event)
{
	struct running_work *work = table_put_evicting(analysis->running, &(uint64_t){ event->tid });

	work->function = functions_find(analysis->functions, event->function).name;
	work->origin = take_origin(analysis->queued, event->token);
	/* An item that queued itself runs on the kernel's own account. */
	if (work->origin.hops >= HOPS_MAX || (work->function && work->origin.via == work->function))
		work->origin = (struct origin){ 0 };
}

void blame_handle(struct analysis *analysis, const struct event *event)
{
	struct running_work *work;
	struct origin origin;

	switch (event->type) {
	case EVENT_TIMER_START:
		if (functions_find(analysis->functions, event->function).role != ROLE_DELAYED_WORK_TIMER)
			break;
		origin = blame_event(analysis, event);
		keep_origin(analysis->armed, event, &origin);
		break;
	case EVENT_TIMER_EXPIRE:
		analysis->cpus[event->cpu].expired = take_origin(analysis->armed, event->token);
		break;
	case EVENT_WORK_START:
		start_work(analysis, event);
		break;
	default:
		if ((work = table_find(analysis->running, &(uint64_t){ event->tid })))
			table_remove(analysis->running, work);
		break;
	}
}

static void mark_origin(const struct origin *origin)
{
	names_mark(origin->comm);
	owner_mark_names(&origin->owner);
}

void blame_mark_names(const struct analysis *analysis)
{
	TABLE_FOREACH (struct waiting_origin, armed, analysis->armed)
		mark_origin(&armed->origin);
	TABLE_FOREACH (struct waiting_origin, queued, analysis->queued)
		mark_origin(&queued->origin);
	TABLE_FOREACH (struct running_work, work, analysis->running)
		mark_origin(&work->origin);
	for (unsigned int cpu = 0; cpu < analysis->n_cpus; cpu++)
		mark_origin(&analysis->cpus[cpu].expired);
}
