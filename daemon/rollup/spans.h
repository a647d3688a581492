// SPDX-License-Identifier: GPL-2.0-or-later
/* Coverage as it is recorded: spans of time in which the same CPUs were watched with the same features. */
#pragma once

#include "daemon/rollup/batch.h"

struct spans {
	/* The one that is growing, unless `paused`. Its start tells the store which one a batch continues. */
	struct span current;
	bool paused;
};

/* Puts the growing span into the batch, as far as it has come. */
void spans_record(struct spans *spans, struct batch *batch, uint64_t end_usec);
/* Ends the growing span, and starts a like one for the caller to change. */
void spans_cut(struct spans *spans, struct batch *batch, uint64_t usec);
/* The same at an earlier time, even where a batch has already said more of the growing span. What it takes
 * from earlier spans counts as not watched. */
void spans_cut_back(struct spans *spans, struct batch *batch, uint64_t usec);
/* Nothing counts as watched from `usec` on, even where an earlier batch said so. */
void spans_pause(struct spans *spans, struct batch *batch, uint64_t usec);
void spans_resume(struct spans *spans, uint64_t usec);
