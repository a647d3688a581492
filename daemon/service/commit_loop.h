// SPDX-License-Identifier: GPL-2.0-or-later
/* What the live daemon does over and over: drain the source, check for loss, and commit what was checked. */
#pragma once

#include "daemon/collector.h"
#include "daemon/service/kvm_follower.h"
#include "daemon/service/reconfigure.h"
#include "daemon/service/tamper_check.h"
#include "daemon/store.h"

/* All stay the caller's. */
struct commit_loop_parts {
	const struct settings *settings;
	struct source *source;
	struct pipeline *pipeline;
	struct store *store;
	struct user_stacks *user_stacks;
	struct collector *collector;
	struct aim *aim;
	struct kvm_follower *kvm_follower;
	struct reconfigure *reconfigure;
	struct loss_check *loss_check;
	struct stack_throttle *stack_throttle;
	struct tamper_check *tamper_check;
};

struct commit_loop;

struct commit_loop *commit_loop_new(uv_loop_t *loop, const struct commit_loop_parts *parts,
				    int64_t clock_offset_ns);
void commit_loop_free(struct commit_loop *commits);

/*
 * Makes a mark, and calls `done` once every hit before it is in the database, or with the reason why the
 * commit failed. Without `stores` it waits only until they are counted. One at a time.
 */
typedef void commit_loop_done(void *context, uint64_t mark_usec, const char *failure);
void commit_loop_sync(struct commit_loop *commits, bool stores, commit_loop_done *done, void *context);
/* As the pipeline's functions of these names. */
struct counts *commit_loop_count(struct commit_loop *commits);
struct recording *commit_loop_take_recording(struct commit_loop *commits);
void commit_loop_return_recording(struct commit_loop *commits, struct recording *recording);

/* Takes in the last events, and then calls `ended` with the time at which coverage ends. A mark is dropped.
 */
void commit_loop_end(struct commit_loop *commits, void (*ended)(void *context, uint64_t end_ns),
		     void *context);
/* After that, and after the loop has stopped: commits what is left, on this thread. */
int commit_loop_commit_rest(struct commit_loop *commits, struct error *error);
