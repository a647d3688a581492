// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/tracer_noise.h"

#include "daemon/analysis/kernel_threads.h"

static void begin(struct local_hits *local, struct hit *hit, const struct event *event, enum kind kind,
		  const char *function)
{
	local_hit_begin(local, hit, event, kind, function);
	hit->time_ns -= MIN(event->flags, hit->time_ns);
	local_hit_set_times(hit, event->time_ns - hit->time_ns, event->time_ns);
}

static const char *describe_interrupt(struct local_hits *local, struct hit *hit, const struct event *event)
{
	struct names *names = local->basics->names;
	bool is_timer = event->vector == VECTOR_TIMER;

	begin(local, hit, event, is_timer ? KIND_TIMER : KIND_IRQ,
	      names_intern_bytes(names, event->name.data, event->name.size));
	local_hit_blame_interrupt(local, hit, CONTEXT_HARDIRQ);
	local_hit_count_interrupt(local, hit);
	if (is_timer)
		return NULL;
	if (event->token == IRQ_NONE)
		return "platform";

	AUTO(string) number = xasprintf("%" PRIu64, event->token);

	hit->sender.field[FIELD_IRQ] = names_intern(names, number);
	return "device";
}

/* The task that it kept waiting is the tracer's own thread, which the event does not name. */
static const char *describe_task(struct local_hits *local, struct hit *hit, const struct event *event)
{
	const struct basics *basics = local->basics;
	struct origin origin = blame_task(local->blame, (uint32_t)event->task);

	begin(local, hit,
	      &(struct event){ .time_ns = event->time_ns, .cpu = event->cpu, .flags = event->flags },
	      KIND_PREEMPT, local->kind_names[KIND_PREEMPT]);
	hit->sender.field[FIELD_VICTIM] = NULL;
	origin.comm = names_intern_bytes(basics->names, event->name.data, event->name.size);
	hit_set_origin(hit, &origin);
	hit->sender.field[FIELD_CONTEXT] = local->context_names[CONTEXT_TASK];
	return is_kernel_thread(&basics->host, tasks_find(basics->tasks, (uint32_t)event->task)) ? "kernel"
												 : "user";
}

static void report(struct tracer_noise *noise, const struct event *event, enum kind kind)
{
	struct local_hits *local = noise->local;
	const char *reason = NULL;
	struct hit hit;

	if (noise->has_own_events[kind])
		return;
	if (kind == KIND_PREEMPT) {
		reason = describe_task(local, &hit, event);
	} else if (kind == KIND_SOFTIRQ) {
		begin(local, &hit, event, kind,
		      event->token < N_SOFTIRQS
			      ? names_intern(local->basics->names, softirqs[event->token].name)
			      : NULL);
		local_hit_blame_interrupt(local, &hit, CONTEXT_SOFTIRQ);
	} else if (kind == KIND_NMI) {
		begin(local, &hit, event, kind, NULL);
		local_hit_blame_interrupt(local, &hit, CONTEXT_NMI);
		local_hit_count_interrupt(local, &hit);
	} else {
		reason = describe_interrupt(local, &hit, event);
	}
	local_hit_find_cause(local, &hit, reason);
	local_hit_report(local, &hit);
}

/* A kind's own event comes before the tracer's, which is at the hit's end. */
void tracer_noise_handle(struct tracer_noise *noise, const struct event *event)
{
	enum kind of_interrupt = event->vector == VECTOR_TIMER ? KIND_TIMER : KIND_IRQ;

	switch (event->type) {
	case EVENT_IRQ_ENTRY:
		noise->has_own_events[of_interrupt] = true;
		break;
	case EVENT_HRTIMER_ENTRY:
		noise->has_own_events[KIND_TIMER] = true;
		break;
	case EVENT_SOFTIRQ_ENTRY:
		noise->has_own_events[KIND_SOFTIRQ] = true;
		break;
	case EVENT_NMI:
		noise->has_own_events[KIND_NMI] = true;
		break;
	case EVENT_SWITCH:
		noise->has_own_events[KIND_PREEMPT] = true;
		break;
	case EVENT_OSNOISE:
		if (!vector_is_ipi(event->vector))
			report(noise, event, of_interrupt);
		break;
	case EVENT_SOFTIRQ_NOISE:
		report(noise, event, KIND_SOFTIRQ);
		break;
	case EVENT_NMI_NOISE:
		report(noise, event, KIND_NMI);
		break;
	case EVENT_TASK_NOISE:
		report(noise, event, KIND_PREEMPT);
		break;
	default:
		break;
	}
}
