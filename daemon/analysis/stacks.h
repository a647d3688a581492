// SPDX-License-Identifier: GPL-2.0-or-later
/* Kernel stacks as interned text: function names, innermost first, joined by semicolons. */
#pragma once

#include "daemon/analysis/functions.h"
#include "daemon/core/event.h"

/* Frames beyond these, the outermost, are left out. */
#define STACK_DEPTH_MAX 48

struct stacks;

struct stacks *stacks_new(struct names *names, struct functions *functions, size_t address_size);
void stacks_free(struct stacks *stacks);

/* The stack of an EVENT_STACK, without the tracer's frames and those of an interrupted task. NULL if none is
 * left. */
const char *stacks_intern(struct stacks *stacks, const struct event *event);
/* The raw frames of an EVENT_STACK. An address of 0 ends them. */
size_t stack_depth(const struct stacks *stacks, const struct event *event);
uint64_t stack_address(const struct stacks *stacks, const struct event *event, size_t index);
/* For when names are swept, or addresses have changed their meaning. */
void stacks_forget(struct stacks *stacks);
void stacks_mark_names(struct stacks *stacks);
bool stack_has_frame(const char *stack, const char *function);
