// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which tasks wait for one CPU, and which of them is the victim of the task that has it.
 *
 * Two tasks that take turns each preempt the other, but only one of them is the stray. The CPU is the
 * holder's: the task that had it to itself when the other came, or that is back from a sleep to a CPU which
 * it had to itself for SETTLE_NS. Its own turns have no victim, unless a task of higher real-time priority
 * waits. Where the events do not show who came first, each task is the other's victim.
 */
#pragma once

#include "common/base/times.h"

/* Longer than any time slice, so that no other task can have been waiting. */
#define SETTLE_NS (110 * NSEC_PER_MSEC)
/* Past it the task that has waited longest is forgotten, unless it is the holder. */
#define WAITING_TASKS_MAX 16

struct contender {
	/* 0 is the idle task. */
	uint32_t tid;
	/* The kernel's: lower is stronger, and from 100 on it is not real-time. */
	int32_t priority;
	/* The idle task, or a kernel thread that runs on a CPU for that CPU's own sake. It is never a victim.
	 */
	bool only_serves;
	/* Since then it may have moved to another CPU unseen; or 0. */
	uint64_t doubted_ns;
};

/* Zeroed, it knows nothing. */
struct contention {
	struct contender running, waiting[WAITING_TASKS_MAX];
	size_t n_waiting;
	/* The running task had been waiting, and has not just woken up. */
	bool has_returned;
	/* Whether `waiting` can be taken for all that have run and still want to. */
	bool knows_all;
	uint32_t holder;
	/* The last task to settle; and the one that is on its way to it, with the time that it has had alone.
	 */
	uint32_t settled, settling;
	uint64_t alone_ns;
};

/* `previous` has run for at least `ran_ns`. */
void contention_switch(struct contention *contention, struct contender previous, bool stays_runnable,
		       uint64_t ran_ns, struct contender next);
/* Returns whether the task was waiting. */
bool contention_remove(struct contention *contention, uint32_t tid);
/* A move has its event on the CPU that makes it, so after a loss anywhere each waiting task may be gone. */
void contention_doubt(struct contention *contention, uint64_t now_ns);
/* Forgets those of them that would have had the CPU by now. */
void contention_drop_gone(struct contention *contention, uint64_t now_ns);
/* 0 if the running task takes the CPU from no one. */
uint32_t contention_victim(const struct contention *contention);
