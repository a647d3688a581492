// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Replacing a filter, or removing a trigger, makes the kernel wait until no CPU uses the old one. Some
 * kernels ask the CPUs by IPI. Setting a first filter, or adding a trigger, waits for nothing.
 */
#pragma once

#include "daemon/host/kallsyms.h"

/* Whether this kernel always asks so. */
bool grace_period_always_interrupts(const struct kallsyms *symbols);
/* Whether any kernel would now, as it is told to hurry every grace period. That can change at any time. */
bool grace_period_is_expedited(void);
