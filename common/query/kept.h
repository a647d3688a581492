// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading the single hits that the daemon kept. */
#pragma once

#include "common/query/internal.h"

/* A row of the events table. Ids rise in the order of storing, which a step of the clock does not upset. */
struct place {
	uint64_t time_ns, id;
};

struct measured {
	bool known;
	uint64_t ns;
};

struct kept_hit {
	struct place place;
	unsigned int cpu, sender_cpu;
	/* 0 is unknown. */
	uint32_t pid, tid;
	uint64_t stack_id;
	struct sender sender;
	struct measured delay, stolen, osnoise;
	bool ipi;
};

struct kept_range {
	enum {
		/* The window's hits after `after`. */
		KEPT_BY_TIME,
		/* All of the window's hits. */
		KEPT_LATEST_FIRST,
		/* What was stored after `after`, up to `last`, whatever its time. */
		KEPT_AS_STORED,
	} order;
	struct place after, last;
};

/* Calls `visit` for each hit that passes the query's filters, and returns its first result other than 0. */
int scan_kept(struct query *query, const struct kept_range *range,
	      int (*visit)(void *context, const struct kept_hit *hit), void *context);
/* An array of function names, or NULL if there is no such stack. */
int stack_read(struct query *query, uint64_t id, json_object **ret);
