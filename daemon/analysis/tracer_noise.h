// SPDX-License-Identifier: GPL-2.0-or-later
/* Local hits from the osnoise tracer's own events, for each kind that a capture has no better events of. */
#pragma once

#include "daemon/analysis/local_hits.h"

struct tracer_noise {
	struct local_hits *local;
	/* By enum kind. A timer stands for ticks too. */
	bool has_own_events[N_KINDS];
};

/* For every event of a CPU whose local hits are recorded. */
void tracer_noise_handle(struct tracer_noise *noise, const struct event *event);
