// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a hit from its first event, with its sender and cause, and holds it until it is counted. */
#pragma once

#include "daemon/analysis/blame.h"
#include "daemon/analysis/cause.h"

struct new_hits;

struct new_hits *new_hits_new(const struct basics *basics, struct cause_finder *causes);
void new_hits_free(struct new_hits *hits);

struct pending *new_hits_add(struct new_hits *hits, const struct event *event, const struct origin *origin,
			     unsigned int cpu, enum kind kind, const char *function);
/* Both are for a hit that is not counted yet. */
void new_hits_set_function(struct new_hits *hits, struct pending *pending, const char *function);
void new_hits_take_back(struct new_hits *hits, struct pending *pending);
/* Those that are not counted yet, in the order of their sends. */
struct pending_queue *new_hits_queue(struct new_hits *hits);
/* Takes back a hit that is in no queue any more, to use its memory again. */
void new_hits_recycle(struct new_hits *hits, struct pending *pending);
/* How many were made so far. */
uint64_t new_hits_total(const struct new_hits *hits);
