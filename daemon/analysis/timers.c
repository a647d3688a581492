// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/timers.h"

#include "common/base/table.h"

/* Past it the oldest timer loses its origin. */
#define ARMED_TIMERS_MAX 16384

struct armed {
	uint64_t token, function;
	struct origin origin;
};

struct cpu_state {
	/* What kept the tick from stopping, or 0. It holds up to the end of the next interrupt with a tick.
	 */
	uint64_t dependency;
	bool has_ticked;
	/* Its events show that it has nohz_full. */
	bool can_stop_tick;
	/* The timer that ran last. One that repeats is armed again during its callback, or just after it. */
	struct armed expired;
};

struct timers {
	struct local_hits *local;
	const char *tick, *interrupt;
	bool has_callback_events;
	struct table *armed;
	struct cpu_state *cpus;
};

struct timers *timers_new(struct local_hits *local)
{
	struct timers *timers = NEW(struct timers, 1);

	timers->local = local;
	timers->tick = names_pin(local->basics->names, FUNCTION_TICK);
	timers->interrupt = names_pin(local->basics->names, "local_timer");
	timers->armed = table_new(sizeof(uint64_t), sizeof(struct armed), ARMED_TIMERS_MAX);
	timers->cpus = NEW(struct cpu_state, local->basics->n_cpus);
	return timers;
}

void timers_free(struct timers *timers)
{
	table_free(timers->armed);
	free(timers->cpus);
	free(timers);
}

void timers_expect_callbacks(struct timers *timers)
{
	timers->has_callback_events = true;
}

static bool is_tick(const struct timers *timers, uint64_t function)
{
	return functions_find(timers->local->basics->functions, function).role == ROLE_TICK;
}

void timers_arm(struct timers *timers, const struct event *event)
{
	const struct armed *expired = &timers->cpus[event->cpu].expired;
	bool by_task = event->context == CONTEXT_TASK && event->context_basis == CONTEXT_FROM_FLAGS;
	struct origin origin = { 0 };

	if (is_tick(timers, event->function))
		return;
	if (by_task)
		origin = blame_event(timers->local->blame, event);
	else if (expired->token == event->token)
		origin = expired->origin;
	/* The idle task arms timers only on the kernel's behalf. */
	origin.known &= origin.tid != 0;
	*(struct armed *)table_put_evicting(timers->armed, &event->token) =
		(struct armed){ event->token, event->function, origin };
}

static struct origin take_origin(struct timers *timers, const struct event *event)
{
	struct armed *armed = table_find(timers->armed, &event->token);
	struct origin origin =
		armed && armed->function == event->function ? armed->origin : (struct origin){ 0 };

	if (armed)
		table_remove(timers->armed, armed);
	/* These are followed on every CPU, so also when one CPU arms them for another. */
	if (functions_find(timers->local->basics->functions, event->function).role == ROLE_DELAYED_WORK_TIMER)
		origin = blame_delayed_work_timer(timers->local->blame, event);
	timers->cpus[event->cpu].expired = (struct armed){ event->token, event->function, origin };
	return origin;
}

static void begin_tick(struct timers *timers, struct frame *frame, const struct event *event)
{
	struct local_hits *local = timers->local;
	uint32_t rival = local->cpus[event->cpu].rival;

	frame->name = timers->tick;
	local_hit_begin(local, &frame->hit, event, KIND_TICK, timers->tick);
	frame->hit.sender.field[FIELD_CONTEXT] = local->context_names[CONTEXT_HARDIRQ];
	if (rival && timers->cpus[event->cpu].dependency == TICK_FOR_SCHED) {
		struct origin origin = blame_task(local->blame, rival);

		hit_set_origin(&frame->hit, &origin);
	}
}

static void begin_callback(struct timers *timers, struct frame *frame, const struct event *event)
{
	struct local_hits *local = timers->local;
	struct function function = functions_find(local->basics->functions, event->function);

	frame->has_hit = frame->has_callback = true;
	if (function.role == ROLE_TICK) {
		begin_tick(timers, frame, event);
		return;
	}
	struct origin origin = take_origin(timers, event);
	frame->name = function.name;
	local_hit_begin(local, &frame->hit, event, KIND_TIMER, function.name);
	frame->hit.sender.field[FIELD_CONTEXT] =
		local->context_names[frame->level == LEVEL_SOFT_CALLBACK ? CONTEXT_SOFTIRQ : CONTEXT_HARDIRQ];
	if (origin.known)
		hit_set_origin(&frame->hit, &origin);
}

static void drop_used_dependency(struct cpu_state *cpu)
{
	if (cpu->has_ticked)
		cpu->dependency = 0;
	cpu->has_ticked = false;
}

void timers_enter_interrupt(struct timers *timers, struct frame *frame, const struct event *event)
{
	struct local_hits *local = timers->local;

	drop_used_dependency(&timers->cpus[event->cpu]);
	if (local->basics->host.lacks_hrtimer_tick) {
		frame->is_timer_interrupt = false;
		begin_tick(timers, frame, event);
	} else {
		frame->name = timers->interrupt;
		local_hit_begin(local, &frame->hit, event, KIND_TIMER, timers->interrupt);
		frame->hit.sender.field[FIELD_CONTEXT] = local->context_names[CONTEXT_HARDIRQ];
	}
	local_hit_count_interrupt(local, &frame->hit);
}

static const char *name_dependency(uint64_t dependency)
{
	for (size_t bit = 0; bit < N_TICK_DEPENDENCIES; bit++)
		if (dependency == UINT64_C(1) << bit)
			return tick_dependencies[bit];
	return NULL;
}

static const char *take_tick_reason(struct timers *timers, const struct frame *frame)
{
	const struct basics *basics = timers->local->basics;
	struct cpu_state *cpu = &timers->cpus[frame->hit.cpu];
	uint64_t dependency = cpu->dependency;

	cpu->has_ticked = true;
	if (dependency)
		return name_dependency(dependency);
	if (cpuset_has(&basics->always_ticking, frame->hit.cpu))
		return "not-nohz";
	if (!cpu->can_stop_tick && cpuset_is_empty(&basics->always_ticking))
		return NULL;
	if (frame->raised_timers)
		return "timer";
	return frame->hit.sender.field[FIELD_VICTIM] == tasks_find(basics->tasks, 0)->comm ? "idle" : NULL;
}

void timers_report_frame(struct timers *timers, struct frame *frame, uint64_t end_ns)
{
	struct hit *hit = &frame->hit;

	if (hit->kind == KIND_TICK && !frame->is_counted) {
		local_hit_find_cause(timers->local, hit, take_tick_reason(timers, frame));
	} else if (hit->kind == KIND_TIMER && !frame->is_counted) {
		bool was_empty = !frame->has_callback && timers->has_callback_events && end_ns;

		local_hit_find_cause(timers->local, hit, was_empty ? "no-callback" : NULL);
	}
	local_hit_report_frame(timers->local, frame, end_ns);
}

static void go_on_in_interrupt(struct timers *timers, struct frame *frame, const struct event *event)
{
	bool is_first = !frame->has_callback && !frame->is_counted;
	bool stands_for_interrupt = is_first && frame->hit.interrupt;

	if (!is_first) {
		timers_report_frame(timers, frame, event->time_ns);
		frame->start_ns = event->time_ns;
		frame->own_ns = 0;
		frame->is_counted = frame->raised_timers = false;
	}
	begin_callback(timers, frame, event);
	frame->hit.time_ns = frame->start_ns;
	frame->hit.interrupt = stands_for_interrupt;
}

static bool runs_in_softirq(const struct event *event, const struct frame *around)
{
	if (event->type == EVENT_WHEEL_TIMER_ENTRY)
		return true;
	if (event->context_basis == CONTEXT_FROM_FLAGS)
		return event->context < CONTEXT_HARDIRQ;
	return around && around->type == FRAME_SOFTIRQ && around->token == SOFTIRQ_HRTIMER;
}

void timers_enter_callback(struct timers *timers, const struct event *event)
{
	struct nesting *nesting = timers->local->basics->nesting;

	nesting_advance(nesting, event->cpu, event->time_ns);
	struct frame *around = nesting_top(nesting, event->cpu);
	bool is_soft = runs_in_softirq(event, around);
	timers->has_callback_events |= event->type == EVENT_HRTIMER_ENTRY;
	if (!is_soft && around && around->is_timer_interrupt) {
		go_on_in_interrupt(timers, around, event);
		return;
	}
	/* A hypervisor's timer interrupt has no events. */
	bool lacks_interrupt = !is_soft && (!around || around->level < LEVEL_AROUND_IPI);
	struct frame *frame = nesting_open(nesting, event, FRAME_TIMER,
					   is_soft ? LEVEL_SOFT_CALLBACK : LEVEL_HARD_CALLBACK, event->token);
	if (lacks_interrupt)
		drop_used_dependency(&timers->cpus[event->cpu]);
	begin_callback(timers, frame, event);
	if (lacks_interrupt)
		local_hit_count_interrupt(timers->local, &frame->hit);
}

void timers_exit_callback(struct timers *timers, const struct event *event)
{
	struct frame *frame = nesting_close(timers->local->basics->nesting, event, FRAME_TIMER, event->token);

	if (frame)
		timers_report_frame(timers, frame, event->time_ns);
}

void timers_note_tick_stop(struct timers *timers, const struct event *event)
{
	struct cpu_state *cpu = &timers->cpus[event->cpu];

	cpu->dependency = event->flags;
	cpu->has_ticked = false;
	/* Any CPU stops its tick when it is idle. */
	cpu->can_stop_tick |= event->flags || event->tid;
}

void timers_forget(struct timers *timers, unsigned int cpu)
{
	timers->cpus[cpu] = (struct cpu_state){ .can_stop_tick = timers->cpus[cpu].can_stop_tick };
	table_clear(timers->armed);
}

void timers_mark_names(const struct timers *timers)
{
	TABLE_FOREACH (struct armed, armed, timers->armed)
		origin_mark_names(&armed->origin);
	for (unsigned int cpu = 0; cpu < timers->local->basics->n_cpus; cpu++)
		origin_mark_names(&timers->cpus[cpu].expired.origin);
}
