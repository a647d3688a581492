// SPDX-License-Identifier: GPL-2.0-or-later
/* How many interrupts each CPU has taken by /proc/interrupts: the IPIs that have send events, and all others.
 */
#pragma once

#include "common/base/cpuset.h"
#include "common/model/kind.h"

struct interrupt_counts;

struct interrupt_counts *interrupt_counts_new(unsigned int n_cpus);
void interrupt_counts_free(struct interrupt_counts *counts);
DEFINE_AUTO(interrupt_counts, interrupt_counts_free);

/* Takes in the file's text. */
void interrupt_counts_update(struct interrupt_counts *counts, const char *text);
/* Whether the latest text had a column for the CPU. */
bool interrupt_counts_have(const struct interrupt_counts *counts, unsigned int cpu);
/* It wraps, as the kernel's do, but does not fall when a device's row goes. */
uint32_t interrupt_counts_of(const struct interrupt_counts *counts, enum hit_class class, unsigned int cpu);
/* By how much that exceeds what a first update with the latest text would give. */
uint32_t interrupt_counts_of_gone_rows(const struct interrupt_counts *counts, enum hit_class class,
				       unsigned int cpu);
