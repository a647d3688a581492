// SPDX-License-Identifier: GPL-2.0-or-later
/* A copy of /proc/interrupts, to subtract from a later one. */
#pragma once

#include "common/machine/interrupts.h"

struct interrupt {
	/* "24" or "LOC". */
	char *label;
	/* The handlers of a numbered row; the description of any other. */
	char *name;
	bool numbered;
	enum interrupt_kind kind;
	/* By CPU, up to the last one that was asked for. They wrap, as the kernel's do. */
	uint32_t *counts;
};

struct interrupts {
	struct interrupt *rows;
	size_t n_rows;
	/* The CPUs that were asked for and have a column. */
	struct cpuset cpus;
};

/* NULL with errno set on failure. */
struct interrupts *interrupts_read(const char *root, const struct cpuset *cpus);
/* Turns totals into what arrived since `before`, which was read for the same CPUs. */
void interrupts_subtract(struct interrupts *now, const struct interrupts *before);
void interrupts_free(struct interrupts *interrupts);
DEFINE_AUTO(interrupts, interrupts_free);
