// SPDX-License-Identifier: GPL-2.0-or-later
/* Walks the buckets of a window. Grouping in a hash table is several times faster than SQLite's GROUP BY. */
#pragma once

#include "common/model/single_hit.h"
#include "common/model/totals.h"
#include "common/query/context.h"

struct bucket {
	unsigned int cpu;
	enum hit_class class;
	const struct sender *sender;
	struct totals totals;
	/* From scan_histograms(): the blob of common/model/histogram.h, not yet checked. */
	const uint8_t *histograms;
	size_t histograms_size;
	/* Where single hits are read as buckets. */
	const struct single_hit *hit;
};

typedef int bucket_visitor(void *context, const struct bucket *bucket);

/* Calls `visit` for each bucket in the window that passes the query's filters, until one call fails. */
int scan_buckets(struct query *query, bucket_visitor *visit, void *context);
/* The same, with each bucket's histograms. */
int scan_histograms(struct query *query, bucket_visitor *visit, void *context);
/*
 * All local hits on the query's CPUs, whatever its scope and filters. A row with hits on both sides of an
 * edge counts whole.
 */
int scan_count_local(const struct query *query, uint64_t *ret);
