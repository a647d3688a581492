// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the senders' stacks while hits are few, and stops in a storm, before the counts can suffer. The
 * coverage says when. */
#pragma once

#include <uv.h>

#include "daemon/rollup/pipeline.h"
#include "daemon/source/source.h"

struct stack_throttle;

/* It asks the source for the stacks at once, on this thread. `wanted` is Stacks=. */
struct stack_throttle *stack_throttle_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
					  bool wanted);
void stack_throttle_free(struct stack_throttle *throttle);

/* Someone else may have turned the stacks off. */
void stack_throttle_set_again(struct stack_throttle *throttle);
/* After each drain. */
void stack_throttle_observe(struct stack_throttle *throttle, bool wanted);
