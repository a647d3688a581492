// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "daemon/config/options.h"

/* What live_run() fails with if this kernel or container does not let it trace. */
#define LIVE_CANNOT_TRACE (-ENOTRECOVERABLE)

/*
 * Traces this machine until a signal or --duration ends it. SIGTERM and SIGINT remove the instance;
 * SIGUSR1 leaves it tracing for the next daemon; SIGHUP reads the config again.
 */
int live_run(const struct options *options, struct error *error);
/* Removes the tracing that a killed ipid left. */
int live_clean_up(struct error *error);
