// SPDX-License-Identifier: GPL-2.0-or-later
/* The stalls that the options name: one with --at, or a file of them with --spikes. */
#pragma once

#include "client/cli/options.h"
#include "client/stalls/stall.h"
#include "client/stalls/stall_time.h"

struct spikes {
	struct stall *stalls;
	size_t count;
	struct stall_clock clock;
	/* The value of the last digit of the most exact time. */
	uint64_t step_ns;
	bool from_cyclictest;
};

int spikes_read(const struct cli_options *options, const struct source_times *source, struct spikes **ret,
		struct error *error);
void spikes_free(struct spikes *spikes);
DEFINE_AUTO(spikes, spikes_free);
