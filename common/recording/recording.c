// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Records lie in the order of their reports, which is only roughly that of their times. So the reader opens
 * the chunks as it reaches their times, and sorts the records of the open ones in a heap.
 */
#include "common/recording/recording.h"

#include <string.h>

#define RECORDED_ID_BIT (UINT64_C(1) << 62)

/* A record. Its key is its time, inverted if the latest come first. */
struct entry {
	uint64_t key;
	uint32_t chunk, offset;
};

struct recording_reader {
	const struct recording *recording;
	struct recording_range range;
	/* For each chunk that can have hits in the range, its first key. The next to open is last. */
	struct entry *closed;
	size_t n_closed;
	struct entry *heap;
	size_t n_heap, heap_room;
	struct recorded_hit *group;
	size_t n_group, group_room;
};

/* It also turns a key back into its time. */
static uint64_t key_of(const struct recording_reader *reader, uint64_t time_ns)
{
	return reader->range.latest_first ? ~time_ns : time_ns;
}

static int compare_falling_keys(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->key, ((const struct entry *)left)->key);
}

struct recording_reader *recording_reader_new(const struct recording *recording,
					      const struct recording_range *range)
{
	struct recording_reader *reader = NEW(struct recording_reader, 1);
	size_t n_chunks = recording ? recording->n_chunks : 0;

	*reader = (struct recording_reader){ recording, *range, .closed = NEW(struct entry, n_chunks) };
	for (uint32_t i = 0; i < n_chunks; i++) {
		const struct chunk_extent *extent = &recording->chunks[i].extent;

		if (extent->first_ns >= range->until_ns || extent->last_ns < range->since_ns ||
		    extent->end_ns < range->reaching_ns ||
		    (range->cpus && !cpuset_has(range->cpus, recording->chunks[i].chunk->cpu)))
			continue;
		reader->closed[reader->n_closed++] = (struct entry){
			key_of(reader, range->latest_first ? extent->last_ns : extent->first_ns), i, 0
		};
	}
	qsort(reader->closed, reader->n_closed, sizeof(*reader->closed), compare_falling_keys);
	return reader;
}

void recording_reader_free(struct recording_reader *reader)
{
	free(reader->closed);
	free(reader->heap);
	free(reader->group);
	free(reader);
}

static void push(struct recording_reader *reader, struct entry entry)
{
	if (reader->n_heap == reader->heap_room)
		reader->heap = grow(reader->heap, reader->heap_room++, sizeof(entry));

	size_t at = reader->n_heap++;

	for (; at > 0 && reader->heap[(at - 1) / 2].key > entry.key; at = (at - 1) / 2)
		reader->heap[at] = reader->heap[(at - 1) / 2];
	reader->heap[at] = entry;
}

static struct entry pop(struct recording_reader *reader)
{
	struct entry *heap = reader->heap, first = heap[0], last = heap[--reader->n_heap];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < reader->n_heap; at = child) {
		child += child + 1 < reader->n_heap && heap[child + 1].key < heap[child].key;
		if (heap[child].key >= last.key)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static void open_chunk(struct recording_reader *reader, uint32_t index)
{
	const struct recorded_chunk *recorded = &reader->recording->chunks[index];
	const struct recording_range *range = &reader->range;
	struct hit_record record = { 0 };

	for (size_t next = 0; next < recorded->extent.used;) {
		uint32_t offset = (uint32_t)next;
		const struct hit_pattern *pattern = chunk_read(recorded->chunk, &next, &record);

		if (record.time_ns >= range->since_ns && record.time_ns < range->until_ns &&
		    !(range->only_sent && pattern->is_local) && (!range->only_isolated || pattern->isolated))
			push(reader, (struct entry){ key_of(reader, record.time_ns), index, offset });
	}
}

static struct recorded_hit read_entry(const struct recording_reader *reader, struct entry entry)
{
	const struct chunk *chunk = reader->recording->chunks[entry.chunk].chunk;
	struct hit_record record = { 0 };
	const struct hit_pattern *pattern = chunk_read(chunk, &(size_t){ entry.offset }, &record);
	struct single_hit hit = {
		.place = { key_of(reader, entry.key),
			   RECORDED_ID_BIT + chunk->serial * CHUNK_BYTES + entry.offset },
		.cpu = chunk->cpu,
		.sender_cpu = record.sender_cpu,
		.pid = record.pid,
		.tid = record.tid,
		.stack.text = pattern->stack,
		.user_stack.text = pattern->user_stack,
		.sender = pattern->sender,
		.measured = pattern->measured,
		.ipi = pattern->ipi,
		.interrupt = pattern->interrupt,
	};

	memcpy(hit.ns, record.ns, sizeof(hit.ns));
	return (struct recorded_hit){ hit, pattern };
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(((const struct recorded_hit *)left)->hit.place.id,
		       ((const struct recorded_hit *)right)->hit.place.id);
}

static bool is_news_of(const struct single_hit *news, const struct single_hit *earlier)
{
	bool knows_more = news->measured != earlier->measured || news->ipi != earlier->ipi ||
			  news->interrupt != earlier->interrupt;

	if (news->cpu != earlier->cpu || !knows_more ||
	    (earlier->measured & ~news->measured & ~MEASURE_BIT(MEASURE_EXIT)))
		return false;
	for (size_t i = 0; i < N_FIELDS; i++)
		if (!streq(news->sender.field[i], earlier->sender.field[i]))
			return false;
	return true;
}

/* Late news tells all of its hit, so it stands alone where the first record is gone. */
static void apply_late_news(struct recording_reader *reader)
{
	struct recorded_hit *group = reader->group;
	size_t n_hits = 0;

	for (size_t i = 0; i < reader->n_group; i++) {
		size_t at = group[i].pattern->is_late_news ? 0 : n_hits;

		while (at < n_hits && !is_news_of(&group[i].hit, &group[at].hit))
			at++;
		if (at < n_hits)
			group[i].hit.place = group[at].hit.place;
		else
			n_hits++;
		group[at] = group[i];
	}
	reader->n_group = n_hits;
}

static void drop_ended(struct recording_reader *reader)
{
	size_t n_hits = 0;

	for (size_t i = 0; i < reader->n_group; i++)
		if (single_hit_end_ns(&reader->group[i].hit) >= reader->range.reaching_ns)
			reader->group[n_hits++] = reader->group[i];
	reader->n_group = n_hits;
}

/* False at the end. */
static bool read_group(struct recording_reader *reader)
{
	while (reader->n_closed &&
	       (!reader->n_heap || reader->closed[reader->n_closed - 1].key <= reader->heap[0].key))
		open_chunk(reader, reader->closed[--reader->n_closed].chunk);
	if (!reader->n_heap)
		return false;
	for (uint64_t key = reader->heap[0].key; reader->n_heap && reader->heap[0].key == key;) {
		if (reader->n_group == reader->group_room)
			reader->group = grow(reader->group, reader->group_room++, sizeof(*reader->group));
		reader->group[reader->n_group++] = read_entry(reader, pop(reader));
	}
	if (reader->n_group > 1) {
		qsort(reader->group, reader->n_group, sizeof(*reader->group), compare_ids);
		apply_late_news(reader);
	}
	drop_ended(reader);
	return true;
}

size_t recording_read(struct recording_reader *reader, const struct recorded_hit **ret)
{
	reader->n_group = 0;
	while (!reader->n_group && read_group(reader))
		continue;
	*ret = reader->group;
	return reader->n_group;
}
