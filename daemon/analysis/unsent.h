// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Arrivals that no send accounts for, as in a trace of one CPU. Each is a hit with no sender.
 *
 * An arrival can also seem so when its hit is already there: two sends that were taken for one interrupt
 * came as two, or the hit was given up on. Those leave an excuse for a while, which the next such arrival
 * uses.
 */
#pragma once

#include "daemon/analysis/new_hits.h"
#include "daemon/analysis/wakeups.h"

struct unsent;

struct unsent *unsent_new(const struct basics *basics, struct new_hits *new_hits, struct wakeups *wakeups);
void unsent_free(struct unsent *unsent);

void unsent_note_send(struct unsent *unsent, unsigned int cpu, enum vector vector);
/* Anything may arrive until then, on any CPU. */
void unsent_excuse_all(struct unsent *unsent, uint64_t until_ns);
/* A call's function may still run until then, although no hit waits for it. */
void unsent_excuse_call(struct unsent *unsent, unsigned int cpu, uint64_t until_ns);
/* For every interrupt's entry. */
bool unsent_is_interrupt(struct unsent *unsent, const struct event *entry);
/* For a function's entry that no hit waits for. */
bool unsent_is_call(struct unsent *unsent, const struct event *entry);

/* Makes the hit for either entry. */
struct pending *unsent_add(struct unsent *unsent, const struct event *entry);
void unsent_name_call(struct unsent *unsent, struct pending *pending, const struct event *entry);
/* The hit that `sent` is the send of, if the two CPUs' clocks have put that just after its arrival. */
struct pending *unsent_find_early(const struct unsent *unsent, const struct pending *sent);
/* Likewise for a send event alone: the call that was given its IPI at the arrival, at its `send_ns`. */
void unsent_await_send(struct unsent *unsent, const struct pending *pending);
struct pending *unsent_find_early_ipi(const struct unsent *unsent, const struct pending *sent,
				      uint64_t send_ns);
void unsent_take_back(struct unsent *unsent, struct pending *pending);
/* How many hits it has made, and not taken back. */
uint64_t unsent_total(const struct unsent *unsent);
