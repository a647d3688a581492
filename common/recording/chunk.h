// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How the flight recorder packs the hits of one CPU: a tick into about 7 bytes, an IPI into about 14.
 * A chunk is only added to, so another thread can read what it held at an earlier moment.
 */
#pragma once

#include "common/model/single_hit.h"

#define CHUNK_BYTES 8192

/* All that many hits have in common. It never changes. */
struct hit_pattern {
	struct sender sender;
	const char *stack, *user_stack;
	unsigned int measured;
	bool ipi, interrupt, isolated, is_local;
	/* Whether its hits have a pid, a tid or another CPU as their sender. */
	bool has_ids;
	/* It replaces an earlier record of the same hit, which knew less. */
	bool is_late_news;
};

/* What a record holds beside its pattern. */
struct hit_record {
	uint64_t time_ns;
	uint32_t pid, tid;
	unsigned int sender_cpu;
	uint64_t ns[N_MEASURES];
};

/* How far a chunk is filled. */
struct chunk_extent {
	size_t used;
	/* The earliest and the latest time of its hits, and the latest end. */
	uint64_t first_ns, last_ns, end_ns;
};

struct chunk {
	/* Rises from 1, over all CPUs. */
	uint64_t serial;
	unsigned int cpu;
	struct chunk_extent extent;
	uint64_t previous_ns;
	size_t n_patterns;
	/* Records fill it from the front, and patterns from the back. */
	union {
		uint8_t bytes[CHUNK_BYTES];
		const struct hit_pattern *patterns[CHUNK_BYTES / sizeof(void *)];
	};
};

static inline const struct hit_pattern *chunk_pattern(const struct chunk *chunk, size_t index)
{
	return chunk->patterns[ARRAY_SIZE(chunk->patterns) - 1 - index];
}

/* For one more pattern and one more record. */
bool chunk_has_room(const struct chunk *chunk);
/* Returns its index. */
size_t chunk_add_pattern(struct chunk *chunk, const struct hit_pattern *pattern);
void chunk_add_record(struct chunk *chunk, size_t pattern_index, const struct hit_record *record);

/* Reads the record at `*offset` and moves past it. Its time is added to that in `record`. */
const struct hit_pattern *chunk_read(const struct chunk *chunk, size_t *offset, struct hit_record *record);
