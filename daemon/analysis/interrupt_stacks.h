// SPDX-License-Identifier: GPL-2.0-or-later
/* Which timer callback, handler or softirq a stack is in. Most CPUs do not record those, but every send has a
 * stack. */
#pragma once

#include "common/base/names.h"

/* `stack` is as stacks_intern() gives it. The name is interned; NULL if the stack does not tell. */
const char *interrupt_in_stack(struct names *names, const char *stack);
