// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/base/util.h"

/* What is known about a number of hits. A pid of 0 is unknown. */
struct totals {
	uint64_t hits, ipis;
	uint64_t first_usec, last_usec;
	uint64_t stolen_ns, max_ns;
	uint32_t pid, tid;
	bool has_cost;
	/* Hardware interrupts, IPIs included. Hits that share one count it once. */
	uint64_t interrupts;
};

static inline void totals_add(struct totals *sum, const struct totals *part)
{
	bool is_first = sum->last_usec == 0;

	if (part->last_usec >= sum->last_usec) {
		sum->last_usec = part->last_usec;
		sum->pid = part->pid;
		sum->tid = part->tid;
	}
	sum->first_usec = is_first ? part->first_usec : MIN(sum->first_usec, part->first_usec);
	sum->hits += part->hits;
	sum->ipis += part->ipis;
	sum->interrupts += part->interrupts;
	sum->stolen_ns += part->stolen_ns;
	sum->max_ns = MAX(sum->max_ns, part->max_ns);
	sum->has_cost |= part->has_cost;
}
