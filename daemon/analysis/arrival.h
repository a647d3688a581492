// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The receiving side: which interrupt served a hit, whom it interrupted, and for how long.
 *
 * Each hit that an interrupt serves gets its own handler's time and an equal share of the rest, so the parts
 * add up to the interrupt. A hit has a cost only once both ends of its interrupt were seen.
 */
#pragma once

#include "daemon/analysis/unsent.h"

struct arrivals;

struct arrivals *arrivals_new(const struct basics *basics, struct wakeups *wakeups, struct unsent *unsent);
void arrivals_free(struct arrivals *arrivals);
void arrivals_expect_osnoise(struct arrivals *arrivals, bool expected);
/* Whether any event of the receiving side has come. */
bool arrivals_are_traced(const struct arrivals *arrivals);
/* The IPIs sent to a CPU so far, of the kinds that /proc/interrupts counts. */
uint64_t arrivals_sent_to(const struct arrivals *arrivals, unsigned int cpu);
void arrivals_add_sent(struct arrivals *arrivals, unsigned int cpu, uint64_t count);

/* For a hit that has its vector, and if it is a call its function. */
void arrival_expect(struct arrivals *arrivals, struct pending *pending);
void arrival_note_send(struct arrivals *arrivals, struct pending *pending, uint64_t send_ns);
void arrival_handle(struct arrivals *arrivals, const struct event *event);
/* Whether the hit's interrupt has yet to begin. */
bool arrival_is_awaited(const struct arrivals *arrivals, const struct pending *pending);
/* The hit is no longer waited for; it keeps a cost only if that was measured. */
void arrival_give_up(struct arrivals *arrivals, struct pending *pending);
/* After events of this CPU were lost. */
void arrival_forget(struct arrivals *arrivals, unsigned int cpu);
