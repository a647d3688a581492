// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's own count of IPIs. */
#pragma once

#include "common/base/cpuset.h"

/*
 * Adds up, for each CPU below `n_cpus`, the rows of /proc/interrupts for the IPIs that have send events.
 * The sums wrap, as the kernel's counters do. `listed` gets the CPUs that have a column.
 */
void interrupts_parse(const char *text, unsigned int n_cpus, uint32_t *counts, struct cpuset *listed);
