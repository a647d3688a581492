// SPDX-License-Identifier: GPL-2.0-or-later
/* What one source, on one kernel or in one capture, can tell. */
#pragma once

#include "daemon/core/event.h"

struct capabilities {
	/* The name of the set of events that tell of sends: csd, callback or kprobe. */
	const char *dialect;
	enum send_meaning send_meaning;
	struct features features;
	/* Tracing that was adopted from a daemon with Cost=no has the features of cost only from then on. */
	uint64_t cost_since_ns;
	/* Likewise for local hits, if it had them on other CPUs or not at all. */
	uint64_t noise_since_ns;
};
