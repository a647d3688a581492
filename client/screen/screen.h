// SPDX-License-Identifier: GPL-2.0-or-later
/* The live screen of ipictl top and ipictl noise. */
#pragma once

#include "client/cli/options.h"

/* What its first table has a row for. */
enum screen_start {
	SCREEN_SENDERS,
	SCREEN_CPUS,
};

/* Whether the options ask for it, and standard input and output are a terminal that can show it. */
bool screen_is_wanted(const struct cli_options *options);
/* Returns when the user quits. Fails only if the first question can never be answered. */
int screen_run(const struct cli_options *options, enum screen_start start, struct error *error);
