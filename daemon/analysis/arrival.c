// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/arrival.h"

#include "daemon/analysis/nesting.h"

/* From its send, for a call that is no longer waited for. */
#define EXCUSE_NS (11 * NSEC_PER_SEC)

struct cpu_state {
	struct pending_list waiting;
	/* Served by the interrupt or function that is running. */
	struct pending_list serving;
	/* Served before their own IPI arrived, which is still to be charged to them. */
	struct pending_list awaiting_ipi;
	/* Served by the interrupt that ended last, and waiting for the osnoise tracer to report it. */
	struct pending_list awaiting_osnoise;
	uint64_t sends;
	uint64_t latest_arrival_ns;

	/* The running interrupt; VECTOR_NONE outside one. */
	enum vector vector;
	uint64_t entry_ns;
	uint32_t entry_tid;
	/* The osnoise tracer's figure for it, if that came before its exit; else 0. */
	uint64_t osnoise_ns;
	/* Its handlers that belong to no known hit: their share is nobody's. */
	uint64_t unmatched, unmatched_ns;

	/* The running function, and the first of the hits in `serving` that it is for. */
	bool in_function;
	uint64_t function_token;
	struct pending *function_first;
};

struct arrivals {
	const struct basics *basics;
	struct wakeups *wakeups;
	struct unsent *unsent;
	/* Learnt from the events, as a capture does not say what was enabled. */
	bool has_arrival_events, has_interrupt_events, has_function_events, has_osnoise_events;
	struct cpu_state *cpus;
};

struct arrivals *arrivals_new(const struct basics *basics, struct wakeups *wakeups, struct unsent *unsent)
{
	struct arrivals *arrivals = NEW(struct arrivals, 1);

	arrivals->basics = basics;
	arrivals->wakeups = wakeups;
	arrivals->unsent = unsent;
	arrivals->cpus = NEW(struct cpu_state, basics->n_cpus);
	for (struct cpu_state *cpu = arrivals->cpus; cpu < arrivals->cpus + basics->n_cpus; cpu++) {
		TAILQ_INIT(&cpu->waiting);
		TAILQ_INIT(&cpu->serving);
		TAILQ_INIT(&cpu->awaiting_ipi);
		TAILQ_INIT(&cpu->awaiting_osnoise);
	}
	return arrivals;
}

void arrivals_free(struct arrivals *arrivals)
{
	free(arrivals->cpus);
	free(arrivals);
}

void arrivals_expect_osnoise(struct arrivals *arrivals, bool expected)
{
	arrivals->has_osnoise_events = expected;
}

bool arrivals_are_traced(const struct arrivals *arrivals)
{
	return arrivals->has_arrival_events;
}

uint64_t arrivals_sent_to(const struct arrivals *arrivals, unsigned int cpu)
{
	return arrivals->cpus[cpu].sends;
}

void arrivals_add_sent(struct arrivals *arrivals, unsigned int cpu, uint64_t count)
{
	arrivals->cpus[cpu].sends += count;
}

bool arrival_is_awaited(const struct arrivals *arrivals, const struct pending *pending)
{
	return pending->place == &arrivals->cpus[pending->hit.cpu].waiting;
}

/* Without the end of what was running, nothing can be said of the hits that it served. */
static void abandon_running(struct cpu_state *cpu)
{
	pending_end_all(&cpu->serving);
	cpu->vector = VECTOR_NONE;
	cpu->function_first = NULL;
	cpu->in_function = false;
	cpu->osnoise_ns = cpu->unmatched = cpu->unmatched_ns = 0;
}

static void count_ipi_at_arrival(struct arrivals *arrivals, struct pending *pending, uint64_t time_ns)
{
	pending->hit.ipi = pending->hit.interrupt = pending->has_arrived_first = true;
	pending->send_ns = time_ns;
	arrivals->cpus[pending->hit.cpu].sends++;
	unsent_await_send(arrivals->unsent, pending);
}

void arrival_expect(struct arrivals *arrivals, struct pending *pending)
{
	struct cpu_state *cpu = &arrivals->cpus[pending->hit.cpu];
	struct pending *early = unsent_find_early(arrivals->unsent, pending);

	if (!early) {
		if (pending->vector != VECTOR_NONE)
			pending_set_place(pending, &cpu->waiting);
		return;
	}
	/* If they are two hits after all, this one's arrival makes the other anew. */
	if (early->hit.ipi) {
		cpu->sends--;
		count_ipi_at_arrival(arrivals, pending, pending->hit.time_ns);
	}
	if (early->place == &cpu->serving || early->place == &cpu->waiting)
		abandon_running(cpu);
	if (pending->function && !early->function)
		unsent_excuse_call(arrivals->unsent, pending->hit.cpu, pending->hit.time_ns + SKEW_MAX_NS);
	unsent_take_back(arrivals->unsent, early);
}

void arrival_note_send(struct arrivals *arrivals, struct pending *pending, uint64_t send_ns)
{
	struct cpu_state *cpu = &arrivals->cpus[pending->hit.cpu];
	struct pending *early = pending->has_arrived_first
					? pending
					: unsent_find_early_ipi(arrivals->unsent, pending, send_ns);

	/* The interrupt has been counted, perhaps for another call that it served. */
	if (early) {
		early->hit.ipi = early->hit.interrupt = early->has_arrived_first = false;
		pending->hit.ipi = pending->hit.interrupt = true;
		return;
	}
	unsent_note_send(arrivals->unsent, pending->hit.cpu, pending->vector);
	cpu->sends += pending->vector != VECTOR_NONE;
	pending->hit.interrupt = pending->vector != VECTOR_NONE;
	pending->send_ns = send_ns;
	/* The case of is_for_later_run(), where the send is seen only after the handler has begun. */
	if (pending->place == &cpu->serving && cpu->function_first && cpu->function_first != pending &&
	    cpu->function_first->function == pending->function && pending->hit.ns[MEASURE_STOLEN] == 0)
		pending_set_place(pending, &cpu->waiting);
	/* The target found the call on its queue before the sender got as far as the IPI. */
	if ((!pending->place || pending->place == &cpu->awaiting_osnoise) &&
	    hit_has(&pending->hit, MEASURE_STOLEN) && !(pending->reported & NEWS_COST))
		pending_set_place(pending, &cpu->awaiting_ipi);
}

static void stop_expecting(struct arrivals *arrivals, struct pending *pending)
{
	if (pending->vector == VECTOR_CALL)
		unsent_excuse_call(arrivals->unsent, pending->hit.cpu, pending->hit.time_ns + EXCUSE_NS);
	pending_set_place(pending, NULL);
}

void arrival_give_up(struct arrivals *arrivals, struct pending *pending)
{
	struct cpu_state *cpu = &arrivals->cpus[pending->hit.cpu];

	/* Its share must not fall to the others. */
	if (pending->place == &cpu->serving)
		abandon_running(cpu);
	else if (pending->place == &cpu->waiting)
		stop_expecting(arrivals, pending);
	pending_set_place(pending, NULL);
}

void arrival_forget(struct arrivals *arrivals, unsigned int cpu)
{
	struct cpu_state *state = &arrivals->cpus[cpu];

	abandon_running(state);
	while (!TAILQ_EMPTY(&state->waiting))
		stop_expecting(arrivals, TAILQ_FIRST(&state->waiting));
	pending_end_all(&state->awaiting_ipi);
	pending_end_all(&state->awaiting_osnoise);
}

static void serve(struct arrivals *arrivals, struct pending *pending, const struct event *event,
		  uint64_t start_ns)
{
	pending_set_victim(pending, arrivals->basics->tasks, event->tid);
	pending->hit.ns[MEASURE_DELAY] = pending->is_unsent ? 0 : elapsed(pending->hit.time_ns, start_ns);
	pending_set_place(pending, &arrivals->cpus[event->cpu].serving);
}

/* Divides a time, to the nanosecond, among the `unmatched` handlers and the hits from `first` to the end of
 * their list. */
static void share(struct pending *first, uint64_t ns, uint64_t unmatched)
{
	uint64_t left = unmatched;

	for (const struct pending *pending = first; pending; pending = TAILQ_NEXT(pending, by_target))
		left++;
	for (struct pending *pending = first; left > unmatched; pending = TAILQ_NEXT(pending, by_target)) {
		uint64_t part = left == 1 ? ns : ns / left;

		pending->hit.ns[MEASURE_STOLEN] += part;
		ns -= part;
		left--;
	}
}

/* The tracer has one figure for the interrupt. Each hit gets the part of it that it has of ipid's own. */
static void share_osnoise(struct pending_list *hits, uint64_t osnoise_ns, uint64_t unmatched_ns)
{
	struct pending *pending;
	uint64_t whole_ns = unmatched_ns;

	TAILQ_FOREACH (pending, hits, by_target)
		whole_ns += pending->hit.ns[MEASURE_STOLEN];
	TAILQ_FOREACH (pending, hits, by_target) {
		uint64_t own_ns = pending->hit.ns[MEASURE_STOLEN];
		uint64_t part =
			own_ns == whole_ns
				? osnoise_ns
				: (uint64_t)((double)osnoise_ns * ((double)own_ns / (double)whole_ns));

		pending->hit.ns[MEASURE_OSNOISE] += part;
		pending->hit.measured |= MEASURE_BIT(MEASURE_OSNOISE);
		osnoise_ns -= MIN(part, osnoise_ns);
		whole_ns -= own_ns;
	}
}

/* An IPI sent after `covered_ns` is still on its way, although its call has run. The rest go to `then`. */
static void finish_serving(struct arrivals *arrivals, struct cpu_state *cpu, uint64_t covered_ns,
			   struct pending_list *then)
{
	struct pending *pending;

	while ((pending = TAILQ_FIRST(&cpu->serving))) {
		if (!hit_has(&pending->hit, MEASURE_STOLEN))
			wakeups_note_served(arrivals->wakeups, pending, cpu->latest_arrival_ns);
		pending->hit.measured |= pending->is_unsent ? MEASURE_BIT(MEASURE_STOLEN) : MEASURED_COST;
		pending_set_place(pending, pending->send_ns > covered_ns ? &cpu->awaiting_ipi : then);
	}
}

static bool is_call_for(const struct pending *pending, const struct event *event, bool any_token)
{
	if (pending->vector != VECTOR_CALL || pending->hit.time_ns > event->time_ns)
		return false;
	return pending->function == event->function &&
	       (any_token || !pending->token || pending->token == TOKEN_UNKNOWN ||
		event->token == TOKEN_UNKNOWN || pending->token == event->token);
}

/* A wake-up that needed its own IPI found the queue empty, so the running interrupt had taken its share. */
static bool is_for_later_run(const struct cpu_state *cpu, const struct pending *pending,
			     const struct event *event)
{
	return pending->token != event->token && cpu->vector != VECTOR_NONE && pending->hit.ipi &&
	       pending->hit.time_ns > cpu->entry_ns;
}

/* The hit for a function that no call is known to have asked for, or NULL. */
static struct pending *add_unsent_call(struct arrivals *arrivals, struct cpu_state *cpu,
				       const struct event *event)
{
	struct pending *pending;

	TAILQ_FOREACH (pending, &cpu->waiting, by_target)
		if (pending->vector == VECTOR_CALL && !pending->function)
			break;
	/* A send with no queue event takes it, at the interrupt's end. */
	if ((pending && (!pending->is_unsent || pending->reported)) ||
	    (!pending && !unsent_is_call(arrivals->unsent, event)))
		return NULL;
	pending = pending ?: unsent_add(arrivals->unsent, event);
	unsent_name_call(arrivals->unsent, pending, event);
	serve(arrivals, pending, event, event->time_ns);
	return pending;
}

__attribute__((noinline)) static void enter_function(struct arrivals *arrivals, struct cpu_state *cpu,
						     const struct event *event)
{
	struct function function = functions_find(arrivals->basics->functions, event->function);
	bool serves_all = function.role == ROLE_WAKEUP_HANDLER;

	if (cpu->in_function)
		abandon_running(cpu);
	cpu->in_function = true;
	cpu->function_token = event->token;
	nesting_open(arrivals->basics->nesting, event, FRAME_CALL, LEVEL_HARD_CALLBACK, event->token)->name =
		function.name;
	/* Tokens are reused, so the oldest call with this one is the one that runs. */
	for (struct pending *pending = TAILQ_FIRST(&cpu->waiting), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, by_target);
		if (!is_call_for(pending, event, serves_all) ||
		    (serves_all && is_for_later_run(cpu, pending, event)))
			continue;
		serve(arrivals, pending, event, event->time_ns);
		/* It may have come too late for this run, and get the next. */
		if (cpu->function_first)
			unsent_excuse_call(arrivals->unsent, event->cpu, event->time_ns + HOLD_NS);
		cpu->function_first = cpu->function_first ?: pending;
		if (!serves_all)
			break;
	}
	cpu->function_first = cpu->function_first ?: add_unsent_call(arrivals, cpu, event);
}

__attribute__((noinline)) static void exit_function(struct arrivals *arrivals, struct cpu_state *cpu,
						    const struct event *event)
{
	const struct frame *frame =
		nesting_close(arrivals->basics->nesting, event, FRAME_CALL, cpu->function_token);

	if (!cpu->in_function || !frame || frame->is_unsure) {
		abandon_running(cpu);
		return;
	}
	cpu->in_function = false;
	if (!cpu->function_first) {
		cpu->unmatched++;
		cpu->unmatched_ns += frame->own_ns;
	}
	share(TAKE(cpu->function_first), frame->own_ns, 0);
	/* A CPU that polls in idle runs its calls with no interrupt. */
	if (cpu->vector == VECTOR_NONE)
		finish_serving(arrivals, cpu, 0, NULL);
}

/* The hits that no function event accounts for are served by the first interrupt after their send. */
static void serve_the_rest(struct arrivals *arrivals, struct cpu_state *cpu, const struct event *event)
{
	for (struct pending *pending = TAILQ_FIRST(&cpu->waiting), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, by_target);
		if (pending->vector != event->vector ||
		    MAX(pending->hit.time_ns, pending->send_ns) > cpu->entry_ns)
			continue;
		if (pending->is_traced_call && arrivals->has_function_events) {
			/* It should have run by now. Whatever runs later under its token is another call. */
			if (pending->hit.ipi)
				pending_set_place(pending, NULL);
		} else {
			serve(arrivals, pending, event, cpu->entry_ns);
			/* A call whose queue event is missing is what ran unmatched. */
			if (event->vector == VECTOR_CALL && !pending->function) {
				pending->hit.ns[MEASURE_STOLEN] += cpu->unmatched_ns;
				cpu->unmatched = cpu->unmatched_ns = 0;
			}
		}
	}
}

/* An interrupt that found nothing to do is the cost of the calls whose IPI it was. */
static void charge_late_ipis(struct cpu_state *cpu, bool interrupt_was_empty)
{
	for (struct pending *pending = TAILQ_FIRST(&cpu->awaiting_ipi), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, by_target);
		if (pending->send_ns <= cpu->entry_ns)
			pending_set_place(pending, interrupt_was_empty ? &cpu->serving : NULL);
	}
}

/* The hardware merges IPIs that are sent before the first of them is taken. */
static void count_interrupt_once(struct cpu_state *cpu)
{
	struct pending *pending;
	bool is_counted = false;

	TAILQ_FOREACH (pending, &cpu->serving, by_target) {
		if (!pending->hit.interrupt || pending->send_ns > cpu->entry_ns)
			continue;
		if (is_counted && !(pending->reported & NEWS_INTERRUPT))
			pending->hit.interrupt = false;
		is_counted = true;
	}
}

__attribute__((noinline)) static void exit_interrupt(struct arrivals *arrivals, struct cpu_state *cpu,
						     const struct event *event)
{
	const struct frame *frame = nesting_close(arrivals->basics->nesting, event, FRAME_IPI, event->vector);

	if (cpu->vector != event->vector || cpu->in_function || !frame || frame->is_unsure) {
		abandon_running(cpu);
		return;
	}
	serve_the_rest(arrivals, cpu, event);
	if (event->vector == VECTOR_CALL)
		charge_late_ipis(cpu, TAILQ_EMPTY(&cpu->serving) && !cpu->unmatched);
	share(TAILQ_FIRST(&cpu->serving), frame->own_ns, cpu->unmatched);
	count_interrupt_once(cpu);
	if (cpu->osnoise_ns)
		share_osnoise(&cpu->serving, cpu->osnoise_ns, cpu->unmatched_ns);
	finish_serving(arrivals, cpu, cpu->entry_ns,
		       arrivals->has_osnoise_events && !cpu->osnoise_ns ? &cpu->awaiting_osnoise : NULL);
	cpu->vector = VECTOR_NONE;
}

/* A call that was queued, with no event for its IPI, is what the interrupt is for. */
static void add_unsent_interrupt(struct arrivals *arrivals, struct cpu_state *cpu, const struct event *event)
{
	struct pending *pending;

	TAILQ_FOREACH (pending, &cpu->waiting, by_target)
		if (pending->vector == event->vector && !pending->hit.ipi && !pending->reported)
			break;
	pending = pending ?: unsent_add(arrivals->unsent, event);
	count_ipi_at_arrival(arrivals, pending, event->time_ns);
	pending_set_victim(pending, arrivals->basics->tasks, event->tid);
	if (pending->is_unsent)
		pending_set_place(pending, &cpu->waiting);
}

/* An interrupt whose exit never came has still served the hits sent before it. */
__attribute__((noinline)) static void enter_interrupt(struct arrivals *arrivals, struct cpu_state *cpu,
						      const struct event *event)
{
	if (cpu->vector != VECTOR_NONE)
		serve_the_rest(
			arrivals, cpu,
			&(struct event){ .cpu = event->cpu, .tid = cpu->entry_tid, .vector = cpu->vector });
	abandon_running(cpu);
	pending_end_all(&cpu->awaiting_osnoise);
	cpu->vector = event->vector;
	cpu->entry_ns = event->time_ns;
	cpu->entry_tid = event->tid;
	if (unsent_is_interrupt(arrivals->unsent, event))
		add_unsent_interrupt(arrivals, cpu, event);
	(void)nesting_open(arrivals->basics->nesting, event, FRAME_IPI, LEVEL_INTERRUPT, event->vector);
}

/* The tracer hooks the same tracepoint as ipid's exit event, and whichever was there first comes first. */
static void note_osnoise(struct arrivals *arrivals, struct cpu_state *cpu, const struct event *event)
{
	arrivals->has_osnoise_events = true;
	if (cpu->vector != VECTOR_NONE) {
		cpu->osnoise_ns = event->flags;
		return;
	}
	share_osnoise(&cpu->awaiting_osnoise, event->flags, cpu->unmatched_ns);
	pending_end_all(&cpu->awaiting_osnoise);
}

/* Where nothing else tells of interrupts. The event is at its end. */
static void take_osnoise_as_interrupt(struct arrivals *arrivals, struct cpu_state *cpu,
				      const struct event *event)
{
	struct event entry = *event;

	entry.time_ns -= MIN(event->flags, event->time_ns);
	enter_interrupt(arrivals, cpu, &entry);
	note_osnoise(arrivals, cpu, event);
	exit_interrupt(arrivals, cpu, event);
}

/* The steps are not inlined, so that each saves only the registers that it needs. */
void arrival_handle(struct arrivals *arrivals, const struct event *event)
{
	struct cpu_state *cpu = &arrivals->cpus[event->cpu];

	arrivals->has_arrival_events = true;
	/* An event out of order would reopen time that has been shared out already. */
	if (event->time_ns < cpu->latest_arrival_ns) {
		abandon_running(cpu);
		return;
	}
	cpu->latest_arrival_ns = event->time_ns;
	if (event->type == EVENT_INTERRUPT_ENTRY) {
		arrivals->has_interrupt_events = true;
		enter_interrupt(arrivals, cpu, event);
	} else if (event->type == EVENT_INTERRUPT_EXIT) {
		exit_interrupt(arrivals, cpu, event);
	} else if (event->type == EVENT_OSNOISE) {
		if (arrivals->has_interrupt_events || arrivals->has_function_events)
			note_osnoise(arrivals, cpu, event);
		else
			take_osnoise_as_interrupt(arrivals, cpu, event);
	} else if (event->token) {
		arrivals->has_function_events = true;
		if (event->type == EVENT_FUNCTION_ENTRY)
			enter_function(arrivals, cpu, event);
		else
			exit_function(arrivals, cpu, event);
	}
}
