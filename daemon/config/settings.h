// SPDX-License-Identifier: GPL-2.0-or-later
/* The config together with the machine's CPUs: which are isolated, and which are to be watched. */
#pragma once

#include "daemon/config/options.h"
#include "daemon/config/watched_cpus.h"

struct settings {
	const struct options *options;
	struct config *config;
	struct topology topology;
};

/* What one more reading found. */
struct settings_reading {
	/* Negative if the CPUs cannot be read; then `error` says why. */
	int result;
	struct topology topology;
	/* NULL unless a new one was asked for and is good; if it was bad, `config_error` says why. */
	struct config *config;
	struct error error, warning, config_error;
};

int settings_load(struct settings *settings, const struct options *options, struct error *error);
/* Reads the CPUs again, and with `reload` the config. It changes nothing, and can wait for the kernel. */
void settings_read_again(const struct settings *settings, bool reload, struct settings_reading *ret);
