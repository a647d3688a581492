// SPDX-License-Identifier: GPL-2.0-or-later
/* How much of a stall each hit accounts for. */
#pragma once

#include "common/model/single_hit.h"

/* Times are on the stored clock. */
struct stall_times {
	uint64_t at_ns;
	/* 0 is unknown. */
	uint64_t took_ns;
	/* With the slack on either side. */
	uint64_t from_ns, to_ns;
};

struct hit_share {
	struct single_hit hit;
	uint64_t share_ns;
};

/* Whether the hit may have had the CPU in [from_ns, to_ns). */
bool stall_may_involve(const struct stall_times *stall, const struct single_hit *hit);

/*
 * Takes the hits that the stall may involve, drops those that turn out not to have run then, and leaves the
 * rest in the order of their starts. Returns the sum of the shares, which is `took_ns` at most if that is
 * known.
 */
uint64_t stall_share_out(const struct stall_times *stall, struct hit_share *hits, size_t *n_hits);

/* The name to blame: a task, or else the device, timer or softirq. */
const char *stall_culprit(const struct sender *sender, bool has_tid);

struct stall_blame {
	/* The longest hit of the sender that took most; NULL if no hit has a share. */
	const struct single_hit *hit;
	const char *culprit;
	/* Of all that sender's hits. */
	uint64_t share_ns;
};

struct stall_blame stall_blame(const struct hit_share *hits, size_t n_hits);
