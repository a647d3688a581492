// SPDX-License-Identifier: GPL-2.0-or-later
/* The live daemon's beat: drain on a timer, audit, and commit off the loop. */
#pragma once

#include <uv.h>

#include "common/times.h"
#include "daemon/audit.h"
#include "daemon/collector.h"
#include "daemon/shedder.h"
#include "daemon/store.h"
#include "daemon/warden.h"

/* All stay the caller's. */
struct recorder_parts {
	struct collector *collector;
	struct pipeline *pipeline;
	struct audit *audit;
	struct store *store;
	struct shedder *shedder;
	struct warden *warden;
	const struct topology *topology;
};

struct recorder;

struct recorder *recorder_new(uv_loop_t *loop, const struct recorder_parts *parts, int64_t clock_offset_ns);
/* Only after the loop has ended. */
void recorder_free(struct recorder *recorder);

/*
 * Makes a mark, and calls `done` once every hit before it is in the database, or with the reason why the
 * commit failed. Without `stores` it waits only until they are counted. One at a time.
 */
typedef void recorder_done(void *context, uint64_t mark_usec, const char *failure);
void recorder_sync(struct recorder *recorder, bool stores, recorder_done *done, void *context);
/* As pipeline_count(). */
struct counts *recorder_count(struct recorder *recorder);

/* After the loop has ended: takes in the last events, and returns the time at which coverage ends. */
uint64_t recorder_finish(struct recorder *recorder);
/* Commits what is left, on this thread. */
int recorder_commit_now(struct recorder *recorder, struct error *error);
