// SPDX-License-Identifier: GPL-2.0-or-later
/* --follow: asks the daemon again and again, and prints each row once. */
#pragma once

#include "client/render/table.h"

/*
 * `method` has to give a `follow_cursor`. Rows go to standard output, and what is missing to standard
 * error. Returns only on a failure that waiting cannot mend, or when no one reads the output any more.
 */
int follow_rows(const struct cli_options *options, const char *method, struct view *view,
		struct error *error);
