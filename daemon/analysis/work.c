// SPDX-License-Identifier: GPL-2.0-or-later
/* Work items on a watched CPU as hits: whom their kworker displaced, and how long it held the CPU. */
#include "daemon/analysis/internal.h"

/* Items that wait on one CPU are few, and run in order. */
#define SEARCH_MAX 256

static struct pending *find_queued(struct cpu_state *cpu, uint64_t token)
{
	struct pending *pending = TAILQ_FIRST(&cpu->queued_work);

	for (size_t i = 0; pending && i < SEARCH_MAX; i++, pending = TAILQ_NEXT(pending, by_target))
		if (pending->token == token)
			return pending;
	return NULL;
}

/* An item is queued once at a time, so if it is still waiting somewhere, it was cancelled there. */
static void end_cancelled(struct analysis *analysis, uint64_t token)
{
	uint64_t cpu = blame_queued_on(analysis, token);
	struct pending *cancelled = cpu < analysis->n_cpus ? find_queued(&analysis->cpus[cpu], token) : NULL;

	if (cancelled)
		pending_set_place(cancelled, NULL);
}

void work_queue(struct analysis *analysis, const struct event *event)
{
	end_cancelled(analysis, event->token);

	struct origin origin = blame_queue_work(analysis, event);

	if (!analysis_watches(analysis, event->target))
		return;

	struct cpu_state *cpu = &analysis->cpus[event->target];
	struct pending *pending =
		pending_new(analysis, event, &origin, (unsigned int)event->target, KIND_WORK,
			    functions_find(analysis->functions, event->function).name);

	pending->token = event->token;
	pending_set_place(pending, &cpu->queued_work);
	if (cpu->has_current && analysis->has_switch_events)
		pending_set_victim(analysis, pending, cpu->current_tid);
}

void work_start(struct analysis *analysis, const struct event *event)
{
	struct cpu_state *cpu = &analysis->cpus[event->cpu];
	struct pending *pending = find_queued(cpu, event->token);

	analysis->has_work_starts = true;
	if (!pending)
		return;
	/* It may have been stuck for all the time between two looks, as in a capture. */
	pending->is_stuck |= work_is_stuck(analysis, pending, event->time_ns);
	cause_note_work_start(analysis, pending, event->tid);
	pending->hit.ns[MEASURE_DELAY] = elapsed(pending->hit.time_ns, event->time_ns);
	pending->worker = event->tid;
	pending->resumed_ns = event->time_ns;
	/* Without the switches, time that the kworker slept would count as stolen. */
	pending_set_place(pending, analysis->has_switch_events ? &cpu->running_work : NULL);
}

void work_end(struct analysis *analysis, const struct event *event)
{
	struct pending *pending;

	TAILQ_FOREACH (pending, &analysis->cpus[event->cpu].running_work, by_target)
		if (pending->worker == event->tid) {
			pending->hit.ns[MEASURE_STOLEN] += elapsed(pending->resumed_ns, event->time_ns);
			pending->hit.measured |= MEASURED_COST;
			pending_set_place(pending, NULL);
			return;
		}
}

void work_note_switch(struct analysis *analysis, const struct event *event)
{
	struct cpu_state *cpu = &analysis->cpus[event->cpu];
	struct pending *pending;

	analysis->has_switch_events = true;
	/* A task that has not switched since tracing began shows itself only now. */
	if (!cpu->has_current)
		TAILQ_FOREACH (pending, &cpu->queued_work, by_target)
			pending_set_victim(analysis, pending, event->tid);
	if (event->task == 0 ||
	    (event->old_name.size > 8 && memcmp(event->old_name.data, "kworker/", 8) == 0))
		cpu->free_ns = event->time_ns;
	cpu->has_current = true;
	cpu->current_tid = (uint32_t)event->task;
	TAILQ_FOREACH (pending, &cpu->running_work, by_target)
		if (pending->worker == event->tid)
			pending->hit.ns[MEASURE_STOLEN] += elapsed(pending->resumed_ns, event->time_ns);
		else if (pending->worker == event->task)
			pending->resumed_ns = event->time_ns;
}

void work_note_interrupt(struct analysis *analysis, const struct event *event)
{
	struct cpu_state *cpu = &analysis->cpus[event->cpu];
	struct pending *pending;

	if (cpu->has_current)
		return;
	TAILQ_FOREACH (pending, &cpu->queued_work, by_target)
		if (!pending->hit.sender.field[FIELD_VICTIM])
			pending_set_victim(analysis, pending, event->tid);
	cpu->has_current = analysis->has_switch_events;
	cpu->current_tid = event->tid;
}

/* Cancelling has no event. But an item that a kworker passed over, or that an idle CPU left, was cancelled.
 */
bool work_is_stuck(const struct analysis *analysis, const struct pending *pending, uint64_t now_ns)
{
	const struct cpu_state *cpu = &analysis->cpus[pending->hit.cpu];

	return analysis->has_switch_events && analysis->has_work_starts &&
	       pending->place == &cpu->queued_work &&
	       elapsed(pending->hit.time_ns, now_ns) >= WORK_STUCK_NS && cpu->free_ns < pending->hit.time_ns;
}

void work_forget(struct cpu_state *cpu)
{
	pending_end_all(&cpu->queued_work);
	pending_end_all(&cpu->running_work);
	cpu->latest_work.cause = NULL;
	cpu->has_current = false;
}
