// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A hit that is still being worked out. Its first event, on the sending CPU, makes it. It then has two sides:
 *
 *   the sender's, while it is `open`: a send event may still mark it as an IPI (match.c);
 *   the target's, while it has a `place`: it waits for, or is in, the interrupt or kworker that serves it
 *   (arrival.c, work.c).
 *
 * report.c hands it on when both sides are done, or HOLD_NS after its send.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/analysis/tasks.h"
#include "daemon/core/hit.h"

#define HOLD_NS (100 * NSEC_PER_MSEC)
/* By how much two CPUs' clocks may differ in a capture. */
#define SKEW_MAX_NS (100 * NSEC_PER_USEC)

TAILQ_HEAD(pending_list, pending);

struct pending {
	struct hit hit;
	TAILQ_ENTRY(pending) by_age, by_sender, by_target;
	/* The lists that by_sender and by_target are in, or NULL. */
	struct pending_list *open, *place;

	enum vector vector;
	/* Whether its handler shows as a function event, where the kernel has those. */
	bool is_traced_call;
	uint64_t function, token;
	uint64_t send_ns;
	/* For a work item that runs: its kworker. */
	uint32_t worker;
	/* For one that waits: who queued it, from which item of its own, and when to look at that task. */
	uint32_t queuer;
	uint64_t queuer_item, next_look_ns;
	/* For a wake-up that was served: until when a task switch can tell whom it was for. */
	uint64_t switch_due_ns;
	/* It came with a work item and has that item's cause; if `unconfirmed`, its stack may say otherwise.
	 */
	bool has_work_cause, work_cause_unconfirmed;
	bool is_stuck;
	/* Its arrival made it (unsent.h). */
	bool is_unsent;
	/* Its IPI was counted at the arrival, so a send event adds nothing. */
	bool has_arrived_first;
	/* No task is behind it, so its `via` is the timer callback, handler or softirq that sent it. */
	bool is_from_interrupt;
	/* NEWS_ flags. */
	unsigned int reported;
};

/* Hits by age, oldest first. Invariant: each pending hit is in exactly one such queue. */
struct pending_queue {
	struct pending_list hits;
	size_t count;
};

static inline void pending_queue_add(struct pending_queue *queue, struct pending *pending)
{
	TAILQ_INSERT_TAIL(&queue->hits, pending, by_age);
	queue->count++;
}

static inline void pending_queue_remove(struct pending_queue *queue, struct pending *pending)
{
	TAILQ_REMOVE(&queue->hits, pending, by_age);
	queue->count--;
}

void pending_queue_mark_names(const struct pending_queue *queue);
/* Frees the hits in it. */
void pending_queue_destroy(struct pending_queue *queue);

/* Moves the hit to the end of another list of its side, or with NULL ends that side. */
void pending_set_open(struct pending *pending, struct pending_list *list);
void pending_set_place(struct pending *pending, struct pending_list *list);
/* Ends the target's side of every hit in the list. */
void pending_end_all(struct pending_list *place);
/* Too late once the hit is counted. */
void pending_set_victim(struct pending *pending, struct tasks *tasks, uint32_t tid);
