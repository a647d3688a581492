// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a command while a daemon watches: the service or, for root where none runs, a private one. */
#pragma once

#include "client/backend/backend.h"

struct watched_command {
	/* Has the hits. The caller's to free. */
	struct backend *backend;
	/* A mark just before the command started. The window ends where the backend's records do. */
	uint64_t since_usec;
	/* As waitpid() gives it. */
	int status;
	/* Then the window does not hold the command's hits. */
	bool clock_stepped;
};

int watched_command_run(const struct cli_options *options, struct watched_command *ret, struct error *error);
