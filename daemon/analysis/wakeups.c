// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/wakeups.h"

#include "daemon/analysis/kernel_threads.h"
#include "daemon/analysis/stays.h"

/* How soon a busy CPU switches, if it does. An idle one has nothing else to do, and gets up to HOLD_NS. */
#define SWITCH_NS (2 * NSEC_PER_MSEC)
/* A task that an interrupt woke this long before the wake-up's own may not have the CPU yet. */
#define RIVAL_NS (200 * NSEC_PER_USEC)

struct cpu_state {
	/* The wake-up that the next switch can be for. */
	struct pending *served;
	/*
	 * Since the last switch: when something last ran that can wake any task, or only a kernel thread; and
	 * until when the switch for an earlier wake-up can come.
	 */
	uint64_t any_rival_ns, kernel_rival_ns, earlier_due_ns;
};

struct wakeups {
	const struct basics *basics;
	const char *wakeup;
	struct cpu_state *cpus;
};

struct wakeups *wakeups_new(const struct basics *basics)
{
	struct wakeups *wakeups = NEW(struct wakeups, 1);

	*wakeups = (struct wakeups){ basics, names_pin(basics->names, FUNCTION_WAKEUP),
				     NEW(struct cpu_state, basics->n_cpus) };
	return wakeups;
}

void wakeups_free(struct wakeups *wakeups)
{
	free(wakeups->cpus);
	free(wakeups);
}

static void stop_waiting(struct cpu_state *cpu)
{
	if (cpu->served)
		TAKE(cpu->served)->switch_due_ns = 0;
}

void wakeups_give_up(struct wakeups *wakeups, struct pending *pending)
{
	if (pending->switch_due_ns)
		stop_waiting(&wakeups->cpus[pending->hit.cpu]);
}

void wakeups_forget(struct wakeups *wakeups, unsigned int cpu)
{
	stop_waiting(&wakeups->cpus[cpu]);
	wakeups->cpus[cpu] = (struct cpu_state){ 0 };
}

void wakeups_note_served(struct wakeups *wakeups, struct pending *pending, uint64_t now_ns)
{
	const struct hit *hit = &pending->hit;
	struct cpu_state *cpu = &wakeups->cpus[hit->cpu];

	if (hit->kind != KIND_RESCHED && hit->sender.field[FIELD_FUNCTION] != wakeups->wakeup)
		return;

	/* Of two wake-ups, the switch does not tell which it is for. */
	bool is_alone = now_ns >= cpu->earlier_due_ns;

	stop_waiting(cpu);
	cpu->earlier_due_ns = now_ns + (hit->victim_tid ? SWITCH_NS : HOLD_NS);
	if (is_alone && !pending->reported) {
		cpu->served = pending;
		pending->switch_due_ns = cpu->earlier_due_ns;
	}
}

/* The others only run timers, which have events of their own, or the kernel's own housekeeping. */
static bool softirq_wakes_tasks(uint64_t number)
{
	return number != SOFTIRQ_TIMER && number < SOFTIRQ_SCHED;
}

void wakeups_note_local(struct wakeups *wakeups, const struct event *event)
{
	struct cpu_state *cpu = &wakeups->cpus[event->cpu];
	bool wakes_any;

	switch (event->type) {
	case EVENT_IRQ_ENTRY:
		if (event->vector == VECTOR_ANY_IPI)
			return;
		wakes_any = event->vector != VECTOR_TIMER;
		break;
	case EVENT_SOFTIRQ_ENTRY:
		wakes_any = softirq_wakes_tasks(event->token);
		break;
	case EVENT_HRTIMER_ENTRY:
	case EVENT_WHEEL_TIMER_ENTRY:
		wakes_any = functions_find(wakeups->basics->functions, event->function).role != ROLE_TICK;
		break;
	default:
		return;
	}
	*(wakes_any ? &cpu->any_rival_ns : &cpu->kernel_rival_ns) = event->time_ns;
}

static bool has_rival(const struct cpu_state *cpu, const struct hit *hit, bool is_for_kernel)
{
	uint64_t rival_ns = MAX(cpu->any_rival_ns, is_for_kernel ? cpu->kernel_rival_ns : 0);

	return rival_ns && rival_ns + RIVAL_NS > hit->time_ns + hit->ns[MEASURE_DELAY];
}

/* A reschedule also serves a change of priority, a signal, and a task that is moved here. */
static bool is_wakeup(const struct hit *hit, enum stay_state former)
{
	if (former == STAY_CAN_RUN)
		return false;
	if (hit->kind != KIND_RESCHED)
		return true;
	return hit->stack ? stack_has_frame(hit->stack, "try_to_wake_up") : former != STAY_NONE;
}

static void name_woken(struct wakeups *wakeups, const struct cpu_state *cpu, const struct event *event,
		       enum stay_state former)
{
	struct hit *hit = &cpu->served->hit;
	const struct task *task = tasks_find(wakeups->basics->tasks, (uint32_t)event->task);

	if (!is_wakeup(hit, former) || has_rival(cpu, hit, is_kernel_thread(&wakeups->basics->host, task)))
		return;
	hit->sender.field[FIELD_WOKEN] = task->comm;
	if (!hit->victim_tid)
		hit_set_resident(hit, wakeups->basics->tasks, task);
}

void wakeups_note_switch(struct wakeups *wakeups, const struct event *event, enum stay_state former)
{
	const struct cpu_state *cpu = &wakeups->cpus[event->cpu];
	/* A task that went to sleep by itself may have woken the next one. */
	bool was_displaced = !event->tid || !(event->flags & SWITCH_SLEEPS);

	if (cpu->served && event->task && was_displaced && event->tid == cpu->served->hit.victim_tid &&
	    event->time_ns < cpu->served->switch_due_ns)
		name_woken(wakeups, cpu, event, former);
	wakeups_forget(wakeups, event->cpu);
}
