// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes many rows with one run of a statement, which spares SQLite setting up and ending a run for each. The
 * statement selects them from the table `queued`, whose columns are c0, c1 and so on, and `bytes`.
 */
#pragma once

#include "daemon/storage/transaction.h"

#define QUEUED_COLUMNS_MAX 24

struct queued_row {
	uint64_t values[QUEUED_COLUMNS_MAX];
	/* A bit for each column that is NULL. */
	uint32_t nulls;
};

struct row_queue;

/* A connection has one. The transaction outlasts it. */
int row_queue_new(struct transaction *transaction, struct row_queue **ret, struct error *error);
void row_queue_free(struct row_queue *queue);

/* Rows are written in the order of adding. `bytes` is NULL if the size is 0. */
void row_queue_add(struct row_queue *queue, sqlite3_stmt *statement, const struct queued_row *row,
		   const uint8_t *bytes, size_t size);
/* Before any other statement on the same table, and before the end of the transaction. */
void row_queue_flush(struct row_queue *queue);
