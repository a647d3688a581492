// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/local.h"

#include "daemon/analysis/handlers.h"
#include "daemon/analysis/nmis.h"
#include "daemon/analysis/preemptions.h"
#include "daemon/analysis/stays.h"
#include "daemon/analysis/tracer_noise.h"

struct local {
	struct local_hits hits;
	struct timers *timers;
	struct handlers *handlers;
	struct nmis *nmis;
	struct preemptions *preemptions;
	/* Unused where all events are known to be there. */
	struct tracer_noise tracer_noise;
	const char *page_fault;
	/* During local_advance(). */
	uint64_t now_ns, oldest_ns;
};

static void report_without_time(void *context, struct frame *frame)
{
	timers_report_frame(((struct local *)context)->timers, frame, 0);
}

struct local *local_new(const struct basics *basics, struct blame *blame, struct cause_finder *causes,
			struct hit_sink sink)
{
	struct local *local = NEW(struct local, 1);

	local->hits = (struct local_hits){ .basics = basics, .blame = blame, .causes = causes, .sink = sink };
	local_hits_init(&local->hits);
	local->tracer_noise.local = &local->hits;
	local->page_fault = names_pin(basics->names, "page_fault");
	local->timers = timers_new(&local->hits);
	local->handlers = handlers_new(&local->hits, local->timers);
	local->nmis = nmis_new(&local->hits);
	local->preemptions = preemptions_new(&local->hits);
	nesting_on_abandon(basics->nesting, (struct frame_visitor){ report_without_time, local });
	return local;
}

void local_free(struct local *local)
{
	preemptions_free(local->preemptions);
	nmis_free(local->nmis);
	handlers_free(local->handlers);
	timers_free(local->timers);
	local_hits_clear(&local->hits);
	free(local);
}

void local_expect_all(struct local *local)
{
	local->tracer_noise.local = NULL;
	timers_expect_callbacks(local->timers);
	preemptions_expect_migrations(local->preemptions);
}

void local_prepare(struct local *local, const struct event *event)
{
	(void)preemptions_advance(local->preemptions, event->cpu, event->time_ns);
	if (event->type == EVENT_INTERRUPT_ENTRY)
		handlers_note_ipi(local->handlers, event);
}

/* No tracepoint marks its end, so it has no time. */
static void report_fault(struct local *local, const struct event *event)
{
	struct origin origin = blame_task(local->hits.blame, event->tid);
	struct hit hit;

	local_hit_begin(&local->hits, &hit, event, KIND_FAULT, local->page_fault);
	hit_set_victim(&hit, local->hits.basics->tasks, event->tid);
	hit_set_origin(&hit, &origin);
	hit.sender.field[FIELD_CONTEXT] = local->hits.context_names[CONTEXT_TASK];
	local_hit_find_cause(&local->hits, &hit, NULL);
	local_hit_report(&local->hits, &hit);
}

void local_handle(struct local *local, const struct event *event)
{
	if (local->tracer_noise.local)
		tracer_noise_handle(&local->tracer_noise, event);
	switch (event->type) {
	case EVENT_SWITCH:
		preemptions_switch(local->preemptions, event);
		break;
	case EVENT_IRQ_ENTRY:
		handlers_enter_irq(local->handlers, event);
		break;
	case EVENT_IRQ_EXIT:
		handlers_exit_irq(local->handlers, event);
		break;
	case EVENT_SOFTIRQ_RAISE:
		handlers_raise_softirq(local->handlers, event);
		break;
	case EVENT_SOFTIRQ_ENTRY:
		handlers_enter_softirq(local->handlers, event);
		break;
	case EVENT_SOFTIRQ_EXIT:
		handlers_exit_softirq(local->handlers, event);
		break;
	case EVENT_CALLBACK_ARM:
		timers_arm(local->timers, event);
		break;
	case EVENT_HRTIMER_ENTRY:
	case EVENT_WHEEL_TIMER_ENTRY:
		timers_enter_callback(local->timers, event);
		break;
	case EVENT_CALLBACK_EXIT:
		timers_exit_callback(local->timers, event);
		break;
	case EVENT_TICK_STOP:
		timers_note_tick_stop(local->timers, event);
		break;
	case EVENT_FAULT:
		report_fault(local, event);
		break;
	case EVENT_NMI:
		nmis_handle(local->nmis, event);
		break;
	default:
		break;
	}
}

void local_migrate(struct local *local, const struct event *event)
{
	preemptions_migrate(local->preemptions, event);
}

void local_doubt_migrations(struct local *local, uint64_t now_ns)
{
	preemptions_doubt_migrations(local->preemptions, now_ns);
}

/* As with a sent hit, one that takes long is counted first, and gets its time later. */
static void count_if_overdue(void *context, struct frame *frame)
{
	struct local *local = context;

	if (frame->is_counted)
		return;
	if (elapsed(frame->hit.time_ns, local->now_ns) >= HOLD_NS)
		report_without_time(local, frame);
	else
		local->oldest_ns = MIN(local->oldest_ns, frame->hit.time_ns);
}

uint64_t local_advance(struct local *local, uint64_t now_ns)
{
	local->now_ns = local->oldest_ns = now_ns;
	CPUSET_FOREACH (cpu, &local->hits.basics->noise) {
		uint64_t turn_ns = preemptions_advance(local->preemptions, cpu, now_ns);
		uint64_t nmi_ns = nmis_advance(local->nmis, cpu, now_ns);

		nesting_visit(local->hits.basics->nesting, cpu,
			      (struct frame_visitor){ count_if_overdue, local });
		local->oldest_ns = MIN(local->oldest_ns, MIN(turn_ns, nmi_ns));
	}
	return local->oldest_ns;
}

void local_forget_interrupts(struct local *local, unsigned int cpu)
{
	(void)nmis_advance(local->nmis, cpu, UINT64_MAX);
	nesting_forget(local->hits.basics->nesting, cpu);
	handlers_forget(local->handlers, cpu);
	timers_forget(local->timers, cpu);
}

void local_flush(struct local *local, unsigned int cpu, uint64_t end_ns)
{
	preemptions_end(local->preemptions, cpu, end_ns);
	local_forget_interrupts(local, cpu);
}

void local_end(struct local *local, unsigned int cpu, uint64_t end_ns)
{
	local_flush(local, cpu, end_ns);
	preemptions_forget(local->preemptions, cpu);
}

const struct contention *local_contention(const struct local *local, unsigned int cpu)
{
	return preemptions_contention(local->preemptions, cpu);
}

void local_resume(struct local *local, unsigned int cpu, const struct contention *contention,
		  uint64_t time_ns)
{
	preemptions_resume(local->preemptions, cpu, contention, time_ns);
}

uint64_t local_interrupts(const struct local *local, unsigned int cpu)
{
	return local->hits.cpus[cpu].interrupts;
}

void local_add_interrupts(struct local *local, unsigned int cpu, uint64_t count)
{
	local->hits.cpus[cpu].interrupts += count;
}

void local_mark_names(struct local *local)
{
	nesting_mark_names(local->hits.basics->nesting);
	timers_mark_names(local->timers);
	handlers_mark_names(local->handlers);
	nmis_mark_names(local->nmis);
	preemptions_mark_names(local->preemptions);
}
