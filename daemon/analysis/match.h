// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sending side: which events make a hit, and which only say that a hit took an IPI.
 *
 * A request queues its call on each target in ascending order and then sends to those that need it, all on
 * one CPU with preemption off. Only an interrupt can come between, so each context level has its own list
 * of open calls. Events without flags do not tell their level: their calls share one list, and a send marks
 * the latest call to its target, as the innermost request ends first.
 */
#pragma once

#include "daemon/analysis/arrival.h"
#include "daemon/analysis/new_hits.h"

struct matcher;

struct matcher *matcher_new(const struct basics *basics, enum send_meaning send_meaning, struct blame *blame,
			    struct new_hits *new_hits, struct arrivals *arrivals);
void matcher_free(struct matcher *matcher);

void match_queue(struct matcher *matcher, const struct event *event);
void match_broadcast(struct matcher *matcher, const struct event *event);
void match_send(struct matcher *matcher, const struct event *event);
/* After events of this CPU were lost. */
void match_forget(struct matcher *matcher, unsigned int cpu);
