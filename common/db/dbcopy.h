// SPDX-License-Identifier: GPL-2.0-or-later
/* A consistent copy of a database that may be being written, in a file without a name. */
#pragma once

#include "common/db/db.h"

/* Two openings of one file. Each is -1 or has to be closed. */
struct dbcopy {
	int reader, writer;
};

/*
 * Copies one snapshot into `folder`, in constant memory. `check` is optional; it is asked between steps,
 * and its failure ends the copy.
 */
int dbcopy_make(sqlite3 *source, const char *folder, int (*check)(void *context, struct error *error),
		void *context, struct dbcopy *ret, struct error *error);
void dbcopy_close(struct dbcopy *copy);
