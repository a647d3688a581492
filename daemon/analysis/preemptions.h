// SPDX-License-Identifier: GPL-2.0-or-later
/* The turns that tasks take on a CPU while its victim waits, as hits. contention.h says who is the victim. */
#pragma once

#include "daemon/analysis/contention.h"
#include "daemon/analysis/local_hits.h"

/* A longer turn is one hit for each such piece, so that it shows while it lasts. */
#define TURN_PIECE_NS NSEC_PER_SEC

struct preemptions;

struct preemptions *preemptions_new(struct local_hits *local);
void preemptions_free(struct preemptions *preemptions);
/* Says that each task that moves to another CPU has an event. Otherwise that is learnt from the first. */
void preemptions_expect_migrations(struct preemptions *preemptions);

/* After nesting_switch(). */
void preemptions_switch(struct preemptions *preemptions, const struct event *event);
void preemptions_migrate(struct preemptions *preemptions, const struct event *event);
/* After events of any CPU were lost. */
void preemptions_doubt_migrations(struct preemptions *preemptions, uint64_t now_ns);
/*
 * Before anything at `now_ns` is charged on the CPU: reports the pieces that are full. Returns the start of
 * the turn that is not reported yet, or UINT64_MAX.
 */
uint64_t preemptions_advance(struct preemptions *preemptions, unsigned int cpu, uint64_t now_ns);
/* Reports the CPU's turn as far as `end_ns`, or with 0 without its time. */
void preemptions_end(struct preemptions *preemptions, unsigned int cpu, uint64_t end_ns);
/* After that, if switches will be missing. */
void preemptions_forget(struct preemptions *preemptions, unsigned int cpu);

const struct contention *preemptions_contention(const struct preemptions *preemptions, unsigned int cpu);
void preemptions_resume(struct preemptions *preemptions, unsigned int cpu,
			const struct contention *contention, uint64_t time_ns);
void preemptions_mark_names(const struct preemptions *preemptions);
