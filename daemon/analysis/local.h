// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of the analysis that makes local hits: it gives each event to the code for its kind. */
#pragma once

#include "daemon/analysis/contention.h"
#include "daemon/analysis/local_hits.h"

struct local;

/* All stay the caller's. */
struct local *local_new(const struct basics *basics, struct blame *blame, struct cause_finder *causes,
			struct hit_sink sink);
void local_free(struct local *local);
/* Says that every event for local hits is traced. Otherwise that is learnt from the first of each. */
void local_expect_all(struct local *local);

/* For any event of a CPU whose local hits are recorded: before the rest of the analysis has it, and after. */
void local_prepare(struct local *local, const struct event *event);
void local_handle(struct local *local, const struct event *event);
/* For an EVENT_MIGRATE, on whichever CPU. */
void local_migrate(struct local *local, const struct event *event);
/* After events of the first buffer were lost, on whichever CPU. */
void local_doubt_migrations(struct local *local, uint64_t now_ns);

/* Returns the time before which every local hit is reported. */
uint64_t local_advance(struct local *local, uint64_t now_ns);
/* Reports all that is open on the CPU. A turn counts up to `end_ns`, or with 0 has no time. */
void local_end(struct local *local, unsigned int cpu, uint64_t end_ns);
/* The same where no event will be missing, so that it stays known who waits. */
void local_flush(struct local *local, unsigned int cpu, uint64_t end_ns);
/* After events of the second buffer were lost. Task switches are not among them. */
void local_forget_interrupts(struct local *local, unsigned int cpu);

const struct contention *local_contention(const struct local *local, unsigned int cpu);
void local_resume(struct local *local, unsigned int cpu, const struct contention *contention,
		  uint64_t time_ns);

/* The hardware interrupts that a CPU has begun so far, but for the IPIs that have send events. */
uint64_t local_interrupts(const struct local *local, unsigned int cpu);
void local_add_interrupts(struct local *local, unsigned int cpu, uint64_t count);
void local_mark_names(struct local *local);
