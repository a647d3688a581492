// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A hit's cause: first from its function alone, and again when its stack comes.
 *
 * Work that is queued on another CPU has side effects there: it wakes a kworker and restarts the tick. Those
 * hits would each get a cause that only says "a wake-up", so they take the work's cause.
 */
#pragma once

#include "daemon/analysis/basics.h"
#include "daemon/analysis/pending.h"
#include "daemon/config/causes.h"

struct cause_finder;

struct cause_finder *cause_finder_new(const struct basics *basics);
void cause_finder_free(struct cause_finder *finder);
/* The catalogue stays the caller's. Without one every cause is unknown. */
void cause_set_catalogue(struct cause_finder *finder, const struct causes *catalogue);

/* For a hit that `event` has just made. */
void cause_assign(struct cause_finder *finder, struct pending *pending, const struct event *event);
/* By the hit alone. */
void cause_look_up(struct cause_finder *finder, struct pending *pending);
/* `reason` is a constant. */
const char *cause_of_local_hit(struct cause_finder *finder, const struct hit *hit, const char *reason);
/* Gives the stack to the hits that the event before it made. */
void cause_take_stack(struct cause_finder *finder, struct pending_queue *uncounted,
		      const struct event *event);
/* For any other event: a stack follows its event at once, or not at all. */
void cause_expect_no_stack(struct cause_finder *finder, const struct event *event);
bool cause_awaits_stack(const struct cause_finder *finder, const struct hit *hit);
void cause_note_work_start(struct cause_finder *finder, const struct pending *pending, uint32_t worker);

/* After events of this CPU were lost. */
void cause_forget(struct cause_finder *finder, unsigned int cpu);
/* Its cache is by the addresses of names, so this comes before names are swept. */
void cause_expect_sweep(struct cause_finder *finder);
