// SPDX-License-Identifier: GPL-2.0-or-later
/* A scene that feeds a live pipeline, its store and a reader, in the current folder. */
#pragma once

#include "common/query/query.h"
#include "daemon/rollup/pipeline.h"
#include "daemon/store.h"
#include "tests/unit/support/scene.h"

#define RIG_DATABASE "ipid.db"

struct rig {
	struct scene *scene;
	struct config *config;
	struct capabilities capabilities;
	/* Four CPUs: 1-3 are watched, 2-3 isolated. */
	struct topology topology;
	/* These take effect at the next rig_restart(). */
	struct host host;
	bool prunes;
	struct alert_sink alerts;
	/* Whether queries get the flight recorder, or only the database. */
	bool reads_recorder;
	struct pipeline *pipeline;
	struct store *store;
	sqlite3 *db;
	/* Of the latest commit. */
	uint64_t live_usec;
};

/* The scene's clock is also the stored one. */
struct rig *rig_new(uint64_t start_usec);
void rig_free(struct rig *rig);
DEFINE_AUTO(rig, rig_free);

/* As a reload does, with a config of this text. */
void rig_configure(struct rig *rig, const char *text);
/* Moves the clock, which must not go back. */
void rig_at(struct rig *rig, uint64_t usec);
/* Commits what has settled by now. */
void rig_commit(struct rig *rig);
/* Stops the pipeline now, and starts another at `usec`. */
void rig_restart(struct rig *rig, uint64_t usec);
/* The request is JSON, in which ' may stand for ". It has to succeed. */
json_object *rig_ask(struct rig *rig, const char *method, const char *format, ...) PRINTF(3);
/* Drops the finer buckets inside each whole bucket of the tier before this time. */
void rig_thin_before(struct rig *rig, size_t tier, uint64_t usec);
