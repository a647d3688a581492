// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/recording/chunk.h"

#include <string.h>

#define VARINT_BYTES_MAX 10
/* A time, a pattern, three ids and the measures. */
#define RECORD_BYTES_MAX ((size_t)(5 + N_MEASURES) * VARINT_BYTES_MAX)

static uint8_t *put(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static uint64_t get(const uint8_t **at)
{
	uint64_t value = 0;

	for (unsigned int shift = 0;; shift += 7) {
		uint8_t byte = *(*at)++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

/* The sign goes into the lowest bit, so that a small step back is short too. */
static uint8_t *put_difference(uint8_t *at, uint64_t value, uint64_t base)
{
	uint64_t difference = value - base;

	return put(at, (difference << 1) ^ -(difference >> 63));
}

static uint64_t get_difference(const uint8_t **at, uint64_t base)
{
	uint64_t folded = get(at);

	return base + ((folded >> 1) ^ -(folded & 1));
}

bool chunk_has_room(const struct chunk *chunk)
{
	return chunk->extent.used + RECORD_BYTES_MAX + (chunk->n_patterns + 1) * sizeof(void *) <=
	       CHUNK_BYTES;
}

size_t chunk_add_pattern(struct chunk *chunk, const struct hit_pattern *pattern)
{
	chunk->patterns[ARRAY_SIZE(chunk->patterns) - 1 - chunk->n_patterns] = pattern;
	return chunk->n_patterns++;
}

static void widen(struct chunk_extent *extent, const struct hit_record *record)
{
	const uint64_t *ns = record->ns;
	uint64_t end_ns = record->time_ns + ns[MEASURE_DELAY] + MAX(ns[MEASURE_ELAPSED], ns[MEASURE_STOLEN]);

	extent->first_ns = extent->used ? MIN(extent->first_ns, record->time_ns) : record->time_ns;
	extent->last_ns = MAX(extent->last_ns, record->time_ns);
	extent->end_ns = MAX(extent->end_ns, end_ns);
}

void chunk_add_record(struct chunk *chunk, size_t pattern_index, const struct hit_record *record)
{
	const struct hit_pattern *pattern = chunk_pattern(chunk, pattern_index);
	uint8_t *at = put_difference(chunk->bytes + chunk->extent.used, record->time_ns, chunk->previous_ns);

	at = put(at, pattern_index);
	if (pattern->has_ids) {
		at = put(at, record->pid);
		at = put_difference(at, record->tid, record->pid);
		at = put(at, record->sender_cpu);
	}
#pragma GCC unroll 32
	for (enum measure measure = 0; measure < N_MEASURES; measure++)
		if (pattern->measured & MEASURE_BIT(measure))
			at = measure == MEASURE_ELAPSED
				     ? put_difference(at, record->ns[measure], record->ns[MEASURE_STOLEN])
				     : put(at, record->ns[measure]);
	widen(&chunk->extent, record);
	chunk->extent.used = (size_t)(at - chunk->bytes);
	chunk->previous_ns = record->time_ns;
}

const struct hit_pattern *chunk_read(const struct chunk *chunk, size_t *offset, struct hit_record *record)
{
	const uint8_t *at = chunk->bytes + *offset;
	uint64_t time_ns = get_difference(&at, record->time_ns);
	const struct hit_pattern *pattern = chunk_pattern(chunk, get(&at));

	*record = (struct hit_record){ .time_ns = time_ns, .sender_cpu = chunk->cpu };
	if (pattern->has_ids) {
		record->pid = (uint32_t)get(&at);
		record->tid = (uint32_t)get_difference(&at, record->pid);
		record->sender_cpu = (unsigned int)get(&at);
	}
	for (enum measure measure = 0; measure < N_MEASURES; measure++)
		if (pattern->measured & MEASURE_BIT(measure))
			record->ns[measure] = measure == MEASURE_ELAPSED
						      ? get_difference(&at, record->ns[MEASURE_STOLEN])
						      : get(&at);
	*offset = (size_t)(at - chunk->bytes);
	return pattern;
}
