// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A hit's cause: first from its function alone, and again when its stack comes.
 *
 * Work that is queued on another CPU also wakes a kworker there and restarts the tick. Those hits would
 * each get a cause that only says "a wake-up", so they take the work's cause.
 */
#include "daemon/analysis/internal.h"

#define VERDICTS_MAX 16384
/* Hits of other senders between an event and its stack. */
#define SEARCH_MAX 1024

struct question {
	const char *function, *callsite, *via, *stack;
	uint64_t own;
};

struct verdict {
	struct question question;
	const char *cause;
};

void cause_init(struct analysis *analysis)
{
	analysis->verdicts = table_new(sizeof(struct question), sizeof(struct verdict), VERDICTS_MAX);
}

static const char *look_up(struct analysis *analysis, const struct hit *hit)
{
	const char *const *field = hit->sender.field;
	struct question question = { field[FIELD_FUNCTION], field[FIELD_CALLSITE], field[FIELD_VIA],
				     hit->stack, hit->pid && hit->pid == analysis->host.own_pid };
	struct verdict *verdict = table_find(analysis->verdicts, &question);

	if (!verdict) {
		struct evidence evidence = { question.function, question.callsite, question.via,
					     question.stack, question.own };

		verdict = table_put_evicting(analysis->verdicts, &question);
		verdict->cause = names_pin(analysis->names,
					   analysis->causes ? causes_match(analysis->causes, &evidence)
							    : CAUSE_UNKNOWN);
	}
	return verdict->cause;
}

static unsigned int escort_of(const struct analysis *analysis, const struct hit *hit)
{
	const char *function = hit->sender.field[FIELD_FUNCTION];

	if (function == analysis->wakeup)
		return ESCORT_WAKEUP;
	if (function == analysis->reschedule)
		return ESCORT_RESCHEDULE;
	return function == analysis->tick_kick ? ESCORT_TICK_KICK : 0;
}

/* The cause of the work that brought this hit, or NULL. Each kind of escort comes once for an item. */
static const char *claim_escort(struct analysis *analysis, struct pending *pending, const struct event *event)
{
	struct latest_work *work = &analysis->cpus[pending->hit.cpu].latest_work;
	unsigned int escort = escort_of(analysis, &pending->hit);
	bool on_target = event->cpu == pending->hit.cpu;

	if (!work->cause || !escort)
		return NULL;
	if (work->worker)
		return escort == ESCORT_TICK_KICK && on_target && event->context == CONTEXT_TASK &&
				       event->tid == work->worker &&
				       pending->hit.sender.field[FIELD_VIA] == work->function
			       ? work->cause
			       : NULL;

	/* An item that was cancelled or is stuck never starts, and must not claim what comes long after. */
	if (elapsed(work->time_ns, event->time_ns) > HOLD_NS)
		return NULL;

	bool any_context = event->context_basis == CONTEXT_NOT_KNOWN;
	bool by_queuer = event->cpu == work->sender_cpu && (any_context || event->context == work->context) &&
			 event->tid == work->tid;
	/* The target does the wake-up itself, in the interrupt that brings it. */
	bool by_wakeup = on_target && (any_context || event->context == CONTEXT_HARDIRQ) &&
			 (work->escorts & ESCORT_WAKEUP);

	if ((work->escorts & escort) || !(by_queuer || by_wakeup))
		return NULL;
	work->escorts |= escort;
	pending->escorts_on_trust = by_queuer;
	return work->cause;
}

void cause_assign(struct analysis *analysis, struct pending *pending, const struct event *event)
{
	struct hit *hit = &pending->hit;
	const char *of_work = claim_escort(analysis, pending, event);
	const char *cause = of_work ?: look_up(analysis, hit);

	hit->sender.field[FIELD_CAUSE] = cause;
	analysis->cpus[event->cpu].latest_hit_ns[event->context] = event->time_ns;
	if (hit->sender.field[FIELD_KIND] == analysis->kind_names[KIND_WORK])
		analysis->cpus[hit->cpu].latest_work = (struct latest_work){
			.cause = cause,
			.function = hit->sender.field[FIELD_FUNCTION],
			.time_ns = event->time_ns,
			.sender_cpu = event->cpu,
			.context = event->context,
			.tid = event->tid,
		};
	pending->is_escort = of_work;
}

void cause_note_work_start(struct analysis *analysis, const struct pending *pending, uint32_t worker)
{
	struct latest_work *work = &analysis->cpus[pending->hit.cpu].latest_work;

	if (work->time_ns == pending->hit.time_ns)
		work->worker = worker;
}

static void attach_stack(struct analysis *analysis, struct pending *pending, const char *stack)
{
	struct hit *hit = &pending->hit;
	struct latest_work *work = &analysis->cpus[hit->cpu].latest_work;

	hit->stack = stack;
	if (pending->is_escort && (!pending->escorts_on_trust || stack_has_frame(stack, "__queue_work")))
		return;
	hit->sender.field[FIELD_CAUSE] = look_up(analysis, hit);
	if (hit->sender.field[FIELD_KIND] == analysis->kind_names[KIND_WORK] && work->time_ns == hit->time_ns)
		work->cause = hit->sender.field[FIELD_CAUSE];
}

void cause_take_stack(struct analysis *analysis, const struct event *event)
{
	uint64_t *made_ns = &analysis->cpus[event->cpu].latest_hit_ns[event->context];
	struct pending *pending = TAILQ_LAST(&analysis->uncounted, pending_list);
	const char *stack = *made_ns ? stacks_intern(analysis->stacks, event) : NULL;

	/* One send to a mask makes many hits, all at one time. */
	for (size_t misses = 0; stack && pending && pending->hit.time_ns >= *made_ns && misses < SEARCH_MAX;
	     pending = TAILQ_PREV(pending, pending_list, by_age)) {
		const struct hit *hit = &pending->hit;

		if (hit->time_ns == *made_ns && hit->sender_cpu == event->cpu && !hit->stack)
			attach_stack(analysis, pending, stack);
		else
			misses++;
	}
	*made_ns = 0;
}
