// SPDX-License-Identifier: GPL-2.0-or-later
/* All that one commit writes. The loop fills a batch, then hands it whole to the store's thread. */
#pragma once

#include "common/base/table.h"
#include "common/model/feature.h"
#include "common/model/histogram.h"
#include "common/model/stall_clock.h"
#include "common/model/totals.h"
#include "daemon/alert/alert.h"
#include "daemon/config/watched_cpus.h"
#include "daemon/core/hit.h"

struct bucket_key {
	uint64_t start_usec;
	uint32_t cpu;
	uint16_t isolated;
	/* An enum hit_class. The key is compared as bytes, so it has no padding. */
	uint16_t class;
	struct sender sender;
};

struct batch_bucket {
	struct bucket_key key;
	struct totals totals;
	struct histograms histograms;
	/* No more of its hits are kept singly, unless a local one takes longer than all that were refused. */
	bool has_enough_singles;
	uint64_t longest_refused_ns;
	/* The hit of `totals.max_ns`, with its time on the stored clock; NULL if none was timed. */
	struct hit *slowest;
};

struct interrupts_key {
	uint64_t start_usec, cpu;
};

struct batch_interrupts {
	struct interrupts_key key;
	/* By /proc/interrupts: the IPIs, or for CLASS_LOCAL all other rows. */
	uint64_t counted;
};

/* One entry a CPU: further loss widens it. */
struct batch_loss {
	uint64_t cpu;
	uint64_t start_usec, end_usec;
	/* The second is what the kernel counted, and no event explains. */
	uint64_t lost_events, untraced;
	enum hit_class class;
};

/* A hit to store on its own or, without NEWS_HIT, late news for one that may have been stored. */
struct single {
	/* Its time is on the stored clock. */
	struct hit hit;
	unsigned int news;
};

/* Every hit that a CPU had in [from_ns, to_ns), or that was on its way then, in time order. */
struct neighbourhood {
	unsigned int cpu;
	uint64_t from_ns, to_ns;
	struct single *hits;
	size_t n_hits;
};

#define BOOT_ID_SIZE 37

/* From `start_ns` on the stored clock: what to add to a time of each clock to get the stored one. */
struct clock_offsets {
	uint64_t start_ns;
	int64_t to_stored_ns[N_STALL_CLOCKS];
	char boot_id[BOOT_ID_SIZE];
};

/* A time in which the same CPUs were watched, with the same features. */
struct span {
	uint64_t start_usec, end_usec;
	/* `noise` has the watched CPUs whose local hits are recorded. */
	struct cpuset watched, isolated, noise;
	struct features features;
};

/* What the store may keep. */
struct retention {
	/* 0 prunes nothing, as for a capture. */
	uint64_t now_usec;
	uint64_t keep_usec, max_bytes;
};

/* What a batch has of one class of hits. Neither can take the other's room. */
struct batch_part {
	struct table *buckets, *interrupts, *losses;
	uint64_t interrupts_usec;
	struct single *singles;
	size_t n_singles;
	/* The digests of new senders. */
	uint64_t *seen;
	size_t n_seen;
};

#define RECENT_BUCKETS 1024U

struct batch {
	struct batch_part of[N_CLASSES];
	/* For the rollup: by a hash of CPU and kind, the bucket that took the latest such hit, or NULL. */
	struct batch_bucket *recent[RECENT_BUCKETS];
	struct span *spans;
	size_t n_spans;
	struct alert *alerts;
	size_t n_alerts;
	struct neighbourhood *neighbourhoods;
	size_t n_neighbourhoods, n_neighbours;
	struct clock_offsets *clock_offsets;
	size_t n_clock_offsets;
	/* NULL if it has not changed. */
	struct topology *topology;
	/* For the `facts` table; null deletes one. */
	json_object *facts;
	struct retention retention;
	/* In batches with the same one, a name's address means the same text. 0 promises nothing. */
	uint64_t names_epoch;
};

struct batch *batch_new(void);
void batch_free(struct batch *batch);
DEFINE_AUTO(batch, batch_free);

/* Whether it holds more than that time has passed. */
bool batch_has_news(const struct batch *batch);
/* Whether it should be committed before more is added, where the source can wait. */
bool batch_is_large(const struct batch *batch);

/*
 * Past the batch's limit a hit loses its sender, and past a second limit it counts as a lost event.
 * Returns the bucket that took it, or NULL.
 */
struct batch_bucket *batch_add_hits(struct batch *batch, const struct bucket_key *key,
				    const struct totals *totals, const char *other);
void batch_add_interrupts(struct batch *batch, enum hit_class class, uint64_t start_usec, unsigned int cpu,
			  uint64_t counted);
void batch_add_loss(struct batch *batch, const struct batch_loss *loss);
/* One that ends before it starts takes that time back from the spans before it. */
void batch_add_span(struct batch *batch, const struct span *span);
/* Only for the first hit of a bucket, which bounds their number. */
void batch_add_seen(struct batch *batch, enum hit_class class, uint64_t digest);
void batch_add_single(struct batch *batch, const struct single *single);
/* It takes over the hits. */
void batch_add_neighbourhood(struct batch *batch, const struct neighbourhood *neighbourhood);
void batch_add_clock_offsets(struct batch *batch, const struct clock_offsets *offsets);
void batch_add_alert(struct batch *batch, const struct alert *alert);
void batch_mark_names(const struct batch *batch);
