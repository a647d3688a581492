// SPDX-License-Identifier: GPL-2.0-or-later
/* The statements of one commit. After the first failure, the others do nothing. */
#pragma once

#include "common/db/db.h"
#include "common/db/schema.h"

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

/* Of `count` texts for sql_for_class(). After a failure, `ret` has those that were prepared. */
static inline int prepare_for_class(sqlite3 *db, enum hit_class class, const char *const *texts, size_t count,
				    sqlite3_stmt **ret, struct error *error)
{
	for (size_t i = 0; i < count; i++) {
		AUTO(string) sql = sql_for_class(class, texts[i]);

		if (!(ret[i] = db_prepare(db, sql)))
			return db_fail(db, error);
	}
	return 0;
}
