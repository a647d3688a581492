// SPDX-License-Identifier: GPL-2.0-or-later
/* One request that made one CPU run something: what the analysis hands to the rollup and the rules. */
#pragma once

#include "common/base/times.h"
#include "common/model/field.h"

#define WORK_STUCK_NS (10 * NSEC_PER_SEC)

struct hit {
	/* Of the send, on the source's clock. */
	uint64_t time_ns;
	unsigned int cpu, sender_cpu;
	/* 0 is unknown. */
	uint32_t pid, tid;
	struct sender sender;
	/* Function names, innermost first, joined by semicolons; NULL if it was not taken. */
	const char *stack;
	bool isolated;
	bool ipi;
	bool has_cost, has_osnoise;
	uint64_t delay_ns, stolen_ns, osnoise_ns;
};

/*
 * What a report adds. Each flag is reported at most once for a hit. NEWS_HIT comes first, in time order;
 * the others come with it or, when they took too long, later. The sender is the same in every report.
 */
enum {
	NEWS_HIT = 1,
	NEWS_IPI = 2,
	NEWS_COST = 4,
	NEWS_OSNOISE = 8,
	/* A work item that its CPU has not let run for WORK_STUCK_NS. */
	NEWS_STUCK = 16,
	/* Added for the rules, with NEWS_HIT: its sender has never hit this CPU before. */
	NEWS_NEW_SENDER = 32,
};

struct hit_sink {
	void (*report)(void *context, const struct hit *hit, unsigned int news);
	void *context;
};
