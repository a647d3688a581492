// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a batch into rows, on one connection. */
#pragma once

#include "common/db/db.h"
#include "daemon/rollup/batch.h"

/* The part of the pipeline's growing span that is stored, or was in a database that is gone. */
struct written {
	uint64_t start_usec, end_usec;
};

struct writer;

int writer_new(sqlite3 *db, struct writer **ret, struct error *error);
void writer_free(struct writer *writer);

/* One transaction. `written` moves on if it succeeds. */
int writer_commit(struct writer *writer, const struct batch *batch, struct written *written,
		  struct error *error);

/* Whether any second may be missing from the coarser tiers. */
bool writer_has_unrolled(const struct writer *writer);
/* Whether the batch could leave more rows unrolled than the budget allows. */
bool writer_must_roll_up(const struct writer *writer, const struct batch *batch);
/* Adds all unrolled seconds to the coarser tiers, in one transaction. */
int writer_roll_up(struct writer *writer, struct error *error);
