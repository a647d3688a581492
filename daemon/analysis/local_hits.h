// SPDX-License-Identifier: GPL-2.0-or-later
/* What all local hits share: how one is begun, and handed on with its cause. */
#pragma once

#include "daemon/analysis/blame.h"
#include "daemon/analysis/cause.h"
#include "daemon/analysis/nesting.h"
#include "daemon/config/cause_match.h"

struct local_cpu {
	/* The task that waits for the CPU while another has it, or 0. */
	uint32_t waiting_victim;
	/* A task besides the victim that can run, or 0. */
	uint32_t rival;
	/* The hardware interrupts that have begun, but for IPIs that have send events. */
	uint64_t interrupts;
};

/* All that it points to stays the caller's, but `cpus`. */
struct local_hits {
	const struct basics *basics;
	struct blame *blame;
	struct cause_finder *causes;
	struct hit_sink sink;
	const char *kind_names[N_KINDS], *context_names[N_CONTEXTS];
	struct local_cpu *cpus;
	/* To copy zeroes is faster than the instruction by which the compiler would clear a hit. */
	struct hit blank;
};

void local_hits_init(struct local_hits *local);
void local_hits_clear(struct local_hits *local);

/* At the event's time and on its CPU. It has no sender yet. */
void local_hit_begin(struct local_hits *local, struct hit *hit, const struct event *event, enum kind kind,
		     const char *function);
/* Says that it runs in an interrupt's context, and that no task asked for it. */
void local_hit_blame_interrupt(struct local_hits *local, struct hit *hit, enum context context);
/* `reason` is as in struct evidence. */
void local_hit_find_cause(struct local_hits *local, struct hit *hit, const char *reason);
void local_hit_count_interrupt(struct local_hits *local, struct hit *hit);
void local_hit_set_times(struct hit *hit, uint64_t own_ns, uint64_t end_ns);
/* With its times, if it has them. */
void local_hit_report(struct local_hits *local, const struct hit *hit);
/* Reports what is new of a frame's hit. `end_ns` is 0 if the frame has not ended, or not at a known time. */
void local_hit_report_frame(struct local_hits *local, struct frame *frame, uint64_t end_ns);
