// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/match.h"

/* Each for every level that can interrupt another. */
struct cpu_state {
	/* The queued calls of the latest request. */
	struct pending_list open[N_CONTEXTS];
	/* Or, where the calls have no events of their own, the request. */
	struct broadcast {
		uint64_t function, callsite;
	} broadcast[N_CONTEXTS];
};

struct matcher {
	const struct basics *basics;
	enum send_meaning send_meaning;
	struct blame *blame;
	struct new_hits *new_hits;
	struct arrivals *arrivals;
	const char *wakeup, *reschedule;
	struct cpu_state *cpus;
	bool has_plain_sends;
};

struct matcher *matcher_new(const struct basics *basics, enum send_meaning send_meaning, struct blame *blame,
			    struct new_hits *new_hits, struct arrivals *arrivals)
{
	struct matcher *matcher = NEW(struct matcher, 1);

	*matcher = (struct matcher){
		.basics = basics,
		.send_meaning = send_meaning,
		.blame = blame,
		.new_hits = new_hits,
		.arrivals = arrivals,
		.wakeup = names_pin(basics->names, FUNCTION_WAKEUP),
		.reschedule = names_pin(basics->names, FUNCTION_RESCHEDULE),
		.cpus = NEW(struct cpu_state, basics->n_cpus),
	};
	for (unsigned int cpu = 0; cpu < basics->n_cpus; cpu++)
		FOREACH (open, matcher->cpus[cpu].open)
			TAILQ_INIT(open);
	return matcher;
}

void matcher_free(struct matcher *matcher)
{
	free(matcher->cpus);
	free(matcher);
}

static void close_calls(struct pending_list *open)
{
	while (!TAILQ_EMPTY(open))
		pending_set_open(TAILQ_FIRST(open), NULL);
}

void match_forget(struct matcher *matcher, unsigned int cpu)
{
	struct cpu_state *state = &matcher->cpus[cpu];

	FOREACH (open, state->open)
		close_calls(open);
	memset(state->broadcast, 0, sizeof(state->broadcast));
}

static bool tells_level(const struct event *event)
{
	return event->context_basis == CONTEXT_FROM_FLAGS;
}

static struct pending_list *open_calls(struct matcher *matcher, const struct event *event)
{
	return &matcher->cpus[event->cpu].open[tells_level(event) ? event->context : CONTEXT_TASK];
}

static struct pending *add_hit(struct matcher *matcher, const struct event *event, unsigned int target,
			       enum kind kind, enum vector vector, const char *function)
{
	bool wakes_reader =
		kind == KIND_IRQ_WORK &&
		functions_find(matcher->basics->functions, event->function).role == ROLE_READER_WAKEUP;
	struct origin origin =
		wakes_reader ? blame_reader(matcher->blame, event) : blame_event(matcher->blame, event);
	struct pending *pending = new_hits_add(matcher->new_hits, event, &origin, target, kind, function);

	pending->vector = vector;
	pending->function = vector == VECTOR_CALL ? event->function : 0;
	arrival_expect(matcher->arrivals, pending);
	return pending;
}

static struct pending *add_call(struct matcher *matcher, const struct event *event, unsigned int target)
{
	const char *function = event->flags & QUEUED_WAKEUP
				       ? matcher->wakeup
				       : functions_find(matcher->basics->functions, event->function).name;
	bool is_irq_work = (event->flags & QUEUED_IRQ_WORK) ||
			   functions_find_caller(matcher->basics->functions, event->callsite).role ==
				   ROLE_IRQ_WORK_SENDER;
	struct pending *pending = add_hit(matcher, event, target, is_irq_work ? KIND_IRQ_WORK : KIND_CALL,
					  VECTOR_CALL, function);

	pending->token = event->token;
	/* An irq_work for another CPU rides the call queue, but runs without a function event. */
	pending->is_traced_call = event->token && !is_irq_work;
	return pending;
}

static void queue_call(struct matcher *matcher, const struct event *event, unsigned int target)
{
	struct pending_list *open = open_calls(matcher, event);
	const struct pending *latest = TAILQ_LAST(open, pending_list);

	if (tells_level(event) && latest &&
	    (latest->hit.cpu >= target || latest->function != event->function))
		close_calls(open);
	matcher->cpus[event->cpu].broadcast[event->context] = (struct broadcast){ 0 };
	pending_set_open(add_call(matcher, event, target), open);
}

void match_queue(struct matcher *matcher, const struct event *event)
{
	if (is_watched(matcher->basics, event->target))
		queue_call(matcher, event, (unsigned int)event->target);
}

void match_broadcast(struct matcher *matcher, const struct event *event)
{
	close_calls(open_calls(matcher, event));
	matcher->cpus[event->cpu].broadcast[event->context] =
		(struct broadcast){ event->function, event->callsite };
}

/* Targets come in ascending order, so open calls below this one needed no IPI. */
static struct pending *take_open_call(struct matcher *matcher, const struct event *event, unsigned int target)
{
	struct pending_list *open = open_calls(matcher, event);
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
	const struct broadcast *broadcast = &matcher->cpus[event->cpu].broadcast[event->context];
	struct event call = *event;

	call.function = broadcast->function;
	call.callsite = broadcast->callsite ?: event->callsite;
	return add_call(matcher, &call, target);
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

static enum send_kind classify(const struct matcher *matcher, const struct event *event, unsigned int target,
			       enum role role)
{
	if (event->vector == VECTOR_CALL || role == ROLE_QUEUE_HANDLER)
		return SENT_FOR_QUEUED_CALL;
	if (event->vector == VECTOR_IRQ_WORK)
		return SENT_OWN_IRQ_WORK;
	if (event->vector == VECTOR_ANY_IPI)
		return SENT_OTHER;
	if (event->function == 0)
		return SENT_RESCHEDULE;
	if (role == ROLE_OTHER_HANDLER)
		return SENT_OTHER;
	/* With queue events, no send to another CPU names such a function. */
	if (event->context_basis == CONTEXT_AND_CPU_NOT_KNOWN ? matcher->send_meaning == SEND_MARKS_QUEUED
							      : target == event->cpu)
		return SENT_OWN_IRQ_WORK;
	if (matcher->send_meaning == SEND_MARKS_QUEUED)
		return SENT_FOR_QUEUED_CALL;
	return matcher->send_meaning == SEND_IS_HIT ? SENT_CALL : SENT_NOTHING;
}

/*
 * Returns whether the event ends the request that is open. Other sends do not: recording the queue event
 * can itself raise an irq_work, to wake a reader of the trace.
 */
static bool send_to(struct matcher *matcher, const struct event *event, unsigned int target)
{
	struct function callback = functions_find(matcher->basics->functions, event->function);
	enum send_kind kind = classify(matcher, event, target, callback.role);
	struct pending *pending;

	switch (kind) {
	case SENT_FOR_QUEUED_CALL:
		pending = take_open_call(matcher, event, target);
		break;
	case SENT_RESCHEDULE:
		pending =
			add_hit(matcher, event, target, KIND_RESCHED, VECTOR_RESCHEDULE, matcher->reschedule);
		break;
	case SENT_OWN_IRQ_WORK:
		pending = add_hit(matcher, event, target, KIND_IRQ_WORK, VECTOR_IRQ_WORK, callback.name);
		break;
	case SENT_CALL:
		pending = add_call(matcher, event, target);
		break;
	case SENT_OTHER:
		pending = add_hit(matcher, event, target, KIND_OTHER, VECTOR_NONE, callback.name);
		break;
	default:
		queue_call(matcher, event, target);
		return false;
	}
	pending->hit.ipi = true;
	arrival_note_send(matcher->arrivals, pending, event->time_ns);
	return kind == SENT_FOR_QUEUED_CALL;
}

void match_send(struct matcher *matcher, const struct event *event)
{
	bool ends_request = false;

	matcher->has_plain_sends |= event->detail != SEND_IS_ECHO;
	if (event->detail == SEND_IS_ECHO && matcher->has_plain_sends)
		return;
	if (!event->mask.data && is_watched(matcher->basics, event->target))
		ends_request = send_to(matcher, event, (unsigned int)event->target);
	for (size_t at = 0; event->mask.data && at < event->mask.size; at += sizeof(unsigned long)) {
		unsigned long bits = 0;

		memcpy(&bits, event->mask.data + at, MIN(sizeof(bits), event->mask.size - at));
		for (; bits; bits &= bits - 1) {
			uint64_t target = at * 8 + (unsigned int)__builtin_ctzl(bits);

			if (is_watched(matcher->basics, target))
				ends_request = send_to(matcher, event, (unsigned int)target);
		}
	}
	if (ends_request && tells_level(event))
		close_calls(open_calls(matcher, event));
}
