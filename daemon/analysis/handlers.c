// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/handlers.h"

#include <inttypes.h>

/* From the end of one handler of a shared line to the start of the next, even on an emulated CPU. */
#define HANDLER_GAP_MAX_NS (10 * NSEC_PER_MSEC)

struct cpu_state {
	/* What first asked for each softirq that is pending, or NULL. */
	const char *raised_by[N_SOFTIRQS];
	/* The latest interrupt, and the first of its handlers. */
	uint64_t irq;
	const char *first_handler;
	uint64_t handler_end_ns;
};

struct handlers {
	struct local_hits *local;
	struct timers *timers;
	const char *softirq_names[N_SOFTIRQS];
	struct cpu_state *cpus;
};

struct handlers *handlers_new(struct local_hits *local, struct timers *timers)
{
	struct handlers *handlers = NEW(struct handlers, 1);

	handlers->local = local;
	handlers->timers = timers;
	for (size_t i = 0; i < N_SOFTIRQS; i++)
		handlers->softirq_names[i] = names_pin(local->basics->names, softirqs[i].name);
	handlers->cpus = NEW(struct cpu_state, local->basics->n_cpus);
	return handlers;
}

void handlers_free(struct handlers *handlers)
{
	free(handlers->cpus);
	free(handlers);
}

/*
 * Each interrupt of a shared line runs all of its handlers, always in the same order. Another handler after a
 * pause is no further one: the number has gone to another driver.
 */
static bool is_new_interrupt(struct cpu_state *cpu, const struct event *entry, const char *handler)
{
	if (entry->token != IRQ_NONE && cpu->first_handler && cpu->irq == entry->token &&
	    cpu->first_handler != handler &&
	    elapsed(cpu->handler_end_ns, entry->time_ns) <= HANDLER_GAP_MAX_NS)
		return false;
	cpu->irq = entry->token;
	cpu->first_handler = handler;
	return true;
}

static void begin_irq_hit(struct handlers *handlers, struct frame *frame, const struct event *event)
{
	struct local_hits *local = handlers->local;
	struct names *names = local->basics->names;
	struct hit *hit = &frame->hit;
	char number[24];

	frame->name = names_intern_bytes(names, event->name.data, event->name.size);
	local_hit_begin(local, hit, event, KIND_IRQ, frame->name);
	local_hit_blame_interrupt(local, hit, CONTEXT_HARDIRQ);
	if (event->token != IRQ_NONE) {
		(void)snprintf(number, sizeof(number), "%" PRIu64, event->token);
		hit->sender.field[FIELD_IRQ] = names_intern(names, number);
	}
	local_hit_find_cause(
		local, hit, event->token == IRQ_NONE || event->vector != VECTOR_NONE ? "platform" : "device");
	if (is_new_interrupt(&handlers->cpus[event->cpu], event, frame->name))
		local_hit_count_interrupt(local, hit);
}

void handlers_enter_irq(struct handlers *handlers, const struct event *event)
{
	struct frame *frame = nesting_open(
		handlers->local->basics->nesting, event, FRAME_IRQ,
		event->vector == VECTOR_ANY_IPI ? LEVEL_AROUND_IPI : LEVEL_INTERRUPT, event->token);

	frame->has_hit = true;
	/* An IPI that has no events of its own may be a timer's broadcast. */
	frame->is_timer_interrupt = event->vector == VECTOR_TIMER || event->vector == VECTOR_ANY_IPI;
	if (event->vector == VECTOR_TIMER)
		timers_enter_interrupt(handlers->timers, frame, event);
	else
		begin_irq_hit(handlers, frame, event);
}

void handlers_exit_irq(struct handlers *handlers, const struct event *event)
{
	struct frame *frame = nesting_close(handlers->local->basics->nesting, event, FRAME_IRQ, event->token);

	handlers->cpus[event->cpu].handler_end_ns = event->time_ns;
	if (frame && frame->has_hit)
		timers_report_frame(handlers->timers, frame, event->time_ns);
}

void handlers_note_ipi(struct handlers *handlers, const struct event *event)
{
	struct frame *around = nesting_top(handlers->local->basics->nesting, event->cpu);

	if (!around || around->level != LEVEL_AROUND_IPI || !around->has_hit || around->is_counted)
		return;
	/* The hits of that IPI stand for it. */
	around->has_hit = around->is_timer_interrupt = false;
	around->name = NULL;
	handlers->local->cpus[event->cpu].interrupts -= around->hit.interrupt;
}

void handlers_raise_softirq(struct handlers *handlers, const struct event *event)
{
	struct frame *top = nesting_top(handlers->local->basics->nesting, event->cpu);

	if (event->token >= N_SOFTIRQS)
		return;
	const char **raised_by = &handlers->cpus[event->cpu].raised_by[event->token];
	if (top)
		top->raised_timers |= event->token == SOFTIRQ_TIMER;
	if (*raised_by)
		return;
	if (top)
		*raised_by = top->name;
	else if (event->context == CONTEXT_TASK && event->context_basis == CONTEXT_FROM_FLAGS)
		*raised_by = tasks_find(handlers->local->basics->tasks, event->tid)->comm;
}

void handlers_enter_softirq(struct handlers *handlers, const struct event *event)
{
	struct local_hits *local = handlers->local;
	struct frame *frame =
		nesting_open(local->basics->nesting, event, FRAME_SOFTIRQ, LEVEL_SOFTIRQ, event->token);
	bool is_known = event->token < N_SOFTIRQS;

	frame->has_hit = true;
	frame->name = is_known ? handlers->softirq_names[event->token] : NULL;
	local_hit_begin(local, &frame->hit, event, KIND_SOFTIRQ, frame->name);
	local_hit_blame_interrupt(local, &frame->hit, CONTEXT_SOFTIRQ);
	if (is_known)
		frame->hit.sender.field[FIELD_VIA] = TAKE(handlers->cpus[event->cpu].raised_by[event->token]);
	local_hit_find_cause(local, &frame->hit, NULL);
}

void handlers_exit_softirq(struct handlers *handlers, const struct event *event)
{
	struct frame *frame =
		nesting_close(handlers->local->basics->nesting, event, FRAME_SOFTIRQ, event->token);

	if (frame)
		local_hit_report_frame(handlers->local, frame, event->time_ns);
}

void handlers_forget(struct handlers *handlers, unsigned int cpu)
{
	handlers->cpus[cpu] = (struct cpu_state){ 0 };
}

void handlers_mark_names(const struct handlers *handlers)
{
	for (unsigned int cpu = 0; cpu < handlers->local->basics->n_cpus; cpu++) {
		names_mark(handlers->cpus[cpu].first_handler);
		FOREACH (name, handlers->cpus[cpu].raised_by)
			names_mark(*name);
	}
}
