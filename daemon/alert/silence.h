// SPDX-License-Identifier: GPL-2.0-or-later
/* When a rule looks away: outside its Active= times, within its Grace=, and while it is muted. */
#pragma once

#include "daemon/alert/mutes.h"
#include "daemon/core/hit.h"

struct silence {
	struct mutes *mutes;
	/* Added to a hit's time to get the wall clock's. */
	int64_t clock_offset_ns;
	/* The latest minute that was looked up: since 1970, and in its week. */
	uint64_t minute;
	unsigned int minute_of_week;
};

bool silence_is_muted(const struct silence *silence, const struct rule *rule, unsigned int cpu,
		      uint64_t time_ns);
/* `time_ns` is when the hit would alert. */
bool silence_covers(struct silence *silence, const struct rule *rule, const struct hit *hit,
		    uint64_t time_ns);
