// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a command while a daemon watches: the service or, for root where none runs, a private one. */
#pragma once

#include "client/backend/backend.h"

struct watched_command {
	/* Has the hits. The caller's to free. */
	struct backend *backend;
	/* When it was started, and when it was seen to end. */
	uint64_t started_usec, ended_usec;
	/* Where judging starts: a mark just before the command, or with --skip-start a whole second. */
	uint64_t since_usec;
	/* As waitpid() gives it. */
	int status;
	/* Then the window does not hold the command's hits. */
	bool clock_stepped;
};

int watched_command_run(const struct cli_options *options, struct watched_command *ret, struct error *error);
