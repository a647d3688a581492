// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading single hits: those in the database and those in the flight recorder, each once. */
#pragma once

#include "common/model/single_hit.h"
#include "common/query/context.h"

struct single_range {
	enum {
		/* The window's hits after `after`. */
		ORDER_BY_TIME,
		/* All of the window's hits. */
		ORDER_LATEST_FIRST,
		/* What was stored after `after`, up to `last`, whatever its time. A step of the clock does
		 * not upset that order. */
		ORDER_AS_STORED,
	} order;
	struct place after, last;
	/* By time: only hits that end at this time or later. */
	uint64_t reaching_ns;
	/* Whether to filter as for buckets, without the request's `min_stolen_ns` and ids. */
	bool as_buckets;
	/* Whether to tell the query of the hits that its filters refuse. */
	bool counts_refused;
};

typedef int single_visitor(void *context, const struct single_hit *hit);

/* Calls `visit` for each hit that passes the query's filters, and returns its first result other than 0. */
int scan_single_hits(struct query *query, const struct single_range *range, single_visitor *visit,
		     void *context);

/* Interned, or NULL if there is no such stack. */
int stack_read_text(struct query *query, struct stack_ref stack, const char **ret);
/* These two give an array of its frames, or NULL. */
json_object *stack_split(const char *text);
int stack_read(struct query *query, struct stack_ref stack, json_object **ret);
