// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/rings.h"

#include "common/base/times.h"
#include "daemon/source/bpf/records.h"

_Static_assert((int)RING_SENT == CLASS_SENT && (int)RING_LOCAL == CLASS_LOCAL, "a ring for each class");
_Static_assert(N_RECORD_TYPES <= 64, "a bit for each");

#define BELL_BYTES 16384
/* For a send that was counted to arrive. */
#define ARRIVAL_NS (200 * NSEC_PER_MSEC)

struct ring_stream {
	struct stream stream;
	struct rings *rings;
	struct ring *ring;
	/* Copies of what never changes in the ring, whose cache line is the writer's. */
	const char *bytes;
	uint32_t mask;
	/* Of the stream's record, and just past it; and the head as it was at the start of the drain. */
	uint64_t position, next_position, head;
	/* NULL while the stream's record stands for a gap. */
	const struct record *record;
	/* The ring's drops at the start of the drain, and whether the gap has had its event. */
	uint64_t dropped;
	bool has_told_gap;
	/* A bit for each type of record that was written outside an interrupt, in this round and the last. */
	uint64_t exposed, exposed_before;
};

struct rings {
	struct shared *shared;
	struct merge *merge;
	struct ring_stream *streams;
	size_t n_streams;
	uint64_t reached_ns;
	/* Until then, a send may have been only counted. */
	uint64_t counting_until_ns;
	bool is_stopped, has_dropped;
};

static bool has_gap(const struct ring_stream *reader)
{
	return reader->dropped != reader->ring->reported_dropped;
}

static bool advance(struct stream *stream)
{
	struct ring_stream *reader = (struct ring_stream *)stream;
	uint64_t position = reader->position = reader->next_position;

	if (position == reader->head) {
		if (!has_gap(reader) || reader->has_told_gap)
			return false;
		reader->record = NULL;
		stream->time_ns = MAX(stream->time_ns, reader->rings->reached_ns);
		return reader->has_told_gap = true;
	}

	const struct record *record = (const struct record *)(reader->bytes + (position & reader->mask));

	/* It is still being written. */
	if (__atomic_load_n(&record->stamp, __ATOMIC_ACQUIRE) != (uint32_t)~position)
		return false;
	reader->record = record;
	reader->next_position = MIN(position + MAX(record->length, 1U) * sizeof(uint64_t), reader->head);
	reader->exposed |= (uint64_t)(record->context < IN_HARDIRQ) << record->type % 64;
	/* A record that an interrupt overtook takes effect after it. */
	stream->time_ns = MAX(stream->time_ns,
			      record->time_ns == UNTIMED ? reader->rings->reached_ns : record->time_ns);
	return true;
}

static size_t read_events(struct stream *stream, struct event events[STREAM_EVENTS_MAX])
{
	struct ring_stream *reader = (struct ring_stream *)stream;

	if (reader->record) {
		size_t count = record_read(reader->rings->shared, stream, reader->record, events);

		if (stream->time_ns < reader->rings->counting_until_ns && count &&
		    (events->type == EVENT_INTERRUPT_ENTRY || events->type == EVENT_FUNCTION_ENTRY))
			events->detail = ARRIVAL_MAY_BE_COUNTED;
		return count;
	}
	events[0] = (struct event){ .time_ns = stream->time_ns,
				    .cpu = stream->cpu,
				    .type = EVENT_LOSS,
				    .flags = reader->dropped - reader->ring->reported_dropped,
				    .token = LOSS_OVERRUN,
				    .detail = stream->class };
	return 1;
}

struct rings *rings_new(struct shared *shared)
{
	struct rings *rings = NEW(struct rings, 1);

	rings->shared = shared;
	rings->merge = merge_new(NULL);
	rings->n_streams = (size_t)shared->n_cpus * N_RINGS;
	rings->streams = NEW(struct ring_stream, rings->n_streams);
	/* An earlier daemon may not have got to them. */
	rings->has_dropped = true;
	for (size_t i = 0; i < rings->n_streams; i++) {
		struct ring *ring = &shared->cpus[i / N_RINGS].rings[i % N_RINGS];

		rings->streams[i] = (struct ring_stream){
			.stream = { .advance = advance,
				    .read_events = read_events,
				    .cpu = (unsigned int)(i / N_RINGS),
				    .class = i % N_RINGS,
				    .time_ns = ring->time_ns },
			.rings = rings,
			.ring = ring,
			.bytes = (const char *)shared + ring->offset,
			.mask = ring->mask,
			.position = ring->tail,
			.next_position = ring->tail,
		};
		if (ring->dropped)
			rings->counting_until_ns = clock_ns(CLOCK_MONOTONIC) + ARRIVAL_NS;
		/* This daemon may not know the task that the ring told of last. */
		ring->task.tid = 0;
		merge_add(rings->merge, &rings->streams[i].stream);
	}
	return rings;
}

void rings_free(struct rings *rings)
{
	if (!rings)
		return;
	merge_free(rings->merge);
	free(rings->streams);
	free(rings);
}

/* With the drops read first, the head is past every record that came before them. */
static void look_at(struct ring_stream *reader)
{
	reader->dropped = __atomic_load_n(&reader->ring->dropped, __ATOMIC_ACQUIRE);
	reader->head = __atomic_load_n(&reader->ring->head, __ATOMIC_ACQUIRE);
	reader->rings->has_dropped |= has_gap(reader);
}

/* Gives back the room of what was read. After a drop it waits for the gap's event, so that there is just one
 * gap. */
static void release(struct ring_stream *reader)
{
	struct ring *ring = reader->ring;

	ring->tail = reader->position;
	ring->time_ns = reader->stream.time_ns;
	if (reader->has_told_gap && !reader->stream.has_record) {
		ring->reported_dropped = reader->dropped;
		reader->has_told_gap = false;
	} else if (__atomic_load_n(&ring->dropped, __ATOMIC_ACQUIRE) != ring->reported_dropped) {
		return;
	}
	if (ring->limit != ring->tail + ring_room(ring))
		__atomic_store_n(&ring->limit, ring->tail + ring_room(ring), __ATOMIC_RELEASE);
}

static void report_unrecorded(struct cpu_area *area, unsigned int cpu, uint64_t time_ns,
			      struct event_sink sink)
{
	static const enum kind counted_kinds[] = {
#define X(name) KIND_##name,
		COUNTED_KINDS(X)
#undef X
	};

	for (size_t i = 0; i < N_COUNTED_KINDS; i++) {
		struct unrecorded now = { __atomic_load_n(&area->unrecorded[i].hits, __ATOMIC_RELAXED),
					  __atomic_load_n(&area->unrecorded[i].interrupts,
							  __ATOMIC_RELAXED) };
		struct event event = { .time_ns = time_ns,
				       .cpu = cpu,
				       .type = EVENT_UNRECORDED,
				       .token = counted_kinds[i],
				       .flags = now.hits - area->reported[i].hits,
				       .detail = now.interrupts - area->reported[i].interrupts };

		area->reported[i] = now;
		if (sink.handle && (event.flags || event.detail))
			sink.handle(sink.context, &event);
	}
}

struct drained rings_drain(struct rings *rings, uint64_t watermark_ns, size_t budget, struct event_sink sink)
{
	struct drained drained = { watermark_ns, 0 };

	if (rings->is_stopped)
		return drained;
	for (size_t i = 0; i < rings->n_streams; i++) {
		look_at(&rings->streams[i]);
		if (has_gap(&rings->streams[i]) && rings->streams[i].stream.class == CLASS_SENT)
			rings->counting_until_ns = UINT64_MAX;
	}
	drained.reached_ns = merge_run(rings->merge, watermark_ns, budget, sink);
	for (size_t i = 0; i < rings->n_streams; i++) {
		struct ring_stream *reader = &rings->streams[i];

		drained.busiest_bytes =
			MAX(drained.busiest_bytes, (reader->position - reader->ring->tail) *
							   REFERENCE_BUFFER_BYTES / (reader->mask + 1));
		release(reader);
	}
	if (rings->counting_until_ns == UINT64_MAX)
		rings->counting_until_ns = clock_ns(CLOCK_MONOTONIC) + ARRIVAL_NS;
	/* A hit is counted just after its drop, or with none, so the counts are read at every drain from the
	 * first drop on. */
	if (rings->has_dropped && drained.reached_ns == watermark_ns && watermark_ns > rings->reached_ns)
		for (unsigned int cpu = 0; cpu < rings->shared->n_cpus; cpu++)
			report_unrecorded(&rings->shared->cpus[cpu], cpu, watermark_ns - 1, sink);
	rings->reached_ns = MAX(rings->reached_ns, drained.reached_ns);
	return drained;
}

void rings_stop_reading(struct rings *rings)
{
	rings->is_stopped = true;
}

uint64_t rings_count_lost(const struct rings *rings, enum hit_class class, unsigned int cpu)
{
	const struct cpu_area *area = &rings->shared->cpus[cpu];

	return __atomic_load_n(&area->rings[class].dropped, __ATOMIC_RELAXED) + area->skipped[class];
}

uint64_t rings_count_settled_loss(const struct rings *rings, enum hit_class class, unsigned int cpu)
{
	const struct cpu_area *area = &rings->shared->cpus[cpu];

	return area->rings[class].reported_dropped + area->skipped[class];
}

void rings_drop_unread(struct rings *rings)
{
	for (size_t i = 0; i < rings->n_streams; i++) {
		struct ring_stream *reader = &rings->streams[i];
		struct cpu_area *area = &rings->shared->cpus[reader->stream.cpu];

		reader->ring->dropped = reader->ring->reported_dropped = area->skipped[reader->stream.class] =
			0;
		look_at(reader);
		reader->position = reader->next_position = reader->head;
		reader->stream.has_record = reader->has_told_gap = false;
		release(reader);
		report_unrecorded(area, reader->stream.cpu, 0, (struct event_sink){ 0 });
		/* What those records told is to be told again. */
		reader->ring->task.tid = 0;
		FOREACH (stack, area->remembered)
			stack->what = 0;
	}
	memset(rings->shared->told_cgroups, 0, sizeof(rings->shared->told_cgroups));
}

void rings_set_bell(struct rings *rings, unsigned int cpu)
{
	struct ring *ring = &rings->shared->cpus[cpu].rings[RING_SENT];

	__atomic_store_n(&ring->bell, ring->tail + BELL_BYTES, __ATOMIC_SEQ_CST);
}

void rings_clear_bell(struct rings *rings, unsigned int cpu)
{
	__atomic_store_n(&rings->shared->cpus[cpu].rings[RING_SENT].bell, UINT64_MAX, __ATOMIC_SEQ_CST);
}

void rings_note_skipped(struct rings *rings, enum record_type type, uint64_t count)
{
	for (struct ring_stream *reader = rings->streams; reader < rings->streams + rings->n_streams;
	     reader++)
		if ((reader->exposed | reader->exposed_before) >> type & 1)
			rings->shared->cpus[reader->stream.cpu].skipped[reader->stream.class] += count;
}

void rings_age_exposure(struct rings *rings)
{
	for (struct ring_stream *reader = rings->streams; reader < rings->streams + rings->n_streams;
	     reader++) {
		reader->exposed_before = reader->exposed;
		reader->exposed = 0;
	}
}
