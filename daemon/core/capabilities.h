// SPDX-License-Identifier: GPL-2.0-or-later
/* What one source, on one kernel or in one capture, can tell. */
#pragma once

#include "daemon/core/event.h"

#define BACKEND_BPF "bpf"
#define BACKEND_TRACEFS "tracefs"

struct capabilities {
	/* One of the two above, or NULL for a capture. The second is why it is not BPF, where that is known.
	 */
	const char *backend, *why_not_bpf;
	/* It has an EVENT_TASK before any other that names a task, so a loss does not outdate them. */
	bool tells_tasks;
	/* It keeps the cost of stacks down by itself, so they can stay on in a storm. */
	bool limits_stacks;
	/* It has an EVENT_UNRECORDED for the hits among lost events. */
	bool counts_unrecorded;
	/* The name of the set of events that tell of sends: csd, callback or kprobe. */
	const char *dialect;
	enum send_meaning send_meaning;
	struct features features;
	/* Tracing that was adopted from a daemon with Cost=no has the features of cost only from then on. */
	uint64_t cost_since_ns;
	/* Likewise for local hits, if it had them on other CPUs or not at all. */
	uint64_t noise_since_ns;
};
