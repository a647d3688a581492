// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/new_hits.h"

#include "common/model/user_stack.h"
#include "daemon/analysis/nesting.h"

struct new_hits {
	const struct basics *basics;
	struct cause_finder *causes;
	const char *kind_names[N_KINDS], *context_names[N_CONTEXTS];
	struct pending_queue uncounted, spare;
	uint64_t total;
	/* To copy zeroes is faster than the instruction by which the compiler would clear a hit. The same
	 * holds for copying more than 256 bytes at once. */
	struct pending blank;
};

struct new_hits *new_hits_new(const struct basics *basics, struct cause_finder *causes)
{
	struct new_hits *hits = NEW(struct new_hits, 1);

	hits->basics = basics;
	hits->causes = causes;
	for (enum kind kind = 0; kind < N_KINDS; kind++)
		hits->kind_names[kind] = names_pin(basics->names, kinds[kind].name);
	for (enum context context = 0; context < N_CONTEXTS; context++)
		hits->context_names[context] = names_pin(basics->names, context_names[context]);
	TAILQ_INIT(&hits->uncounted.hits);
	TAILQ_INIT(&hits->spare.hits);
	return hits;
}

void new_hits_free(struct new_hits *hits)
{
	pending_queue_destroy(&hits->uncounted);
	pending_queue_destroy(&hits->spare);
	free(hits);
}

/* A frame of another context is one that the sending interrupt, which has no events, landed on. */
static const char *name_interrupt(const struct nesting *nesting, const struct event *event)
{
	const struct frame *frame = nesting_top(nesting, event->cpu);

	if (!frame || frame->level == LEVEL_WORK)
		return NULL;
	return event->context == (frame->level >= LEVEL_AROUND_IPI ? CONTEXT_HARDIRQ : CONTEXT_SOFTIRQ)
		       ? frame->name
		       : NULL;
}

static void set_user_stack(struct hit *hit, struct names *names, const char *stack)
{
	AUTO(string) caller = user_stack_caller(stack);

	hit->user_stack = names_intern(names, stack);
	hit->sender.field[FIELD_CALLER] = names_intern(names, caller);
}

struct pending *new_hits_add(struct new_hits *hits, const struct event *event, const struct origin *origin,
			     unsigned int cpu, enum kind kind, const char *function)
{
	/* The one that was used last is the likeliest to be in the CPU's cache. */
	struct pending *pending = TAILQ_LAST(&hits->spare.hits, pending_list);

	if (pending)
		pending_queue_remove(&hits->spare, pending);
	else
		pending = must(malloc(sizeof(*pending)));
	pending->hit = hits->blank.hit;
	memcpy(&pending->by_age, &hits->blank.by_age, sizeof(*pending) - offsetof(struct pending, by_age));
	pending->hit.time_ns = event->time_ns;
	pending->hit.cpu = cpu;
	pending->hit.sender_cpu =
		event->context_basis == CONTEXT_AND_CPU_NOT_KNOWN ? CPU_UNKNOWN : event->cpu;
	pending->hit.kind = kind;
	pending->hit.isolated = cpuset_has(&hits->basics->isolated, cpu);

	const char **field = pending->hit.sender.field;

	field[FIELD_KIND] = hits->kind_names[kind];
	field[FIELD_FUNCTION] = function;
	field[FIELD_CALLSITE] = functions_find_caller(hits->basics->functions, event->callsite).name;
	if (event_tells_context(event))
		field[FIELD_CONTEXT] = hits->context_names[event->context];
	hit_set_origin(&pending->hit, origin);
	if (event->user_stack && origin->tid == event->tid)
		set_user_stack(&pending->hit, hits->basics->names, event->user_stack);
	pending->is_from_interrupt =
		event->context != CONTEXT_TASK && origin->comm && !origin->tid && !origin->via;
	if (pending->is_from_interrupt)
		field[FIELD_VIA] = name_interrupt(hits->basics->nesting, event);
	cause_assign(hits->causes, pending, event);
	hits->total++;
	pending_queue_add(&hits->uncounted, pending);
	return pending;
}

void new_hits_set_function(struct new_hits *hits, struct pending *pending, const char *function)
{
	pending->hit.sender.field[FIELD_FUNCTION] = function;
	cause_look_up(hits->causes, pending);
}

void new_hits_take_back(struct new_hits *hits, struct pending *pending)
{
	pending_set_place(pending, NULL);
	pending_queue_remove(&hits->uncounted, pending);
	new_hits_recycle(hits, pending);
	hits->total--;
}

struct pending_queue *new_hits_queue(struct new_hits *hits)
{
	return &hits->uncounted;
}

void new_hits_recycle(struct new_hits *hits, struct pending *pending)
{
	pending_queue_add(&hits->spare, pending);
}

uint64_t new_hits_total(const struct new_hits *hits)
{
	return hits->total;
}
