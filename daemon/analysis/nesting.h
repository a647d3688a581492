// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What is running on each CPU, as a stack of open frames: a work item, a softirq inside it, an interrupt
 * inside that. Each nanosecond goes to the innermost frame alone, or to the task if there is none. So no time
 * is counted twice, whatever events are missing or out of order.
 */
#pragma once

#include "daemon/analysis/basics.h"
#include "daemon/core/hit.h"

/* A frame can only be inside those of lower levels. */
enum level {
	LEVEL_WORK,
	LEVEL_SOFTIRQ,
	LEVEL_SOFT_CALLBACK,
	/* arm64 handles an IPI inside an interrupt that has events of its own. */
	LEVEL_AROUND_IPI,
	LEVEL_INTERRUPT,
	LEVEL_HARD_CALLBACK,
	N_LEVELS,
};

enum frame_type {
	/* The hits of these are sent ones, and are kept elsewhere. */
	FRAME_WORK,
	FRAME_IPI,
	FRAME_CALL,
	/* These hold a local hit. */
	FRAME_IRQ,
	FRAME_SOFTIRQ,
	FRAME_TIMER,
};

struct frame {
	enum frame_type type;
	enum level level;
	/* What its exit event names: an address, a vector or an interrupt's number. */
	uint64_t token;
	/* For what it sends or raises. */
	const char *name;
	uint64_t start_ns, own_ns;
	/* Something inside it had no end, so `own_ns` may be too low. */
	bool is_unsure;
	/* Whether `hit` is one, and whether that has been reported without its time. */
	bool has_hit, is_counted;
	/* The timer's own interrupt, whose hit is that of the callback that began last, if one has. */
	bool is_timer_interrupt, has_callback;
	bool raised_timers;
	struct hit hit;
};

struct frame_visitor {
	void (*visit)(void *context, struct frame *frame);
	void *context;
};

struct nesting;

struct nesting *nesting_new(unsigned int n_cpus);
void nesting_free(struct nesting *nesting);
/* It gets each frame with a hit whose end will never be known. */
void nesting_on_abandon(struct nesting *nesting, struct frame_visitor visitor);

/* A frame stays valid until the next call for its CPU. Frames that it cannot be inside are abandoned. */
struct frame *nesting_open(struct nesting *nesting, const struct event *event, enum frame_type type,
			   enum level level, uint64_t token);
/* NULL if no such frame is open. */
struct frame *nesting_close(struct nesting *nesting, const struct event *event, enum frame_type type,
			    uint64_t token);
/* The innermost frame, or NULL. */
struct frame *nesting_top(const struct nesting *nesting, unsigned int cpu);
/* Up to when the time has been given out. */
uint64_t nesting_latest_ns(const struct nesting *nesting, unsigned int cpu);
/* Gives out the time up to this moment. One that is out of order abandons every open frame. */
void nesting_advance(struct nesting *nesting, unsigned int cpu, uint64_t time_ns);
/* The last `ns` before `end_ns` belong to no frame. Returns how many of them had not been given out yet. */
uint64_t nesting_take(struct nesting *nesting, unsigned int cpu, uint64_t end_ns, uint64_t ns);
/* A task's frames wait for it: a work item can sleep, and under PREEMPT_RT a softirq can be preempted. */
void nesting_switch(struct nesting *nesting, const struct event *event);

/* Both only grow. */
struct task_time {
	/* With no frame open. */
	uint64_t ns;
	/* How often a frame had no end or an event came out of order, so that the time is in doubt. */
	uint64_t doubts;
};

struct task_time nesting_task_time(const struct nesting *nesting, unsigned int cpu);

/* Visits the frames that have a hit, those of waiting tasks too. */
void nesting_visit(struct nesting *nesting, unsigned int cpu, struct frame_visitor visitor);
/* After events of this CPU were lost. */
void nesting_forget(struct nesting *nesting, unsigned int cpu);
void nesting_mark_names(struct nesting *nesting);
