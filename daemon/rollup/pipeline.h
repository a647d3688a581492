// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From events to batches: the analysis, the rollup into buckets and the rules, joined up. The live daemon
 * and a replay differ only in what feeds it and when they commit. Times are on the source's clock.
 */
#pragma once

#include "daemon/analysis/analysis.h"
#include "daemon/config/config.h"
#include "daemon/core/capabilities.h"
#include "daemon/core/capture_traits.h"
#include "daemon/rollup/batch.h"
#include "daemon/rollup/flight_recorder.h"
#include "daemon/rollup/seen_senders.h"

struct pipeline_setup {
	struct host host;
	/* Read whenever a batch is taken. */
	const struct capabilities *capabilities;
	const struct config *config;
	const struct topology *topology;
	bool from_capture;
	struct capture_traits traits;
	/* For a capture, which has no flight recorder: every hit is stored singly. */
	bool keeps_all;
	/* Whether Retention= and MaxDatabaseSize= apply. */
	bool prunes;
	/* When coverage starts. */
	uint64_t start_ns;
	/* Added to the source's clock to get the stored one. */
	int64_t clock_offset_ns;
	/* Beside the store; `raise` may be NULL. */
	struct alert_sink alerts;
};

struct pipeline;

struct pipeline *pipeline_new(const struct pipeline_setup *setup);
void pipeline_free(struct pipeline *pipeline);
DEFINE_AUTO(pipeline, pipeline_free);

struct event_sink pipeline_sink(struct pipeline *pipeline);
struct analysis *pipeline_analysis(struct pipeline *pipeline);

struct seen_senders *pipeline_seen_senders(struct pipeline *pipeline);

/* The config stays the caller's, until the next call. */
void pipeline_set_config(struct pipeline *pipeline, const struct config *config);
/* As rulebook_set(); or with no keys, rulebook_remove(). */
int pipeline_change_rule(struct pipeline *pipeline, const char *name, json_object *keys, struct error *error);
/* As mutes_change(). The mutes are stored as the fact `mutes`, from which the next daemon restores them. */
int pipeline_mute(struct pipeline *pipeline, json_object *keys, uint64_t now_ns, struct error *error);
void pipeline_restore_mutes(struct pipeline *pipeline, json_object *fact);
void pipeline_set_topology(struct pipeline *pipeline, const struct topology *topology);
/*
 * Just before that: whether these CPUs were isolated is not known from `since_ns` on. So for that time they
 * count as isolated and not watched, which makes an answer about them incomplete.
 */
void pipeline_doubt_cpus(struct pipeline *pipeline, const struct cpuset *cpus, uint64_t since_ns);
const struct cpuset *pipeline_watched(const struct pipeline *pipeline);
/* The CPUs whose local hits are being recorded. */
const struct cpuset *pipeline_noise(const struct pipeline *pipeline);
const struct cpuset *pipeline_isolated(const struct pipeline *pipeline);
void pipeline_set_clock_offset(struct pipeline *pipeline, int64_t offset_ns);
uint64_t pipeline_usec(const struct pipeline *pipeline, uint64_t time_ns);

/* Live only: the feature is off from now until the drain reaches `until_ns`. `cause` is a constant. */
void pipeline_suspend_feature(struct pipeline *pipeline, enum feature feature, const char *cause,
			      uint64_t until_ns);

/* Live only: events may have gone unseen from `since_ns` on, though coverage may be on record for that time.
 */
void pipeline_pause(struct pipeline *pipeline, uint64_t since_ns);
void pipeline_resume(struct pipeline *pipeline, uint64_t now_ns);
bool pipeline_is_paused(const struct pipeline *pipeline);

/* Says that all events before `now_ns` are in. Returns the time before which every hit is in a batch. */
uint64_t pipeline_advance(struct pipeline *pipeline, uint64_t now_ns);
uint64_t pipeline_reached_ns(const struct pipeline *pipeline);
/* Says that no event follows, and ends coverage at `end_ns`. */
void pipeline_finish(struct pipeline *pipeline, uint64_t end_ns);
/* Starts a new bucket at the first whole microsecond from `now_ns` on, and returns that moment. */
uint64_t pipeline_mark(struct pipeline *pipeline, uint64_t now_ns);

void pipeline_add_loss(struct pipeline *pipeline, enum hit_class class, unsigned int cpu, uint64_t from_ns,
		       uint64_t to_ns, uint64_t lost_events, uint64_t untraced);
/* What the kernel counted just before `time_ns`. */
void pipeline_add_interrupts(struct pipeline *pipeline, enum hit_class class, unsigned int cpu,
			     uint64_t time_ns, uint64_t counted);

/* IPIs that the daemon sent itself, and that have no event. */
void pipeline_add_own_ipis(struct pipeline *pipeline, unsigned int cpu, uint64_t time_ns, uint64_t count);

/* The totals since the start, for the caller to free before the pipeline. */
struct counts *pipeline_count(struct pipeline *pipeline);

/* What the flight recorder holds now. It comes back with the periods whose hits are to be stored. */
struct recording *pipeline_take_recording(struct pipeline *pipeline);
void pipeline_return_recording(struct pipeline *pipeline, struct recording *recording);

/* The batch being filled. */
bool pipeline_has_hits(const struct pipeline *pipeline);
struct batch *pipeline_batch(struct pipeline *pipeline);
/* Whether taking the batch, which also frees unused names, should not wait. */
bool pipeline_is_crowded(const struct pipeline *pipeline);
/* Hands it over and starts another. The names in it are valid until the next one is taken. */
struct batch *pipeline_take_batch(struct pipeline *pipeline);
