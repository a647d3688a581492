// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/histogram_sql.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): SQLITE_TRANSIENT is SQLite's constant */

/*
 * A damaged blob stays as it is, for the queries that read it to report. To fail here would fail the
 * commit at every retry, and so end all recording.
 */
static void merge_histograms(sqlite3_context *context, int n_values, sqlite3_value **values)
{
	struct histograms sum = { 0 };
	uint8_t merged[HISTOGRAMS_BLOB_MAX];
	int r = 0;

	for (int i = 0; r == 0 && i < n_values; i++) {
		const uint8_t *blob = sqlite3_value_blob(values[i]);

		r = histograms_merge(&sum, blob, (size_t)sqlite3_value_bytes(values[i]));
	}

	size_t size = r == 0 ? histograms_encode(&sum, merged) : 0;

	if (size)
		sqlite3_result_blob(context, merged, (int)size, SQLITE_TRANSIENT);
	else
		sqlite3_result_value(context, values[0]);
	histograms_clear(&sum);
}

sqlite3_stmt *histogram_sql_bind(sqlite3_stmt *statement, int parameter, const struct histograms *histograms)
{
	uint8_t blob[HISTOGRAMS_BLOB_MAX];
	size_t size = histograms_encode(histograms, blob);

	sqlite3_bind_blob(statement, parameter, size ? blob : NULL, (int)size, SQLITE_TRANSIENT);
	return statement;
}

/* NOLINTEND(performance-no-int-to-ptr) */

int histogram_sql_register(sqlite3 *db, struct error *error)
{
	int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY;
	int result =
		sqlite3_create_function(db, "merge_histograms", 2, flags, NULL, merge_histograms, NULL, NULL);

	return result == SQLITE_OK ? 0 : db_fail(db, error);
}
