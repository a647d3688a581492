// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/spans.h"

static void add_to_batch(struct spans *spans, struct batch *batch, uint64_t end_usec)
{
	spans->current.end_usec = end_usec;
	if (!spans->paused)
		batch_add_span(batch, &spans->current);
}

void spans_record(struct spans *spans, struct batch *batch, uint64_t end_usec)
{
	add_to_batch(spans, batch, MAX(end_usec, spans->current.start_usec));
}

void spans_cut(struct spans *spans, struct batch *batch, uint64_t usec)
{
	spans_record(spans, batch, usec);
	spans->current.start_usec = MAX(spans->current.start_usec, usec);
}

void spans_cut_back(struct spans *spans, struct batch *batch, uint64_t usec)
{
	uint64_t start_usec = spans->current.start_usec;

	/* An empty span would be left out, and so not correct what is stored of this one. */
	add_to_batch(spans, batch, usec == start_usec ? usec + 1 : usec);
	spans->current.start_usec = MAX(usec, start_usec + 1);
}

void spans_pause(struct spans *spans, struct batch *batch, uint64_t usec)
{
	spans_cut_back(spans, batch, usec);
	spans->paused = true;
}

void spans_resume(struct spans *spans, uint64_t usec)
{
	spans->paused = false;
	spans->current.start_usec = usec;
}
