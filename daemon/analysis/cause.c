// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/cause.h"

#include "daemon/analysis/interrupt_stacks.h"

#include "common/base/table.h"
#include "daemon/config/cause_match.h"

#define VERDICTS_MAX 16384
/* Hits of other senders between an event and its stack. */
#define SEARCH_MAX 1024

struct question {
	const char *function, *callsite, *via, *stack, *comm, *reason;
	uint32_t own, kind;
};

struct verdict {
	struct question question;
	const char *cause;
};

/* The hits that a work item can bring with it. */
enum {
	EFFECT_WAKEUP = 1,
	EFFECT_RESCHEDULE = 2,
	EFFECT_TICK_KICK = 4,
};

struct latest_work {
	const char *cause, *function;
	uint64_t time_ns;
	/* Where it was queued from. */
	unsigned int sender_cpu;
	enum context context;
	uint32_t tid;
	/* Those seen so far. */
	unsigned int effects;
	/* 0 until it starts. */
	uint32_t worker;
};

struct cpu_state {
	/* As a sender: when the latest event made a hit, if that may still get a stack; else 0. */
	uint64_t latest_hit_ns[N_CONTEXTS];
	/* As a target. */
	struct latest_work latest_work;
};

struct cause_finder {
	const struct basics *basics;
	const struct causes *catalogue;
	/* They hold while the names keep this epoch. */
	struct table *verdicts;
	uint64_t names_epoch;
	/* For each kind, a copy of the verdict that was asked for last. All sent kinds are one here. */
	struct verdict latest[N_KINDS];
	const char *wakeup, *reschedule, *tick_kick;
	struct cpu_state *cpus;
};

struct cause_finder *cause_finder_new(const struct basics *basics)
{
	struct cause_finder *finder = NEW(struct cause_finder, 1);

	finder->basics = basics;
	finder->verdicts = table_new(sizeof(struct question), sizeof(struct verdict), VERDICTS_MAX);
	finder->wakeup = names_pin(basics->names, FUNCTION_WAKEUP);
	finder->reschedule = names_pin(basics->names, FUNCTION_RESCHEDULE);
	finder->tick_kick = names_pin(basics->names, FUNCTION_TICK_KICK);
	finder->cpus = NEW(struct cpu_state, basics->n_cpus);
	return finder;
}

void cause_finder_free(struct cause_finder *finder)
{
	table_free(finder->verdicts);
	free(finder->cpus);
	free(finder);
}

void cause_expect_sweep(struct cause_finder *finder)
{
	memset(finder->latest, 0, sizeof(finder->latest));
}

void cause_set_catalogue(struct cause_finder *finder, const struct causes *catalogue)
{
	finder->catalogue = catalogue;
	table_clear(finder->verdicts);
	memset(finder->latest, 0, sizeof(finder->latest));
}

void cause_forget(struct cause_finder *finder, unsigned int cpu)
{
	finder->cpus[cpu] = (struct cpu_state){ 0 };
}

void cause_expect_no_stack(struct cause_finder *finder, const struct event *event)
{
	finder->cpus[event->cpu].latest_hit_ns[event->context] = 0;
}

bool cause_awaits_stack(const struct cause_finder *finder, const struct hit *hit)
{
	if (hit->sender_cpu == CPU_UNKNOWN)
		return false;
	FOREACH (made_ns, finder->cpus[hit->sender_cpu].latest_hit_ns)
		if (*made_ns == hit->time_ns)
			return true;
	return false;
}

static const char *find_verdict(struct cause_finder *finder, const struct question *question)
{
	if (finder->names_epoch != names_epoch(finder->basics->names))
		table_clear(finder->verdicts);
	finder->names_epoch = names_epoch(finder->basics->names);

	struct verdict *verdict = table_find(finder->verdicts, question);

	if (!verdict) {
		struct evidence evidence = { .function = question->function,
					     .callsite = question->callsite,
					     .via = question->via,
					     .stack = question->stack,
					     .own = question->own,
					     .kind = question->kind,
					     .comm = question->comm,
					     .reason = question->reason };

		verdict = table_put_evicting(finder->verdicts, question);
		verdict->cause = names_pin(finder->basics->names,
					   finder->catalogue ? causes_match(finder->catalogue, &evidence)
							     : CAUSE_UNKNOWN);
	}
	return verdict->cause;
}

static inline const char *answer(struct cause_finder *finder, struct question question)
{
	struct verdict *latest = &finder->latest[question.kind];
	const struct question *before = &latest->question;

	if (!latest->cause || before->function != question.function ||
	    before->callsite != question.callsite || before->via != question.via ||
	    before->stack != question.stack || before->comm != question.comm ||
	    before->reason != question.reason || before->own != question.own) {
		latest->question = question;
		latest->cause = find_verdict(finder, &latest->question);
	}
	return latest->cause;
}

static const char *look_up(struct cause_finder *finder, const struct pending *pending)
{
	const struct hit *hit = &pending->hit;
	const char *const *field = hit->sender.field;

	/* Only some CPUs tell an interrupt's `via` without a stack, and a cause must not depend on which. */
	return answer(finder,
		      (struct question){ .function = field[FIELD_FUNCTION],
					 .callsite = field[FIELD_CALLSITE],
					 .via = pending->is_from_interrupt ? NULL : field[FIELD_VIA],
					 .stack = hit->stack,
					 .own = hit->pid && hit->pid == finder->basics->host.own_pid });
}

const char *cause_of_local_hit(struct cause_finder *finder, const struct hit *hit, const char *reason)
{
	const char *const *field = hit->sender.field;

	return answer(finder, (struct question){ .function = field[FIELD_FUNCTION],
						 .via = field[FIELD_VIA],
						 .comm = field[FIELD_COMM],
						 .reason = reason,
						 .kind = hit->kind });
}

static unsigned int effect_of(const struct cause_finder *finder, const struct hit *hit)
{
	const char *function = hit->sender.field[FIELD_FUNCTION];

	if (function == finder->wakeup)
		return EFFECT_WAKEUP;
	if (function == finder->reschedule)
		return EFFECT_RESCHEDULE;
	return function == finder->tick_kick ? EFFECT_TICK_KICK : 0;
}

/* The cause of the work that brought this hit, or NULL. Each kind of side effect comes once for an item. */
static const char *cause_from_work(struct cause_finder *finder, struct pending *pending,
				   const struct event *event)
{
	struct latest_work *work = &finder->cpus[pending->hit.cpu].latest_work;
	unsigned int effect = effect_of(finder, &pending->hit);
	bool on_target = event->cpu == pending->hit.cpu;

	if (!work->cause || !effect)
		return NULL;
	if (work->worker)
		return effect == EFFECT_TICK_KICK && on_target && event->context == CONTEXT_TASK &&
				       event->tid == work->worker &&
				       pending->hit.sender.field[FIELD_VIA] == work->function
			       ? work->cause
			       : NULL;

	/* An item that was cancelled or is stuck never starts, and must not claim what comes long after. */
	if (elapsed(work->time_ns, event->time_ns) > HOLD_NS)
		return NULL;

	bool any_context = !event_tells_context(event);
	bool by_queuer = event->cpu == work->sender_cpu && (any_context || event->context == work->context) &&
			 event->tid == work->tid;
	/* The target does the wake-up itself, in the interrupt that brings it. */
	bool by_wakeup = on_target && (any_context || event->context == CONTEXT_HARDIRQ) &&
			 (work->effects & EFFECT_WAKEUP);

	if ((work->effects & effect) || !(by_queuer || by_wakeup))
		return NULL;
	work->effects |= effect;
	pending->work_cause_unconfirmed = by_queuer;
	return work->cause;
}

void cause_look_up(struct cause_finder *finder, struct pending *pending)
{
	pending->hit.sender.field[FIELD_CAUSE] = look_up(finder, pending);
}

void cause_assign(struct cause_finder *finder, struct pending *pending, const struct event *event)
{
	struct hit *hit = &pending->hit;

	if (hit->sender_cpu == CPU_UNKNOWN) {
		cause_look_up(finder, pending);
		return;
	}

	const char *of_work = cause_from_work(finder, pending, event);
	const char *cause = of_work ?: look_up(finder, pending);

	hit->sender.field[FIELD_CAUSE] = cause;
	finder->cpus[event->cpu].latest_hit_ns[event->context] = event->time_ns;
	if (pending->hit.kind == KIND_WORK)
		finder->cpus[hit->cpu].latest_work = (struct latest_work){
			.cause = cause,
			.function = hit->sender.field[FIELD_FUNCTION],
			.time_ns = event->time_ns,
			.sender_cpu = event->cpu,
			.context = event->context,
			.tid = event->tid,
		};
	pending->has_work_cause = of_work;
}

void cause_note_work_start(struct cause_finder *finder, const struct pending *pending, uint32_t worker)
{
	struct latest_work *work = &finder->cpus[pending->hit.cpu].latest_work;

	if (work->time_ns == pending->hit.time_ns)
		work->worker = worker;
}

static void attach_stack(struct cause_finder *finder, struct pending *pending, const char *stack)
{
	struct hit *hit = &pending->hit;
	struct latest_work *work = &finder->cpus[hit->cpu].latest_work;

	hit->stack = stack;
	if (pending->is_from_interrupt && !hit->sender.field[FIELD_VIA])
		hit->sender.field[FIELD_VIA] = interrupt_in_stack(finder->basics->names, stack);
	if (pending->has_work_cause &&
	    (!pending->work_cause_unconfirmed || stack_has_frame(stack, "__queue_work")))
		return;
	hit->sender.field[FIELD_CAUSE] = look_up(finder, pending);
	if (pending->hit.kind == KIND_WORK && work->time_ns == hit->time_ns)
		work->cause = hit->sender.field[FIELD_CAUSE];
}

void cause_take_stack(struct cause_finder *finder, struct pending_queue *uncounted, const struct event *event)
{
	uint64_t *made_ns = &finder->cpus[event->cpu].latest_hit_ns[event->context];
	struct pending *pending = TAILQ_LAST(&uncounted->hits, pending_list);
	const char *stack = *made_ns ? stacks_intern(finder->basics->stacks, event) : NULL;

	/* One send to a mask makes many hits, all at one time. */
	for (size_t misses = 0; stack && pending && pending->hit.time_ns >= *made_ns && misses < SEARCH_MAX;
	     pending = TAILQ_PREV(pending, pending_list, by_age)) {
		const struct hit *hit = &pending->hit;

		if (hit->time_ns == *made_ns && hit->sender_cpu == event->cpu && !hit->stack)
			attach_stack(finder, pending, stack);
		else
			misses++;
	}
	*made_ns = 0;
}
