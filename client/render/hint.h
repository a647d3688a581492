// SPDX-License-Identifier: GPL-2.0-or-later
/* The command to run next, for the last line of a table. */
#pragma once

#include "client/cli/options.h"

/* Asks why, in the answer's source, window and scope. A `cpu` of NULL keeps the options' CPUs. To be freed.
 */
char *hint_at_why(const struct cli_options *options, json_object *answer, const char *cpu);
