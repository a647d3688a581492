// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Gives a hit on a virtual CPU the time that its guest was out, from the exit before the hit to the next
 * entry. That entry comes after the hit's end, so all hits pass through here and such a one waits.
 *
 * Invariant: a CPU's reports leave in the order in which they came.
 */
#pragma once

#include "daemon/analysis/basics.h"
#include "daemon/core/hit.h"

struct guest_exits;

struct guest_exits *guest_exits_new(const struct basics *basics, struct hit_sink next);
void guest_exits_free(struct guest_exits *exits);
struct hit_sink guest_exits_sink(struct guest_exits *exits);

/* For the events of a guest, and EVENT_MIGRATE. */
void guest_exits_handle(struct guest_exits *exits, const struct event *event);
/* Lets go of the hits that have waited long. Returns the time before which none waits. */
uint64_t guest_exits_advance(struct guest_exits *exits, uint64_t now_ns);
/* After events of this CPU were lost. */
void guest_exits_forget(struct guest_exits *exits, unsigned int cpu);
void guest_exits_mark_names(const struct guest_exits *exits);
