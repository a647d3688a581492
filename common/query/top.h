// SPDX-License-Identifier: GPL-2.0-or-later
/* Top: hits grouped by the fields that were asked for. */
#pragma once

#include "common/query/context.h"
#include "common/query/scan.h"

/* Where the buckets come from, and how they are grouped and ordered if the request does not say. */
struct top_source {
	int (*scan)(struct query *query, const void *records, bucket_visitor *visit, void *context);
	const void *records;
	const enum field *default_by;
	size_t n_default_by;
	/* NULL leaves the groups in the order in which they were met. */
	const char *default_sort;
	/* How many of `default_by` are later than the first release, and so have the last columns. */
	size_t n_later;
};

int top_answer(struct query *query, const struct top_source *source);
int query_top(struct query *query);
