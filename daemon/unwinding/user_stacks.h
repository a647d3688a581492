// SPDX-License-Identifier: GPL-2.0-or-later
/* Has the source's copies of user stacks unwound, on a thread, while their events wait. */
#pragma once

#include <uv.h>

#include "daemon/rollup/pipeline.h"
#include "daemon/source/source.h"

struct user_stacks;

struct user_stacks *user_stacks_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline);
/* Before the source is closed. */
void user_stacks_free(struct user_stacks *stacks);
/* The config stays the caller's, until the next call. */
void user_stacks_set_config(struct user_stacks *stacks, const struct config *config);

/* Starts on the copy if that is yet to be done. Returns whether its event should wait. */
bool user_stacks_prepare(struct user_stacks *stacks, uint64_t ticket);
/* NULL if there is none. Valid until the loop's next turn, or the next call of the above. */
const char *user_stacks_find(struct user_stacks *stacks, uint64_t ticket);
