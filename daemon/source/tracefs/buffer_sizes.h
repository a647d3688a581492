// SPDX-License-Identifier: GPL-2.0-or-later
/* Which CPUs get a larger trace buffer than the kernel's default. */
#pragma once

#include "common/machine/topology.h"
#include "daemon/config/config.h"
#include "daemon/source/tracefs/instance.h"

struct buffer_sizes {
	struct cpuset cpus;
	uint64_t kb;
	/* The online CPUs whose buffers were looked at. */
	struct cpuset seen;
};

struct buffer_sizes buffer_sizes_plan(const struct config *config, const struct topology *topology);
/* A failure is logged: the default size still works. */
void buffer_sizes_apply(const struct buffer_sizes *sizes, struct instance *instance);
/*
 * Once the buffers differ in size, the kernel gives a CPU that first comes online only two pages. This
 * enlarges such a buffer, unless its CPU is isolated.
 */
void buffer_sizes_follow(struct buffer_sizes *sizes, struct instance *instance,
			 const struct topology *topology);
