// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Who is behind an event. A kworker acts for whoever queued its work item, and a delayed item's timer for
 * whoever armed it, so the origin is carried along: arm -> expire -> queue -> execute.
 */
#pragma once

#include "daemon/analysis/basics.h"
#include "daemon/core/hit.h"

/* Whom to blame. */
struct origin {
	bool known;
	/* How many work items it has been carried through, and the last one's function. */
	unsigned int hops;
	const char *via;
	const char *comm;
	struct owner owner;
	uint32_t pid, tid;
};

void hit_set_origin(struct hit *hit, const struct origin *origin);
void origin_mark_names(const struct origin *origin);

struct blame;

struct blame *blame_new(const struct basics *basics);
void blame_free(struct blame *blame);

struct origin blame_event(struct blame *blame, const struct event *event);
/* For the wake-up of a trace's reader. The task that wrote the trace did not ask for it, and only a source
 * can tell who did. */
struct origin blame_reader(const struct blame *blame, const struct event *event);
/* The task itself, whatever it works for. */
struct origin blame_task(struct blame *blame, uint32_t tid);
/* Who armed the timer of delayed work whose callback begins. */
struct origin blame_delayed_work_timer(const struct blame *blame, const struct event *event);
/* As blame_event(), for an EVENT_WORK_QUEUE, whose origin is also kept for the kworker. */
struct origin blame_queue_work(struct blame *blame, const struct event *event);
/* The CPU on which an item was queued and has not started; UINT64_MAX if there is none. */
uint64_t blame_queued_on(const struct blame *blame, uint64_t token);
/* The work item that a task is running, or 0. */
uint64_t blame_item_of(const struct blame *blame, uint32_t tid);
/*
 * For an EVENT_ORIGIN, and then after each later event, until the second returns 0. Such an origin outranks
 * what is worked out here, from the part of the events that its source hands over.
 */
void blame_tell(struct blame *blame, const struct event *event);
bool blame_end_told(struct blame *blame, const struct event *event);
/* For timers, a work item's start and end, and all of a kernel thread's item. */
void blame_handle(struct blame *blame, const struct event *event);
/* After events of this CPU were lost. Any item may have been queued there, so all origins go. */
void blame_forget(struct blame *blame, unsigned int cpu);
void blame_mark_names(const struct blame *blame);
