// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/histogram_sql.h"

static struct blob blob_of(sqlite3_value *value)
{
	/* Fetching a blob can change its size, so that comes second. */
	const uint8_t *data = sqlite3_value_blob(value);

	return (struct blob){ data, (size_t)sqlite3_value_bytes(value) };
}

/* NOLINTBEGIN(performance-no-int-to-ptr): SQLITE_TRANSIENT is SQLite's constant */

/*
 * A damaged blob stays as it is, for the queries that read it to report. To fail here would fail the
 * commit at every retry, and so end all recording.
 */
static void merge_histograms(sqlite3_context *context, UNUSED int n_values, sqlite3_value **values)
{
	uint8_t room[HISTOGRAMS_BLOB_MAX];
	struct blob sum = histograms_add_blobs(blob_of(values[0]), blob_of(values[1]), room);

	if (sum.size)
		sqlite3_result_blob(context, sum.data, (int)sum.size, SQLITE_TRANSIENT);
}

/* NOLINTEND(performance-no-int-to-ptr) */

int histogram_sql_register(sqlite3 *db, struct error *error)
{
	int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY;
	int result =
		sqlite3_create_function(db, "merge_histograms", 2, flags, NULL, merge_histograms, NULL, NULL);

	return result == SQLITE_OK ? 0 : db_fail(db, error);
}
