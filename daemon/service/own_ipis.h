// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Switching events on or off interrupts every CPU, while no event can record it. So those IPIs are counted
 * from /proc/interrupts, and stored as hits from ipid.
 */
#pragma once

#include "daemon/rollup/pipeline.h"

struct own_ipis {
	unsigned int n_cpus;
	/* By CPU. */
	uint32_t *counts;
	struct cpuset listed;
	/* The analysis may not know the daemon: at the start, or after lost events. */
	struct task_facts sender;
};

/* Around the switching, which should be all that happens between them. Not on the loop. */
void own_ipis_begin(struct own_ipis *ipis, unsigned int n_cpus);
void own_ipis_end(struct own_ipis *ipis);

/* Adds them at `time_ns`, which has to lie within the coverage. */
void own_ipis_record(const struct own_ipis *ipis, struct pipeline *pipeline, uint64_t time_ns);
void own_ipis_clear(struct own_ipis *ipis);
