// SPDX-License-Identifier: GPL-2.0-or-later
/* Records how this machine's clocks stand to the stored one, so that a stall can be given on any of them. */
#pragma once

#include "daemon/rollup/pipeline.h"

/* Starts zeroed. */
struct other_clocks {
	/* As last recorded: each clock less the monotonic one. */
	struct clock_difference differences[N_STALL_CLOCKS];
	int64_t stored_offset_ns;
	bool has_recorded;
	char boot_id[BOOT_ID_SIZE];
};

/* It reads a file, so it is for the start. */
void other_clocks_init(struct other_clocks *clocks);
/* Adds a row to the batch if any clock was set since the last one. `since_ns` is when that was ruled out. */
void other_clocks_follow(struct other_clocks *clocks, struct pipeline *pipeline, int64_t stored_offset_ns,
			 uint64_t since_ns);
