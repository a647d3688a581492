// SPDX-License-Identifier: GPL-2.0-or-later
/* One thing that one CPU had to run: what the analysis hands to the rollup and the rules. */
#pragma once

#include "common/base/names.h"
#include "common/base/times.h"
#include "common/model/measure.h"
#include "common/model/sender.h"

#define FUNCTION_WAKEUP "sched_ttwu_pending"
#define FUNCTION_TICK_KICK "nohz_full_kick_func"

/* How long a work item has waited when `why` lists it, and when it is stuck. */
#define WORK_WAITING_NS NSEC_PER_SEC
#define WORK_STUCK_NS (10 * NSEC_PER_SEC)

/* A task counts as being placed for this long after it comes to a CPU, and as ending for this long before. */
#define PLACEMENT_NS (2 * NSEC_PER_SEC)

/* Whether the task that queued a work item waits for it. */
enum waiter {
	WAITER_UNKNOWN,
	WAITER_NONE,
	WAITER_HANGS,
};

/* The task whose CPU a hit took: its victim or, on an idle CPU, the task that it woke. Unknown stays zero. */
struct resident {
	/* When it came to this CPU, and when it last got it after a sleep. */
	uint64_t arrived_ns, awake_ns;
	uint32_t tid;
	/* How often it has chosen to sleep since it came. */
	uint32_t sleeps;
	/* Its last sleep was a wait inside the kernel, as for a disk. */
	bool was_blocked;
	/* A kworker, or another thread that runs for that CPU's own sake. */
	bool is_kernel_helper;
};

struct hit {
	/* Of the send, or of a local hit's start, on the source's clock. */
	uint64_t time_ns;
	unsigned int cpu, sender_cpu;
	/* 0 is unknown. */
	uint32_t pid, tid;
	/* 0 is the idle task, or unknown. */
	uint32_t victim_tid;
	enum waiter waiter;
	struct resident resident;
	struct sender sender;
	/* Function names, innermost first, joined by semicolons; NULL if it was not taken. */
	const char *stack;
	/* Likewise, with the frames of common/model/user_stack.h. */
	const char *user_stack;
	/* As in `sender`. */
	enum kind kind;
	bool isolated;
	bool ipi;
	/* It stands for a hardware interrupt. Of hits that share one, only the first does. */
	bool interrupt;
	/* The measures that are known, by MEASURE_BIT(). Any other time is 0, or still being added up. */
	unsigned int measured;
	uint64_t ns[N_MEASURES];
};

/* What the arrival of a hit tells. */
#define MEASURED_COST (MEASURE_BIT(MEASURE_STOLEN) | MEASURE_BIT(MEASURE_DELAY))

static inline enum hit_class hit_class(const struct hit *hit)
{
	return class_of_kind(hit->kind);
}

static inline void hit_mark_names(const struct hit *hit)
{
	sender_mark_names(&hit->sender);
	names_mark(hit->stack);
	names_mark(hit->user_stack);
}

static inline bool hit_has(const struct hit *hit, enum measure measure)
{
	return hit->measured & MEASURE_BIT(measure);
}

/* The news that this set of measures is now known. */
#define NEWS_MEASURED(set) ((set) << 5)

/*
 * What a report adds. Each flag is reported at most once for a hit. NEWS_HIT comes first, in time order;
 * the others come with it or, when they took too long, later. The sender is the same in every report.
 * A local hit has one report, when it ends, so it can come after hits that are up to a second younger.
 */
enum {
	NEWS_HIT = 1,
	NEWS_IPI = 2,
	/* A work item has waited WORK_STUCK_NS. It comes alone, with the CPU's task by then as the victim. */
	NEWS_STUCK = 4,
	/* Added for the rules, with NEWS_HIT: its sender has never hit this CPU before. */
	NEWS_NEW_SENDER = 8,
	NEWS_INTERRUPT = 16,
	NEWS_COST = NEWS_MEASURED(MEASURED_COST),
	NEWS_OSNOISE = NEWS_MEASURED(MEASURE_BIT(MEASURE_OSNOISE)),
};

/* What has become of a task so far. What has not happened, or is not known, stays zero. */
struct task_fate {
	uint32_t pid;
	/* As in struct resident. */
	uint32_t sleeps;
	uint64_t arrived_ns;
	/* When it last went to sleep, and when it exited. */
	uint64_t slept_ns, ended_ns;
};

struct fates {
	struct task_fate (*find)(void *context, uint32_t tid);
	void *context;
};

typedef void hit_visitor(void *context, const struct hit *hit);

struct hit_sink {
	void (*report)(void *context, const struct hit *hit, unsigned int news);
	void *context;
};
