// SPDX-License-Identifier: GPL-2.0-or-later
/* ipid's command line. */
#pragma once

#include "daemon/config/config.h"

struct options {
	enum {
		ACTION_RUN,
		ACTION_REPLAY,
		ACTION_CHECK_CONFIG,
		ACTION_CLEANUP,
		ACTION_RELOAD,
		/* --help or --version was answered. */
		ACTION_NONE,
	} action;
	/* NULL where the option was not given; `database` has its default. */
	const char *config, *database, *cpus, *noise, *capture;
	bool no_bus, keep_all;
	/* 0 is for ever. */
	uint64_t duration_ns;
	/* For --check-config; 0 is that of this machine. */
	uint64_t cpu_count;
	/* For --reload. */
	pid_t daemon;
	/* The command line itself. */
	char **argv;
};

int options_parse(int argc, char **argv, struct options *ret, struct error *error);
/* The config that these options select, with --cpus applied and the causes.d beside it. Only a wrong --cpus
 * fails with -EINVAL. */
int options_load_config(const struct options *options, unsigned int n_cpus, struct config **ret,
			struct error *error);
