// SPDX-License-Identifier: GPL-2.0-or-later
/* The statements of one commit. After the first failure, the others do nothing. */
#pragma once

#include "common/db/db.h"

struct transaction {
	sqlite3 *db;
	int result;
	struct error error;
};

/* Returns the first value of the first row, or 0. */
static inline uint64_t transaction_run(struct transaction *transaction, sqlite3_stmt *statement)
{
	int r = transaction->result ?: db_step(transaction->db, statement, &transaction->error);
	uint64_t value = r > 0 ? db_number(statement, 0) : 0;

	transaction->result = MIN(r, 0);
	sqlite3_reset(statement);
	return value;
}

static inline void transaction_exec(struct transaction *transaction, const char *sql)
{
	if (transaction->result == 0)
		transaction->result = db_exec(transaction->db, sql, &transaction->error);
}
