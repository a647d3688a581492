// SPDX-License-Identifier: GPL-2.0-or-later
/* Format 1 did not store the features of a span. This works out what can still be said of them. */
#pragma once

#include "common/db/sql.h"

/*
 * The features of the span as JSON text, in the form of docs/database.md, to be freed. Only those in
 * `wanted`, a set of FEATURE_BIT(), are looked for among the hits, as that can take a scan of the span.
 */
int format1_features(sqlite3 *db, uint64_t start_usec, uint64_t end_usec, unsigned int wanted, char **ret,
		     struct error *error);
