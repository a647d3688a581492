// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts the records of all CPUs' buffers in time order, but for those that the sink takes early, and decodes
 * them. */
#pragma once

#include "daemon/source/decode/decoder.h"

#define STREAM_EVENTS_MAX 2

/* One CPU's records, in their own order. A source embeds it in a struct of its own. */
struct stream {
	/* Moves to the next record. Returns false if there is none yet. */
	bool (*advance)(struct stream *stream);
	/* For records that are no trace buffer's: fills in their events, and returns how many. Else NULL. */
	size_t (*read_events)(struct stream *stream, struct event events[STREAM_EVENTS_MAX]);
	unsigned int cpu;
	/* Which of a capture's buffers, or of the live instances, it belongs to. */
	unsigned int buffer;
	/* Of the hits that its loss can hide. */
	enum hit_class class;

	bool has_record;
	uint64_t time_ns;
	struct bytes record;
	/* Events missing before the record: how many, or -1 if that is not known. */
	long long missed;
	/* A damaged page came before the record. */
	bool unreadable;
};

struct merge;

/* It needs no decoder if every stream reads its own events. */
struct merge *merge_new(struct decoder *decoder);
void merge_free(struct merge *merge);
DEFINE_AUTO(merge, merge_free);

/* The stream stays the caller's. */
void merge_add(struct merge *merge, struct stream *stream);
/* Takes the rows of SCOPE_NOISE only from buffer 1, and all others only from buffer 0. */
void merge_keep_noise_apart(struct merge *merge);
/*
 * Hands over the records before `watermark_ns`, but at most `budget` of them. Returns the time before
 * which all are handed over: the watermark, unless the budget ran out.
 */
uint64_t merge_run(struct merge *merge, uint64_t watermark_ns, size_t budget, struct event_sink sink);
/* Whether any event of this row has come. */
bool merge_has_seen(const struct merge *merge, const struct event_spec *spec);
