// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Over a restart the kernel goes on tracing. The daemon that leaves notes in the database where it
 * stopped, so that the next one can claim the time between them as watched.
 */
#pragma once

#include "daemon/service/commit_loop.h"

void handover_leave(const struct commit_loop_parts *parts, uint64_t end_ns);
/* The note, if it is for this instance and these CPUs; then `setup` starts where it ends. Else NULL. */
json_object *handover_take(struct store *store, const struct instance *instance,
			   struct pipeline_setup *setup);
/* A sender of the buffered events may have gone, or changed, by the time that /proc is read. */
void handover_restore_tasks(json_object *note, struct analysis *analysis);
/* For the first batch, in case the disk failed when the note was taken. */
void handover_clear(struct batch *batch);
