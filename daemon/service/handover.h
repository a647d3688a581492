// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Over a restart the kernel goes on tracing. The daemon that leaves notes in the database where it
 * stopped, so that the next one can claim the time between them as watched.
 */
#pragma once

#include "daemon/service/loss_check.h"
#include "daemon/store.h"

void handover_leave(struct pipeline *pipeline, struct source *source, const struct loss_check *loss_check,
		    uint64_t end_ns);
/* The note, if it is for this tracing and these CPUs; then `setup` starts where it ends. Else NULL. `adopted`
 * is how the source found the tracing, or NULL if it started afresh. */
json_object *handover_take(struct store *store, json_object *adopted, struct pipeline_setup *setup);
/* A sender of the buffered events may have gone, or changed, by the time that /proc is read. */
void handover_restore_tasks(json_object *note, struct analysis *analysis);
/* Once the tasks are known. A task that holds a CPU makes no event, and nor does the one that waits for it.
 */
void handover_restore_contention(json_object *note, struct pipeline *pipeline);
/* For the first batch, in case the disk failed when the note was taken. */
void handover_clear(struct batch *batch);
