// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sending side: which events make a hit, and which only say that a hit took an IPI.
 *
 * A request queues its call on each target in ascending order and then sends to those that need it,
 * all on one CPU with preemption off. Only an interrupt can come between, so each context level has its
 * own list of open calls. Events without flags do not tell their level: their calls share one list, and a
 * send marks the latest call to its target, as the innermost request ends first.
 */
#include "daemon/analysis/internal.h"

static void close_calls(struct pending_list *open)
{
	while (!TAILQ_EMPTY(open))
		pending_set_open(TAILQ_FIRST(open), NULL);
}

void match_forget(struct cpu_state *cpu)
{
	FOREACH (open, cpu->open)
		close_calls(open);
	memset(cpu->broadcast, 0, sizeof(cpu->broadcast));
}

static bool tells_level(const struct event *event)
{
	return event->context_basis == CONTEXT_FROM_FLAGS;
}

static struct pending_list *open_calls(struct analysis *analysis, const struct event *event)
{
	return &analysis->cpus[event->cpu].open[tells_level(event) ? event->context : CONTEXT_TASK];
}

static struct pending *add_hit(struct analysis *analysis, const struct event *event, unsigned int target,
			       enum kind kind, enum vector vector, const char *function)
{
	struct origin origin = blame_event(analysis, event);
	struct pending *pending = pending_new(analysis, event, &origin, target, kind, function);

	arrival_expect(analysis, pending, vector);
	return pending;
}

static struct pending *add_call(struct analysis *analysis, const struct event *event, unsigned int target)
{
	const char *function = event->flags & QUEUED_WAKEUP
				       ? analysis->wakeup
				       : functions_find(analysis->functions, event->function).name;
	bool is_irq_work =
		(event->flags & QUEUED_IRQ_WORK) ||
		functions_find_caller(analysis->functions, event->callsite).role == ROLE_IRQ_WORK_SENDER;
	struct pending *pending = add_hit(analysis, event, target, is_irq_work ? KIND_IRQ_WORK : KIND_CALL,
					  VECTOR_CALL, function);

	pending->function = event->function;
	pending->token = event->token;
	/* An irq_work for another CPU rides the call queue, but runs without a function event. */
	pending->is_traced_call = event->token && !is_irq_work;
	return pending;
}

static void queue_call(struct analysis *analysis, const struct event *event, unsigned int target)
{
	struct pending_list *open = open_calls(analysis, event);
	const struct pending *latest = TAILQ_LAST(open, pending_list);

	if (tells_level(event) && latest &&
	    (latest->hit.cpu >= target || latest->function != event->function))
		close_calls(open);
	analysis->cpus[event->cpu].broadcast[event->context] = (struct broadcast){ 0 };
	pending_set_open(add_call(analysis, event, target), open);
}

void match_queue(struct analysis *analysis, const struct event *event)
{
	if (analysis_watches(analysis, event->target))
		queue_call(analysis, event, (unsigned int)event->target);
}

void match_broadcast(struct analysis *analysis, const struct event *event)
{
	close_calls(open_calls(analysis, event));
	analysis->cpus[event->cpu].broadcast[event->context] =
		(struct broadcast){ event->function, event->callsite };
}

/* Targets come in ascending order, so open calls below this one needed no IPI. */
static struct pending *take_open_call(struct analysis *analysis, const struct event *event,
				      unsigned int target)
{
	struct pending_list *open = open_calls(analysis, event);
	struct pending *pending;

	if (!tells_level(event))
		TAILQ_FOREACH_REVERSE (pending, open, pending_list, by_sender)
			if (pending->hit.cpu == target) {
				pending_set_open(pending, NULL);
				return pending;
			}
	while (tells_level(event) && (pending = TAILQ_FIRST(open)) && pending->hit.cpu <= target) {
		pending_set_open(pending, NULL);
		if (pending->hit.cpu == target)
			return pending;
	}

	/* With no broadcast either, the queue event was lost or not recorded, and the function is unknown. */
	const struct broadcast *broadcast = &analysis->cpus[event->cpu].broadcast[event->context];
	struct event call = *event;

	call.function = broadcast->function;
	call.callsite = broadcast->callsite ?: event->callsite;
	return add_call(analysis, &call, target);
}

enum send_kind {
	SENT_FOR_QUEUED_CALL,
	SENT_RESCHEDULE,
	SENT_OWN_IRQ_WORK,
	SENT_CALL,
	SENT_OTHER,
	/* No IPI yet: the event says that a call was queued. */
	SENT_NOTHING,
};

static enum send_kind classify(const struct analysis *analysis, const struct event *event,
			       unsigned int target, enum role role)
{
	if (event->vector == VECTOR_CALL || role == ROLE_QUEUE_HANDLER)
		return SENT_FOR_QUEUED_CALL;
	if (event->vector == VECTOR_IRQ_WORK)
		return SENT_OWN_IRQ_WORK;
	if (event->function == 0)
		return SENT_RESCHEDULE;
	if (role == ROLE_OTHER_HANDLER)
		return SENT_OTHER;
	if (target == event->cpu)
		return SENT_OWN_IRQ_WORK;
	if (analysis->send_meaning == SEND_MARKS_QUEUED)
		return SENT_FOR_QUEUED_CALL;
	return analysis->send_meaning == SEND_IS_HIT ? SENT_CALL : SENT_NOTHING;
}

/*
 * Returns whether the event ends the request that is open. Other sends do not: recording the queue event
 * can itself raise an irq_work, to wake a reader of the trace.
 */
static bool send_to(struct analysis *analysis, const struct event *event, unsigned int target)
{
	struct function callback = functions_find(analysis->functions, event->function);
	enum send_kind kind = classify(analysis, event, target, callback.role);
	struct pending *pending;

	switch (kind) {
	case SENT_FOR_QUEUED_CALL:
		pending = take_open_call(analysis, event, target);
		break;
	case SENT_RESCHEDULE:
		pending = add_hit(analysis, event, target, KIND_RESCHED, VECTOR_RESCHEDULE,
				  analysis->reschedule);
		break;
	case SENT_OWN_IRQ_WORK:
		pending = add_hit(analysis, event, target, KIND_IRQ_WORK, VECTOR_IRQ_WORK, callback.name);
		break;
	case SENT_CALL:
		pending = add_call(analysis, event, target);
		break;
	case SENT_OTHER:
		pending = add_hit(analysis, event, target, KIND_OTHER, VECTOR_NONE, callback.name);
		break;
	default:
		queue_call(analysis, event, target);
		return false;
	}
	pending->hit.ipi = true;
	arrival_note_send(analysis, pending, event->time_ns);
	return kind == SENT_FOR_QUEUED_CALL;
}

void match_send(struct analysis *analysis, const struct event *event)
{
	bool ends_request = false;

	if (!event->mask.data && analysis_watches(analysis, event->target))
		ends_request = send_to(analysis, event, (unsigned int)event->target);
	for (size_t at = 0; event->mask.data && at < event->mask.size; at += sizeof(unsigned long)) {
		unsigned long bits = 0;

		memcpy(&bits, event->mask.data + at, MIN(sizeof(bits), event->mask.size - at));
		for (; bits; bits &= bits - 1) {
			uint64_t target = at * 8 + (unsigned int)__builtin_ctzl(bits);

			if (analysis_watches(analysis, target))
				ends_request = send_to(analysis, event, (unsigned int)target);
		}
	}
	if (ends_request && tells_level(event))
		close_calls(open_calls(analysis, event));
}
