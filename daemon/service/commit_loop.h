// SPDX-License-Identifier: GPL-2.0-or-later
/* The live daemon's beat: drain on a timer, loss_check, and commit off the loop. */
#pragma once

#include <uv.h>

#include "common/base/times.h"
#include "daemon/collector.h"
#include "daemon/service/loss_check.h"
#include "daemon/service/stack_throttle.h"
#include "daemon/service/tamper_check.h"
#include "daemon/store.h"

/* All stay the caller's. */
struct commit_loop_parts {
	struct collector *collector;
	struct pipeline *pipeline;
	struct loss_check *loss_check;
	struct store *store;
	struct stack_throttle *stack_throttle;
	struct tamper_check *tamper_check;
	const struct topology *topology;
};

struct commit_loop;

struct commit_loop *commit_loop_new(uv_loop_t *loop, const struct commit_loop_parts *parts,
				    int64_t clock_offset_ns);
/* Only after the loop has ended. */
void commit_loop_free(struct commit_loop *commit_loop);

/*
 * Makes a mark, and calls `done` once every hit before it is in the database, or with the reason why the
 * commit failed. Without `stores` it waits only until they are counted. One at a time.
 */
typedef void commit_loop_done(void *context, uint64_t mark_usec, const char *failure);
void commit_loop_sync(struct commit_loop *commit_loop, bool stores, commit_loop_done *done, void *context);
/* As pipeline_count(). */
struct counts *commit_loop_count(struct commit_loop *commit_loop);

/* After the loop has ended: takes in the last events, and returns the time at which coverage ends. */
uint64_t commit_loop_finish(struct commit_loop *commit_loop);
/* Commits what is left, on this thread. */
int commit_loop_commit_now(struct commit_loop *commit_loop, struct error *error);
