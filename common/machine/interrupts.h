// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /proc/interrupts, row by row. With 8,192 CPUs a row is 90 kB, so nothing is copied, and a row's numbers
 * are converted only on request.
 */
#pragma once

#include "common/base/cpuset.h"

#define INTERRUPTS_TEXT_MAX ((size_t)256 << 20)
/* Container runtimes mask /proc/interrupts, and let nothing be mounted there. */
#define INTERRUPTS_IN_CONTAINER "/run/host/interrupts"

enum interrupt_kind {
	/* Calls, reschedules and IRQ work: the IPIs that have send events. TLB shootdowns are calls. */
	INTERRUPT_IPI,
	/* The CPU's own timer, and arm64's broadcast that stands in for it in deep idle states. */
	INTERRUPT_TIMER,
	/* Devices, NMIs, and arm64's IPIs that have no send event, such as CPU stop and backtrace. */
	INTERRUPT_OTHER,
};

/* It points into the text, so `label` and `name` do not end in a NUL. */
struct interrupts_row {
	/* "24" or "LOC". */
	const char *label;
	size_t label_length;
	/* The handlers of a numbered row; the description of any other. */
	const char *name;
	size_t name_length;
	bool numbered;
	enum interrupt_kind kind;
	const char *numbers;
};

struct interrupts_reader {
	/* The CPUs that have a column, which are the online ones. */
	struct cpuset columns;
	const char *rest;
};

/* To be freed; NULL if it cannot be read. `root` goes before the path: "" for this machine. */
char *interrupts_read_text(const char *root);
void interrupts_begin(struct interrupts_reader *reader, const char *text);
/* False after the last row. Skips rows that repeat a part of another, or are not by CPU. */
bool interrupts_next(struct interrupts_reader *reader, struct interrupts_row *row);
/* Adds the row's number to counts[cpu], for each CPU below `n_cpus`. Sums wrap, as the kernel's do. */
void interrupts_add_row(const struct interrupts_reader *reader, const struct interrupts_row *row,
			unsigned int n_cpus, uint32_t *counts);
