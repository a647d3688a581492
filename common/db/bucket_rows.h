// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the rows of a tier as they will be once all seconds are rolled up, so that no answer depends on when
 * that happens. The seconds that `unrolled` lists are in no coarser tier yet.
 */
#pragma once

#include "common/db/sql.h"
#include "common/model/kind.h"
#include "common/model/totals.h"

/* Rows are in the order of these members. */
struct row_key {
	uint64_t start_usec, cpu, sender, isolated;
};

struct bucket_row {
	struct row_key key;
	struct totals totals;
	/* The blob of common/model/histogram.h, not yet checked. */
	const uint8_t *histograms;
	size_t histograms_size;
};

/* The rows of one tier that start in [from_usec, to_usec). */
struct row_range {
	enum hit_class class;
	uint64_t span_usec, from_usec, to_usec;
	bool with_histograms, only_isolated;
};

/* The row is valid during the call. Any result but 0 ends the walk, and is its result. */
typedef int row_visitor(void *context, const struct bucket_row *row);

/* Gives the connection what the two below need. */
int bucket_rows_register(sqlite3 *db, struct error *error);

/* Of a row's key, only `cpu` and `sender` are sure to be filled in. */
int bucket_rows_visit(sqlite3 *db, const struct row_range *range, row_visitor *visit, void *context,
		      struct error *error);
/* Only what the unrolled seconds have yet to add to a coarser tier, with whole keys. */
int bucket_rows_visit_unrolled(sqlite3 *db, const struct row_range *range, row_visitor *visit, void *context,
			       struct error *error);
