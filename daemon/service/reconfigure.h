// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows the config and the machine's CPUs as they change, and aims the instance and the pipeline to match.
 */
#pragma once

#include <uv.h>

#include "daemon/config/options.h"
#include "daemon/rollup/pipeline.h"
#include "daemon/service/stack_throttle.h"
#include "daemon/source/tracefs/instance.h"

/* What is in force. Only the loop's thread may look at it. */
struct settings {
	const struct options *options;
	struct config *config;
	struct topology topology;
	/* The affinity that the daemon was started with. */
	struct cpuset allowed;
};

/* Reads the CPUs and the config, and moves the daemon off the isolated CPUs. */
int settings_load(struct settings *settings, const struct options *options, struct error *error);

struct follower;

struct follower *follower_new(uv_loop_t *loop, struct settings *settings, struct instance *instance,
			      struct pipeline *pipeline, struct stack_throttle *stack_throttle);
/* Only after the loop has ended. */
void follower_free(struct follower *follower);
/* Reads the config again. A bad one is logged, and the old one stays. */
void follower_reload(struct follower *follower);
