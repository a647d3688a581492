// SPDX-License-Identifier: GPL-2.0-or-later
/* The live screen of ipictl top. */
#pragma once

#include "client/cli/options.h"

/* Whether standard input and output are a terminal that can show it. */
bool screen_is_possible(void);
/* Returns when the user quits. Fails only if the first question can never be answered. */
int screen_run(const struct cli_options *options, struct error *error);
