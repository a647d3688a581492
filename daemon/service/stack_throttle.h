// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the senders' stacks while hits are few, and sheds them in a storm, before counts can suffer. */
#pragma once

#include <uv.h>

#include "daemon/source/tracefs/instance.h"

struct stack_throttle;

/* Sets the triggers at once, on this thread. */
struct stack_throttle *stack_throttle_new(uv_loop_t *loop, struct instance *instance, bool wanted,
					  const struct cpuset *watched);
/* Only after the loop has ended. */
void stack_throttle_free(struct stack_throttle *stack_throttle);

void stack_throttle_configure(struct stack_throttle *stack_throttle, bool wanted,
			      const struct cpuset *watched);
/* Someone else may have removed the triggers. */
void stack_throttle_set_again(struct stack_throttle *stack_throttle);
/* `hits` is the total so far, as of `now_ns`. */
void stack_throttle_observe(struct stack_throttle *stack_throttle, uint64_t hits, uint64_t now_ns);
