// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sending side: which events make a hit, and which only say that a hit took an IPI.
 *
 * A request queues its call on each target in ascending order and then sends to those that need it,
 * all on one CPU with preemption off. Only an interrupt can come between, so each context level has its
 * own list of open calls.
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
}

static struct pending_list *open_calls(struct analysis *analysis, const struct event *event)
{
	return &analysis->cpus[event->cpu].open[event->context];
}

static bool is_watched(const struct analysis *analysis, uint64_t cpu)
{
	return cpu < analysis->n_cpus && cpuset_has(&analysis->watched, (unsigned int)cpu);
}

static struct pending *add_hit(struct analysis *analysis, const struct event *event, unsigned int target,
			       enum kind kind, enum vector vector, const char *function)
{
	struct pending *pending = pending_new(analysis, event, target, kind);

	pending->hit.sender.field[FIELD_FUNCTION] = function;
	arrival_expect(analysis, pending, vector);
	return pending;
}

static struct pending *add_call(struct analysis *analysis, const struct event *event, unsigned int target)
{
	bool is_irq_work =
		functions_find_caller(analysis->functions, event->callsite).role == ROLE_IRQ_WORK_SENDER;
	struct pending *pending =
		add_hit(analysis, event, target, is_irq_work ? KIND_IRQ_WORK : KIND_CALL, VECTOR_CALL,
			functions_find(analysis->functions, event->function).name);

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

	if (latest && (latest->hit.cpu >= target || latest->function != event->function))
		close_calls(open);
	pending_set_open(add_call(analysis, event, target), open);
}

void match_queue(struct analysis *analysis, const struct event *event)
{
	if (is_watched(analysis, event->target))
		queue_call(analysis, event, (unsigned int)event->target);
}

/* Targets come in ascending order, so open calls below this one needed no IPI. */
static struct pending *take_open_call(struct analysis *analysis, const struct event *event,
				      unsigned int target)
{
	struct pending_list *open = open_calls(analysis, event);
	struct pending *pending;

	while ((pending = TAILQ_FIRST(open)) && pending->hit.cpu <= target) {
		pending_set_open(pending, NULL);
		if (pending->hit.cpu == target)
			return pending;
	}

	/* The queue event was lost or not recorded: there was a call, but its function is unknown. */
	struct event nameless = *event;

	nameless.function = 0;
	return add_call(analysis, &nameless, target);
}

/*
 * Returns whether the event ends the request that is open. Other sends do not: recording the queue event
 * can itself raise an irq_work, to wake a reader of the trace.
 */
static bool send_to(struct analysis *analysis, const struct event *event, unsigned int target)
{
	struct function callback = functions_find(analysis->functions, event->function);
	struct pending *pending;
	bool ends_request = false;

	if (event->function == 0) {
		pending = add_hit(analysis, event, target, KIND_RESCHED, VECTOR_RESCHEDULE,
				  analysis->reschedule);
	} else if (target == event->cpu && callback.role != ROLE_QUEUE_HANDLER) {
		pending = add_hit(analysis, event, target, KIND_IRQ_WORK, VECTOR_IRQ_WORK, callback.name);
	} else if (callback.role == ROLE_QUEUE_HANDLER || analysis->send_meaning == SEND_MARKS_QUEUED) {
		pending = take_open_call(analysis, event, target);
		ends_request = true;
	} else if (analysis->send_meaning == SEND_IS_HIT) {
		pending = add_call(analysis, event, target);
	} else {
		queue_call(analysis, event, target);
		return false;
	}
	pending->hit.ipi = true;
	arrival_note_send(analysis, pending, event->time_ns);
	return ends_request;
}

void match_send(struct analysis *analysis, const struct event *event)
{
	bool ends_request = false;

	if (!event->mask.data && is_watched(analysis, event->target))
		ends_request = send_to(analysis, event, (unsigned int)event->target);
	for (size_t at = 0; event->mask.data && at < event->mask.size; at += sizeof(unsigned long)) {
		unsigned long bits = 0;

		memcpy(&bits, event->mask.data + at, MIN(sizeof(bits), event->mask.size - at));
		for (; bits; bits &= bits - 1) {
			uint64_t target = at * 8 + (unsigned int)__builtin_ctzl(bits);

			if (is_watched(analysis, target))
				ends_request = send_to(analysis, event, (unsigned int)target);
		}
	}
	if (ends_request)
		close_calls(open_calls(analysis, event));
}
