// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes the counts of a batch. A large one goes into the tier of seconds alone, and `unrolled` lists those
 * seconds until a roll-up adds them to the coarser tiers. That writes a sender once a minute, and not each
 * second.
 */
#pragma once

#include "daemon/rollup/batch.h"
#include "daemon/storage/name_writer.h"
#include "daemon/storage/row_queue.h"

/* With fewer buckets of a class, the coarser tiers cost less at once than in a transaction of their own. */
#define DEFERRED_BUCKETS_MIN 32

struct bucket_writer;

/* All four stay the caller's. */
int bucket_writer_new(struct transaction *transaction, const struct budget *budget, struct name_writer *names,
		      struct row_queue *queue, struct bucket_writer **ret, struct error *error);
void bucket_writer_free(struct bucket_writer *writer);

/* Returns how many rows it may have left unrolled. */
uint64_t write_counts(struct bucket_writer *writer, const struct batch *batch, enum hit_class class);
void roll_up_seconds(struct bucket_writer *writer, enum hit_class class);
