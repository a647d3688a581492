// SPDX-License-Identifier: GPL-2.0-or-later
/* The chain of a row of Why: how its largest sender reached the CPUs. */
#pragma once

#include "common/base/cpuset.h"
#include "common/model/sender.h"

/* `step` names the cause's mechanism. `from_interrupt` tells what a sent hit's `via` is. To be freed. */
char *chain_describe(const struct sender *sender, bool from_interrupt, const char *step,
		     const struct cpuset *cpus);
