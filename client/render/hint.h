// SPDX-License-Identifier: GPL-2.0-or-later
/* The command to run next, for the last line of a table. */
#pragma once

#include "client/cli/options.h"

/* Asks why, in the answer's source, window and scope, about the row's host and CPU. To be freed. */
char *hint_at_why(const struct cli_options *options, json_object *answer, json_object *row);
