// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the slices of each CPU nest. A trace viewer drops a slice that starts in another and ends after it.
 */
#pragma once

#include "common/model/kind.h"

struct slice {
	uint64_t cpu, start_ns, end_ns;
	enum kind kind;
	/* Whether its end was traced. If not, its length is its stolen time. */
	bool has_true_end;
	/* Of its sender; 0 is unknown. */
	uint32_t tid;
	/* Its place among the hits, which orders slices that are alike. */
	size_t number;
	/* The slice that it lies within, once they nest. */
	struct slice *outer;
};

/* Sorts by CPU and start, and moves edges until any two on a CPU lie apart or one within the other. */
void slices_nest(struct slice *slices, size_t count);
