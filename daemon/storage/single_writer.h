// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the single hits of a batch: the sample, each bucket's slowest, and whole neighbourhoods. */
#pragma once

#include "daemon/rollup/batch.h"
#include "daemon/storage/name_writer.h"
#include "daemon/storage/row_queue.h"

struct single_writer;
/* All four stay the caller's. */
int single_writer_new(struct transaction *transaction, const struct budget *budget, struct name_writer *names,
		      struct row_queue *queue, struct single_writer **ret, struct error *error);
void single_writer_free(struct single_writer *writer);

void write_singles(struct single_writer *writer, const struct batch *batch);
/* After the singles. */
void write_neighbourhoods(struct single_writer *writer, const struct batch *batch);
