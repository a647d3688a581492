// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace event, free of any kernel's names and layouts: what a source hands to the analysis. */
#pragma once

#include "common/model/kind.h"

enum event_type {
	EVENT_NONE,
	/* `function` was put on the queue of CPU `target`; `token` names the entry, and `flags` has QUEUED_
	 * flags. */
	EVENT_QUEUE,
	/* `function` is about to be queued on some CPUs, with no event for each. */
	EVENT_BROADCAST,
	/*
	 * An IPI went to `target`, or to the CPUs in `mask`. `vector` says which, if the source knows; if
	 * not, `function` does, which is 0 for a reschedule. `detail` can be SEND_IS_ECHO.
	 */
	EVENT_SEND,
	/* Its `detail`, and that of a function's entry, can be ARRIVAL_MAY_BE_COUNTED. */
	EVENT_INTERRUPT_ENTRY,
	EVENT_INTERRUPT_EXIT,
	/* The queue entry `token` starts or ends. A token of 0 is a function that a CPU runs for itself. */
	EVENT_FUNCTION_ENTRY,
	EVENT_FUNCTION_EXIT,
	/*
	 * The osnoise tracer measured `flags` nanoseconds for the interrupt that is ending, or has just
	 * ended. It is described as in EVENT_IRQ_ENTRY, and `vector` also tells an IPI.
	 */
	EVENT_OSNOISE,
	/*
	 * The running task, `old_name`, gives way to `task`, `name`. `flags` has its state. `token` and
	 * `detail` are the two tasks' priorities.
	 */
	EVENT_SWITCH,
	/* `task` moves away from CPU `target`. */
	EVENT_MIGRATE,
	/*
	 * `task` is called `name`, in the process `token` and the cgroup `old_name`, which can be missing.
	 * `flags` has TOLD_ flags. A source that has these has no forks or renames.
	 */
	EVENT_TASK,
	/*
	 * The next event at this context level acts for another, described as in EVENT_TASK, or for an
	 * interrupt if the enum context in `detail` says so. It was carried through `flags` work items, the
	 * last of which ran `function`.
	 */
	EVENT_ORIGIN,
	/* The running task made `task`, `name`, with the clone flags in `flags`. */
	EVENT_FORK,
	/*
	 * `task` is now `name`. A task of 0 is the running one or, if there is an `old_name`, any thread of
	 * its process that had that name.
	 */
	EVENT_RENAME,
	/* The running task, `name`, ends. */
	EVENT_EXIT,
	/* `task` moved to the cgroup `name`, in the hierarchy `token`. For a process's first thread, all its
	 * threads did. */
	EVENT_CGROUP_MOVE,
	/* The cgroup `name`, in the hierarchy `token`, got its first task if `flags` is 1, or lost its last.
	 */
	EVENT_CGROUP_POPULATED,
	/* The work item `token`, which runs `function`, was queued on CPU `target`, or on none in particular.
	 */
	EVENT_WORK_QUEUE,
	EVENT_WORK_START,
	EVENT_WORK_END,
	/* The same for a kernel thread's own queue, whose items are no hits. */
	EVENT_KTHREAD_WORK_QUEUE,
	EVENT_KTHREAD_WORK_START,
	EVENT_KTHREAD_WORK_END,
	/* The timer `token`, which runs `function`, was armed; or is about to run. */
	EVENT_TIMER_START,
	EVENT_TIMER_EXPIRE,
	/* The stack of the event before it at this context level: `flags` return addresses in `frames`. With
	 * none, the source held it back in a storm. */
	EVENT_STACK,
	/* A module came, so an address may now mean another function. */
	EVENT_MODULE,
	/*
	 * Events of this CPU are missing before this moment: `flags` of them, or 0 if that is not known.
	 * `token` is an enum loss, and `detail` the enum hit_class of the hits that they can have made.
	 */
	EVENT_LOSS,
	/* Among lost events were `flags` hits of the kind `token` on this CPU, and `detail` of their
	 * interrupts. */
	EVENT_UNRECORDED,

	/* The rest come only from CPUs whose local hits are recorded. */

	/* The handler `name` of interrupt `token`, which can be IRQ_NONE. `vector` tells if it is no
	 * device's. */
	EVENT_IRQ_ENTRY,
	EVENT_IRQ_EXIT,
	/* `token` is its number. */
	EVENT_SOFTIRQ_RAISE,
	EVENT_SOFTIRQ_ENTRY,
	EVENT_SOFTIRQ_EXIT,
	/* The timer `token`, of either sort, with the callback `function`. */
	EVENT_CALLBACK_ARM,
	EVENT_HRTIMER_ENTRY,
	EVENT_WHEEL_TIMER_ENTRY,
	EVENT_CALLBACK_EXIT,
	/* The tick was stopped or, with one bit of tick_dependencies[] in `flags`, could not be. */
	EVENT_TICK_STOP,
	/* The NMI handler `function` has just taken `flags` nanoseconds. `detail` is 0 if the NMI was not for
	 * it. */
	EVENT_NMI,
	/* The running task took a page fault in user mode. */
	EVENT_FAULT,
	/* The osnoise tracer measured `flags` nanoseconds: for the softirq `token`, an NMI, or `task`,
	 * `name`. */
	EVENT_SOFTIRQ_NOISE,
	EVENT_NMI_NOISE,
	EVENT_TASK_NOISE,

	/*
	 * The running task leaves its guest, or enters it, as the virtual CPU `token`. `detail` can be
	 * EXIT_IS_HALT or ENTRY_TELLS_EXIT. With BPF they come from every watched CPU.
	 */
	EVENT_GUEST_EXIT,
	EVENT_GUEST_ENTRY,
	/* Since its exit it has halted, or it now goes to its monitor. */
	EVENT_GUEST_WAIT,
};

static inline bool event_type_is_of_guest(enum event_type type)
{
	return type >= EVENT_GUEST_EXIT;
}

#define VCPU_ID_UNKNOWN UINT64_MAX
#define EXIT_IS_HALT 1
/* Its source leaves out most exits. `flags` has the time of this one, or 0 if that is no hit's doing. */
#define ENTRY_TELLS_EXIT 1

static inline bool event_type_is_local(enum event_type type)
{
	return type >= EVENT_IRQ_ENTRY;
}

/* Of a task's state: with none of these bits it stays runnable. */
#define SWITCH_SLEEPS 0xff
/* One of them: it waits inside the kernel, as for a disk, and ps shows it as D. */
#define SWITCH_BLOCKS 0x02
#define IRQ_NONE UINT64_MAX

/* By their numbers, which the kernel keeps for the sake of tools. */
static const struct softirq {
	const char *name, *function;
} softirqs[] = {
	{ "HI", "tasklet_hi_action" },        { "TIMER", "run_timer_softirq" },
	{ "NET_TX", "net_tx_action" },        { "NET_RX", "net_rx_action" },
	{ "BLOCK", "blk_done_softirq" },      { "IRQ_POLL", "irq_poll_softirq" },
	{ "TASKLET", "tasklet_action" },      { "SCHED", "sched_balance_softirq" },
	{ "HRTIMER", "hrtimer_run_softirq" }, { "RCU", "rcu_core" },
};

#define N_SOFTIRQS ARRAY_SIZE(softirqs)
#define SOFTIRQ_TIMER 1
#define SOFTIRQ_SCHED 7
#define SOFTIRQ_HRTIMER 8

/* By their bits. */
static const char *const tick_dependencies[] = { "POSIX_TIMER",    "PERF_EVENTS", "SCHED",
						 "CLOCK_UNSTABLE", "RCU",         "RCU_EXP" };

#define N_TICK_DEPENDENCIES ARRAY_SIZE(tick_dependencies)
#define TICK_FOR_SCHED 4

static inline bool event_type_makes_hits(enum event_type type)
{
	return type == EVENT_QUEUE || type == EVENT_SEND || type == EVENT_WORK_QUEUE;
}

enum loss {
	/* The kernel's statistics count these. */
	LOSS_OVERRUN,
	LOSS_UNREADABLE,
};

/* For a source that knows what a queue entry is better than its function and callsite tell. */
enum {
	QUEUED_IRQ_WORK = 1,
	QUEUED_WAKEUP = 2,
};

/* The architecture's own event, which repeats an EVENT_SEND where those are recorded. */
#define SEND_IS_ECHO 1
/* If its send has no event, that hit may be among those of an EVENT_UNRECORDED. */
#define ARRIVAL_MAY_BE_COUNTED 1
/* Of a queue entry, where a text has only a part of its address. */
#define TOKEN_UNKNOWN UINT64_MAX
/* As a running task. */
#define TID_UNKNOWN UINT32_MAX

enum {
	TOLD_KERNEL_THREAD = 1,
	TOLD_EXITING = 2,
};

/* Some text has no flags column. */
enum context_basis {
	CONTEXT_FROM_FLAGS,
	CONTEXT_FROM_STACK,
	/* The event's `context` is CONTEXT_TASK, but its task may be a bystander. */
	CONTEXT_NOT_KNOWN,
	/* Nor is its `cpu` the one that it happened on. */
	CONTEXT_AND_CPU_NOT_KNOWN,
};

/* The interrupt by which a hit arrives. */
enum vector {
	VECTOR_NONE,
	VECTOR_CALL,
	VECTOR_RESCHEDULE,
	VECTOR_IRQ_WORK,
	/* For EVENT_IRQ_ENTRY: the CPU's own timer, and on arm64 whichever IPI. */
	VECTOR_TIMER,
	VECTOR_ANY_IPI,
	N_VECTORS,
};

static inline bool vector_is_ipi(enum vector vector)
{
	return vector != VECTOR_NONE && vector != VECTOR_TIMER;
}

/* Points into the source's buffer, and is valid only while the event is being handled. */
struct bytes {
	const char *data;
	size_t size;
};

struct event {
	uint64_t time_ns;
	unsigned int cpu;
	/* The running task; 0 is the idle task. */
	uint32_t tid;
	enum event_type type;
	enum context context;
	enum context_basis context_basis;
	enum vector vector;

	uint64_t target, function, callsite, token, task, flags, detail;
	struct bytes mask, name, old_name, frames;
	/* Of an event that can make a hit: the ticket of a copy of its task's user stack, or 0; and that
	 * stack. */
	uint64_t user_copy;
	const char *user_stack;
};

static inline bool event_tells_context(const struct event *event)
{
	return event->context_basis < CONTEXT_NOT_KNOWN;
}

struct event_sink {
	void (*handle)(void *context, const struct event *event);
	void *context;
	/*
	 * Optional. Is offered an event of the second instance ahead of earlier ones of other CPUs there, but
	 * never ahead of one of the first instance. Returns false to get it from handle(), in its turn.
	 */
	bool (*handle_early)(void *context, const struct event *event);
};

/* What an EVENT_SEND to another CPU means when it names a function. */
enum send_meaning {
	/* Only that the calls queued just before it took an IPI. */
	SEND_MARKS_QUEUED,
	/* A call, with its IPI. */
	SEND_IS_HIT,
	/* A call was queued, unless the function is the queue's own handler: that marks the IPI. */
	SEND_QUEUES_OR_MARKS,
};
