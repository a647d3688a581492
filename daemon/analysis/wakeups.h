// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whom a wake-up was for. The kernel's own event for that would cost every wake-up on the machine, so the
 * task switch that follows has to tell. It does if the CPU switches at once, to a task that was not waiting
 * for it already, and nothing else that could have woken a task has run there just before. Otherwise the task
 * stays unknown, as one does that is woken behind a stronger one.
 */
#pragma once

#include "daemon/analysis/basics.h"
#include "daemon/analysis/pending.h"

struct wakeups;

struct wakeups *wakeups_new(const struct basics *basics);
void wakeups_free(struct wakeups *wakeups);

/* For any hit whose interrupt or function has ended. One that may be a wake-up gets a `switch_due_ns`. */
void wakeups_note_served(struct wakeups *wakeups, struct pending *pending, uint64_t now_ns);
void wakeups_note_local(struct wakeups *wakeups, const struct event *event);
/* `former` is as stays_switch() returns it. */
void wakeups_note_switch(struct wakeups *wakeups, const struct event *event, enum stay_state former);
/* Before the hit is counted. */
void wakeups_give_up(struct wakeups *wakeups, struct pending *pending);
/* After events of this CPU were lost. */
void wakeups_forget(struct wakeups *wakeups, unsigned int cpu);
