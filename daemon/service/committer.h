// SPDX-License-Identifier: GPL-2.0-or-later
/* Hands the pipeline's batches to the store, one at a time, on the store's own thread. */
#pragma once

#include <uv.h>

#include "daemon/rollup/pipeline.h"
#include "daemon/store.h"

/* `failure` is NULL if the batch is stored. `was_fresh` is false for one that had failed before. */
typedef void commit_done(void *context, bool was_fresh, const char *failure);

struct committer;

struct committer *committer_new(uv_loop_t *loop, struct pipeline *pipeline, struct store *store,
				commit_done *done, void *context);
void committer_free(struct committer *committer);

bool committer_is_writing(const struct committer *committer);
/* Each second while there is anything to store, and else each minute. */
bool committer_is_due(const struct committer *committer, uint64_t now_ns);
/* Not while it is writing. A batch that failed is tried again before any other is taken. */
void committer_start(struct committer *committer);
/* After the loop has stopped, and not while it is writing: stores all that is left, on this thread. */
int committer_finish(struct committer *committer, struct error *error);
