// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/work.h"

#include "daemon/analysis/kernel_threads.h"
#include "daemon/analysis/nesting.h"
#include "daemon/analysis/stays.h"
#include "daemon/analysis/waiters.h"

/* Items that wait on one CPU are few, and run in order. */
#define SEARCH_MAX 256

struct cpu_state {
	struct pending_list queued_work, running_work;
	bool has_current;
	uint32_t current_tid;
	/* When it last went idle, or a kworker last left it. */
	uint64_t free_ns;
};

struct work_items {
	const struct basics *basics;
	struct blame *blame;
	struct new_hits *new_hits;
	struct cause_finder *causes;
	/* Learnt from the events, as a capture does not say what was enabled. */
	bool has_switch_events, has_work_starts;
	/* Without switches, time that a kworker slept counts as stolen. A capture has a note for that. */
	bool times_without_switches;
	struct cpu_state *cpus;
};

struct work_items *work_items_new(const struct basics *basics, struct blame *blame, struct new_hits *new_hits,
				  struct cause_finder *causes)
{
	struct work_items *items = NEW(struct work_items, 1);

	*items = (struct work_items){ basics, blame, new_hits, causes,
				      .cpus = NEW(struct cpu_state, basics->n_cpus) };
	for (struct cpu_state *cpu = items->cpus; cpu < items->cpus + basics->n_cpus; cpu++) {
		TAILQ_INIT(&cpu->queued_work);
		TAILQ_INIT(&cpu->running_work);
	}
	return items;
}

void work_items_free(struct work_items *items)
{
	free(items->cpus);
	free(items);
}

void work_expect_switches(struct work_items *items, bool expected)
{
	items->has_switch_events = items->has_work_starts = expected;
}

void work_time_without_switches(struct work_items *items)
{
	items->times_without_switches = true;
}

bool work_running_task(const struct work_items *items, unsigned int cpu, uint32_t *ret_tid)
{
	*ret_tid = items->cpus[cpu].current_tid;
	return items->cpus[cpu].has_current;
}

static struct pending *find_queued(struct cpu_state *cpu, uint64_t token)
{
	struct pending *pending = TAILQ_FIRST(&cpu->queued_work);

	for (size_t i = 0; pending && i < SEARCH_MAX; i++, pending = TAILQ_NEXT(pending, by_target))
		if (pending->token == token)
			return pending;
	return NULL;
}

/* An item is queued once at a time, so if it is still waiting somewhere, it was cancelled there. */
static void end_cancelled(struct work_items *items, uint64_t token)
{
	uint64_t cpu = blame_queued_on(items->blame, token);
	struct pending *cancelled =
		cpu < items->basics->n_cpus ? find_queued(&items->cpus[cpu], token) : NULL;

	if (cancelled)
		pending_set_place(cancelled, NULL);
}

void work_queue(struct work_items *items, const struct event *event)
{
	end_cancelled(items, event->token);

	struct origin origin = blame_queue_work(items->blame, event);

	if (!is_watched(items->basics, event->target))
		return;

	struct cpu_state *cpu = &items->cpus[event->target];
	struct pending *pending =
		new_hits_add(items->new_hits, event, &origin, (unsigned int)event->target, KIND_WORK,
			     functions_find(items->basics->functions, event->function).name);

	pending->token = event->token;
	waiter_note_queue(items->blame, pending, event);
	pending_set_place(pending, &cpu->queued_work);
	if (cpu->has_current && items->has_switch_events)
		pending_set_victim(pending, items->basics->tasks, cpu->current_tid);
}

/* A BH workqueue runs its items in a softirq. */
static enum level level_of(const struct work_items *items, const struct event *start)
{
	bool in_softirq = start->context_basis == CONTEXT_FROM_FLAGS
				  ? start->context != CONTEXT_TASK
				  : nesting_top(items->basics->nesting, start->cpu) != NULL;

	return in_softirq ? LEVEL_SOFT_CALLBACK : LEVEL_WORK;
}

void work_start(struct work_items *items, const struct event *event)
{
	struct cpu_state *cpu = &items->cpus[event->cpu];
	struct pending *pending = find_queued(cpu, event->token);

	items->has_work_starts = true;
	if (!pending)
		return;
	/* It may have been stuck for all the time between two looks, as in a capture. */
	work_look_at(items, pending, event->time_ns);
	cause_note_work_start(items->causes, pending, event->tid);
	pending->hit.ns[MEASURE_DELAY] = elapsed(pending->hit.time_ns, event->time_ns);
	pending->worker = event->tid;

	bool is_timed = items->has_switch_events || items->times_without_switches;

	pending_set_place(pending, is_timed ? &cpu->running_work : NULL);
	if (is_timed)
		nesting_open(items->basics->nesting, event, FRAME_WORK, level_of(items, event), event->token)
			->name = pending->hit.sender.field[FIELD_FUNCTION];
}

static void measure(struct hit *hit, const struct frame *frame, uint64_t end_ns)
{
	hit->ns[MEASURE_STOLEN] = frame->own_ns;
	hit->ns[MEASURE_ELAPSED] = elapsed(frame->start_ns, end_ns);
	hit->measured |= MEASURED_COST | MEASURE_BIT(MEASURE_ELAPSED);
}

void work_end(struct work_items *items, const struct event *event)
{
	const struct frame *frame = nesting_close(items->basics->nesting, event, FRAME_WORK, event->token);
	struct pending *pending;

	TAILQ_FOREACH (pending, &items->cpus[event->cpu].running_work, by_target)
		if (pending->worker == event->tid && pending->token == event->token) {
			if (frame && !frame->is_unsure)
				measure(&pending->hit, frame, event->time_ns);
			pending_set_place(pending, NULL);
			return;
		}
}

void work_note_switch(struct work_items *items, const struct event *event)
{
	struct cpu_state *cpu = &items->cpus[event->cpu];
	struct pending *pending;

	items->has_switch_events = true;
	/* A task that has not switched since tracing began shows itself only now. */
	if (!cpu->has_current)
		TAILQ_FOREACH (pending, &cpu->queued_work, by_target)
			pending_set_victim(pending, items->basics->tasks, event->tid);
	if (event->task == 0 ||
	    (event->old_name.size > 8 && memcmp(event->old_name.data, "kworker/", 8) == 0))
		cpu->free_ns = event->time_ns;
	cpu->has_current = true;
	cpu->current_tid = (uint32_t)event->task;
}

void work_note_interrupt(struct work_items *items, const struct event *event)
{
	struct cpu_state *cpu = &items->cpus[event->cpu];
	struct pending *pending;

	if (cpu->has_current)
		return;
	TAILQ_FOREACH (pending, &cpu->queued_work, by_target)
		if (!pending->hit.sender.field[FIELD_VICTIM])
			pending_set_victim(pending, items->basics->tasks, event->tid);
	cpu->has_current = items->has_switch_events;
	cpu->current_tid = event->tid;
}

/* Cancelling has no event. But an item that a kworker passed over, or that an idle CPU left, was cancelled.
 */
static bool has_waited(const struct work_items *items, const struct pending *pending, uint64_t ns,
		       uint64_t now_ns)
{
	const struct cpu_state *cpu = &items->cpus[pending->hit.cpu];

	return items->has_switch_events && items->has_work_starts && pending->place == &cpu->queued_work &&
	       elapsed(pending->hit.time_ns, now_ns) >= ns && cpu->free_ns < pending->hit.time_ns;
}

void work_look_at(struct work_items *items, struct pending *pending, uint64_t now_ns)
{
	if (!has_waited(items, pending, WORK_WAITING_NS, now_ns))
		return;
	waiter_look(items->basics, items->blame, pending, now_ns);
	pending->is_stuck |= has_waited(items, pending, WORK_STUCK_NS, now_ns);
}

struct hit work_behind_holder(const struct work_items *items, const struct hit *work)
{
	const struct basics *basics = items->basics;
	const struct cpu_state *cpu = &items->cpus[work->cpu];
	struct hit hit = *work;

	if (cpu->has_current && cpu->current_tid &&
	    !is_kernel_helper(&basics->host, tasks_find(basics->tasks, cpu->current_tid)))
		hit_set_victim(&hit, basics->tasks, cpu->current_tid);
	return hit;
}

void work_list_waiting(const struct work_items *items, uint64_t now_ns, hit_visitor *visit, void *context)
{
	const struct pending *pending;

	CPUSET_FOREACH (cpu, &items->basics->watched) {
		if (cpu >= items->basics->n_cpus)
			break;
		TAILQ_FOREACH (pending, &items->cpus[cpu].queued_work, by_target)
			if (has_waited(items, pending, WORK_WAITING_NS, now_ns)) {
				struct hit hit = work_behind_holder(items, &pending->hit);

				visit(context, &hit);
			}
	}
}

void work_forget(struct work_items *items, unsigned int cpu)
{
	pending_end_all(&items->cpus[cpu].queued_work);
	pending_end_all(&items->cpus[cpu].running_work);
	items->cpus[cpu].has_current = false;
}
