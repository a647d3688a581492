// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads ipictl's arguments: the verb, options before or after it, and operands or a command. */
#pragma once

#include "client/cli/options.h"

/* `verbs` ends with NULL. Refuses options that the verb does not take, or that exclude each other. */
int command_line_parse(const struct verb *const *verbs, int argc, char **argv, struct cli_options **ret,
		       struct error *error);
