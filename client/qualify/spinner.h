// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A process that holds one CPU, reads the clock over and over, and notes each gap between two readings.
 *
 * It is a process and not a thread, because a thread would take a TLB flush whenever ipictl frees memory.
 * While it measures it makes no system call and takes no page fault: it hands gaps over in a shared ring.
 * All times are of CLOCK_MONOTONIC.
 */
#pragma once

#include "client/stalls/stall.h"

/* Bin N counts the gaps from 2^N ns to just under twice that. */
#define N_GAP_BINS 64

/* Of all gaps, also those for which the ring had no room. */
struct gap_counts {
	uint64_t gaps, total_ns, max_ns;
	uint64_t bins[N_GAP_BINS];
};

struct spin_plan {
	uint64_t start_ns, end_ns;
	/* The shortest gap that counts. */
	uint64_t threshold_ns;
};

struct spinner;

int spinner_start(unsigned int cpu, const struct spin_plan *plan, struct spinner **ret, struct error *error);
/* The oldest gap that was not taken yet, if there is one. */
bool spinner_take_gap(struct spinner *spinner, struct stall *ret);
/* Brings the end forward. */
void spinner_end_at(struct spinner *spinner, uint64_t end_ns);
/* Call it after the end. Fails if the spinner was killed or moved, and so did not measure its CPU. */
int spinner_finish(struct spinner *spinner, struct gap_counts *ret, struct error *error);
void spinner_free(struct spinner *spinner);
