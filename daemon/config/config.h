// SPDX-License-Identifier: GPL-2.0-or-later
/* The settings in ipid.conf and ipid.conf.d. */
#pragma once

#include "daemon/config/causes.h"
#include "daemon/config/rule.h"

#define CONFIG_DEFAULT_PATH "/etc/ipid/ipid.conf"
/* With the six built-in ones. */
#define RULES_MAX 260
/* Set or removed over the bus. They count apart, so that a reload cannot fail because of them. */
#define BUS_RULES_MAX 256

/* Where local hits are recorded. */
enum noise_choice {
	NOISE_ISOLATED,
	NOISE_ALL,
	NOISE_NO,
};

enum source_choice {
	SOURCE_AUTO,
	SOURCE_BPF,
	SOURCE_TRACEFS,
};

struct config {
	enum source_choice source;
	struct cpu_choice cpus;
	struct cpuset isolated;
	bool stacks;
	/* The units whose senders get them; none for `no`. */
	struct globs user_stacks;
	/* Copies a second. */
	uint64_t user_stack_rate;
	bool cost;
	enum noise_choice noise;
	/* For each CPU that is not isolated; 0 is `auto`. */
	uint64_t buffer_bytes;
	uint64_t flight_recorder_bytes;
	uint64_t max_database_bytes;
	uint64_t retention_ns;
	/* The built-in rules come first. */
	struct rule *rules;
	size_t n_rules;
	/* Not set by config_load(), but freed with the rest. */
	struct causes *causes;
};

/*
 * Reads `path`, then `path`.d/NAME.conf in the order of their names. With no path it gives the defaults.
 * `n_cpus` is as for cpuset_parse().
 */
int config_load(const char *path, bool must_exist, unsigned int n_cpus, struct config **ret,
		struct error *error);
int noise_choice_parse(const char *text, enum noise_choice *ret, struct error *error);
void config_free(struct config *config);
DEFINE_AUTO(config, config_free);
