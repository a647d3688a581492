// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Drains the live source into the pipeline, and says how often that is needed.
 *
 * An event can name a task or a function that has yet to be looked up. It then waits in memory, with all that
 * come after it, while another thread asks /proc. The kernel's buffers are drained meanwhile.
 */
#pragma once

#include "daemon/rollup/pipeline.h"
#include "daemon/source/source.h"
#include "daemon/unwinding/user_stacks.h"

struct collector;

/* `user_stacks` can be NULL for a source that makes no copies. */
struct collector *collector_new(struct source *source, struct pipeline *pipeline,
				struct user_stacks *user_stacks);
void collector_free(struct collector *collector);
DEFINE_AUTO(collector, collector_free);

/*
 * Hands over the events before `watermark_ns`. Returns the time reached, which is earlier in a storm and
 * while events wait.
 */
uint64_t collector_drain(struct collector *collector, uint64_t watermark_ns, uint64_t now_ns);
/* How long the next drain can be put off. */
uint64_t collector_pause_ms(struct collector *collector);
/* When the source's bell has cut that pause short. */
void collector_answer_bell(struct collector *collector);
