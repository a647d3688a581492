// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading the single hits that the daemon kept. */
#pragma once

#include "common/model/measure.h"
#include "common/query/context.h"

/* A row of the events table. Ids rise in the order of storing, which a step of the clock does not upset. */
struct place {
	uint64_t time_ns, id;
};

struct single_hit {
	struct place place;
	unsigned int cpu, sender_cpu;
	/* 0 is unknown. */
	uint32_t pid, tid;
	uint64_t stack_id;
	struct sender sender;
	/* The measures that are known, by MEASURE_BIT(). */
	unsigned int measured;
	uint64_t ns[N_MEASURES];
	bool ipi;
};

struct single_range {
	enum {
		/* The window's hits after `after`. */
		ORDER_BY_TIME,
		/* All of the window's hits. */
		ORDER_LATEST_FIRST,
		/* What was stored after `after`, up to `last`, whatever its time. */
		ORDER_AS_STORED,
	} order;
	struct place after, last;
};

/* Calls `visit` for each hit that passes the query's filters, and returns its first result other than 0. */
int scan_single_hits(struct query *query, const struct single_range *range,
		     int (*visit)(void *context, const struct single_hit *hit), void *context);
/* An array of function names, or NULL if there is no such stack. */
int stack_read(struct query *query, uint64_t id, json_object **ret);
