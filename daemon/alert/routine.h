// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * For the rules with Routine=no: takes out the hits that are routine. Most are the scheduler's: wake-ups,
 * reschedules, tick kicks and the turns of stray tasks.
 *
 * One action brings several of them. Queued work, say, wakes a kworker, and the target then kicks itself to
 * restart its tick. Only the first IPI of an action goes on, or the stray task's turn if it led to one. And
 * none goes on that is part of placing or ending a task.
 */
#pragma once

#include "daemon/core/hit.h"

/* How many hits of one CPU can wait to see whether their task ends. Past it the oldest goes on. */
#define ROUTINE_WAITING_MAX 256

struct routine;

/* `sink` gets the hits that go on: at once, or up to PLACEMENT_NS late. */
struct routine *routine_new(unsigned int n_cpus, struct fates fates, struct hit_sink sink);
void routine_free(struct routine *routine);

bool may_be_routine(const struct hit *hit);
/*
 * Takes every such hit, and every work item. `is_wanted` tells whether a rule would count a hit. It is
 * called with the sink's context.
 */
void routine_handle(struct routine *routine, const struct hit *hit, unsigned int news,
		    bool (*is_wanted)(void *context, const struct hit *hit, unsigned int news));
/* UINT64_MAX lets no hit wait any longer. */
void routine_advance(struct routine *routine, uint64_t now_ns);
void routine_mark_names(const struct routine *routine);
