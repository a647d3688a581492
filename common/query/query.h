// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Queries on a database. The daemon runs them for bus clients, and ipictl runs the same code on a file.
 *
 * A request is a JSON object with the keys of the bus: `isolated`, `all`, `cpu`, `since_usec`, `until_usec`,
 * `by` (an array), `sort` (a column's key; a leading + is ascending, - descending), `limit`, `cursor`,
 * `min_stolen_ns`, `pid`, `tid`, `of` for a histogram, those of a stall, and a list of globs under `rule`,
 * each field's key and `ignore_` before that key.
 *
 * An answer has `since_usec`, `until_usec`, `truncated`, `rows` and `coverage`; `columns`, the keys of
 * a row in order; and `cursor` if it holds only a page. The same request with that cursor gives the
 * next page. `Status` has no rows, and its own keys beside `coverage`. The last page of a live `Events`
 * or `Alerts` has `follow_cursor`, which as a cursor gives what has come since.
 */
#pragma once

#include "common/base/json.h"
#include "common/base/packed_rows.h"
#include "common/db/db.h"
#include "common/query/answer.h"
#include "common/recording/recording.h"

/*
 * `method` is the name on the bus. `live_usec` is the moment up to which the daemon has stored
 * everything, or 0 for a file, whose default window is all of it. Fails with -EINVAL for a wrong request.
 */
int query_run(sqlite3 *db, const char *method, json_object *request, uint64_t live_usec, json_object **ret,
	      struct error *error);
/* The same on a file, with the rows in a lazy list of common/base/rows.h. */
int query_run_lazy(sqlite3 *db, const char *method, json_object *request, json_object **ret,
		   struct error *error);
/* The same in the daemon, with its flight recorder. If the later pages were made along with this one, their
 * rows go into `rest`. */
int query_run_paged(sqlite3 *db, const char *method, json_object *request, uint64_t live_usec,
		    struct recording *recording, struct packed_rows *rest, json_object **ret,
		    struct error *error);
/* The methods that take a request and answer with rows, which is all but Status. NULL past the last. */
const char *query_method_name(size_t index);
/* Whether the request goes on with an answer whose window ended by `usec`, and so needs no newer hits. */
bool query_is_later_page(json_object *request, uint64_t usec);
bool query_is_of_capture(sqlite3 *db);

/* What relative times count from: the end of a replayed capture, or the wall clock. */
uint64_t query_now_usec(sqlite3 *db);
