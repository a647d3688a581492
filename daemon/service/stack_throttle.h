// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the senders' stacks while hits are few, and stops in a storm, before the counts can suffer. */
#pragma once

#include <uv.h>

#include "daemon/source/source.h"

struct stack_throttle;

/* It asks the source for the stacks at once, on this thread. `watched` is NULL with Stacks=no. */
struct stack_throttle *stack_throttle_new(uv_loop_t *loop, struct source *source,
					  const struct cpuset *watched);
void stack_throttle_free(struct stack_throttle *throttle);

/* Someone else may have turned the stacks off. */
void stack_throttle_set_again(struct stack_throttle *throttle);
/* After each drain. `watched` is as above, and `hits` is the total so far, as of `now_ns`. */
void stack_throttle_observe(struct stack_throttle *throttle, const struct cpuset *watched, uint64_t hits,
			    uint64_t now_ns);
