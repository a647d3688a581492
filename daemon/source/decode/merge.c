// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/decode/merge.h"

/* A binary heap of streams that hold a record, earliest on top. */
struct heap {
	/* With a copy of its time, so that sifting touches no stream. */
	struct ranked_stream {
		uint64_t time_ns;
		struct stream *stream;
	} * streams;
	size_t size;
};

struct merge {
	struct decoder *decoder;
	struct event_sink sink;
	struct stream **streams;
	size_t n_streams;
	struct heap heaps[N_CLASSES];
	/*
	 * For each spec, 1 + the buffer that gave its first event. Two buffers of a capture may have
	 * recorded the same event, which must count once.
	 */
	unsigned int *buffer_of;
};

struct merge *merge_new(struct decoder *decoder)
{
	struct merge *merge = NEW(struct merge, 1);

	merge->decoder = decoder;
	merge->buffer_of = NEW(unsigned int, n_event_specs);
	return merge;
}

void merge_free(struct merge *merge)
{
	if (!merge)
		return;
	free(merge->streams);
	FOREACH (heap, merge->heaps)
		free(heap->streams);
	free(merge->buffer_of);
	free(merge);
}

void merge_add(struct merge *merge, struct stream *stream)
{
	merge->streams = grow(merge->streams, merge->n_streams, sizeof(*merge->streams));
	FOREACH (heap, merge->heaps)
		heap->streams = grow(heap->streams, merge->n_streams, sizeof(*heap->streams));
	merge->streams[merge->n_streams++] = stream;
}

void merge_keep_noise_apart(struct merge *merge)
{
	EVENT_SPEC_FOREACH (spec)
		merge->buffer_of[spec - event_specs] = 1U + event_spec_is_in_second_instance(spec);
}

bool merge_has_seen(const struct merge *merge, const struct event_spec *spec)
{
	return merge->buffer_of[spec - event_specs];
}

static inline void sift_down(struct heap *heap, size_t at, struct ranked_stream moving)
{
	struct ranked_stream *streams = heap->streams;

	for (size_t child, size = heap->size; (child = 2 * at + 1) < size; at = child) {
		/* A sum, as a branch here could not be predicted. */
		if (child + 1 < size)
			child += streams[child + 1].time_ns < streams[child].time_ns;
		if (moving.time_ns <= streams[child].time_ns)
			break;
		streams[at] = streams[child];
	}
	streams[at] = moving;
}

static inline uint64_t earliest_ns(const struct heap *heap)
{
	return heap->size > 0 ? heap->streams[0].time_ns : UINT64_MAX;
}

/* A count of 0 is an unknown number. */
__attribute__((cold, noinline)) static void report_loss(struct merge *merge, const struct stream *stream,
							uint64_t count, enum loss kind)
{
	struct event event = { .time_ns = stream->time_ns,
			       .cpu = stream->cpu,
			       .type = EVENT_LOSS,
			       .flags = count,
			       .token = kind,
			       .detail = stream->class };

	merge->sink.handle(merge->sink.context, &event);
}

static void report_gap(struct merge *merge, struct stream *stream)
{
	if (stream->missed)
		report_loss(merge, stream, (uint64_t)MAX(stream->missed, 0), LOSS_OVERRUN);
	if (stream->unreadable)
		report_loss(merge, stream, 0, LOSS_UNREADABLE);
	stream->missed = 0;
	stream->unreadable = false;
}

static inline void hand_over_use(struct merge *merge, struct stream *stream, const struct layout *use)
{
	struct event event;
	const struct event_spec *spec =
		decoder_read(merge->decoder, use, stream->cpu, stream->record, &event);

	if (!spec) {
		if (event.type == EVENT_LOSS)
			report_loss(merge, stream, 1, LOSS_UNREADABLE);
		return;
	}

	unsigned int *buffer = &merge->buffer_of[spec - event_specs];

	if (*buffer && *buffer != stream->buffer + 1)
		return;
	*buffer = stream->buffer + 1;
	event.time_ns = stream->time_ns;
	merge->sink.handle(merge->sink.context, &event);
}

static inline void hand_over(struct merge *merge, struct stream *stream)
{
	const struct layout *use;

	if (stream->read_events) {
		struct event events[STREAM_EVENTS_MAX];

		for (size_t i = 0, n = stream->read_events(stream, events); i < n; i++)
			merge->sink.handle(merge->sink.context, &events[i]);
		return;
	}
	if (stream->missed || stream->unreadable)
		report_gap(merge, stream);
	if (!decoder_find(merge->decoder, stream->record, &use))
		report_loss(merge, stream, 1, LOSS_UNREADABLE);
	for (; use; use = decoder_next_use(use))
		hand_over_use(merge, stream, use);
}

/* Returns false if the record has to wait for its turn, as all but the plainest do. */
static inline bool hand_over_early(struct merge *merge, struct stream *stream)
{
	const struct layout *use;
	struct event event;

	if (stream->read_events) {
		struct event events[STREAM_EVENTS_MAX];

		return stream->read_events(stream, events) == 1 &&
		       merge->sink.handle_early(merge->sink.context, events);
	}
	if (stream->missed || stream->unreadable || !decoder_find(merge->decoder, stream->record, &use) ||
	    !use || decoder_next_use(use))
		return false;

	const struct event_spec *spec =
		decoder_read(merge->decoder, use, stream->cpu, stream->record, &event);

	if (!spec || merge->buffer_of[spec - event_specs] != stream->buffer + 1)
		return false;
	event.time_ns = stream->time_ns;
	return merge->sink.handle_early(merge->sink.context, &event);
}

/*
 * CPUs tick at the same moment, so in time order each event is another CPU's, and misses every cache.
 * Staying with one CPU takes half the time. Returns what is left of the budget.
 */
__attribute__((noinline)) static size_t run_ahead(struct merge *merge, struct stream *stream,
						  uint64_t until_ns, size_t budget)
{
	for (;
	     budget > 0 && stream->has_record && stream->time_ns < until_ns && hand_over_early(merge, stream);
	     budget--)
		stream->has_record = stream->advance(stream);
	return budget;
}

static void fill_heaps(struct merge *merge)
{
	FOREACH (heap, merge->heaps)
		heap->size = 0;
	for (size_t i = 0; i < merge->n_streams; i++) {
		struct stream *stream = merge->streams[i];
		struct heap *heap = &merge->heaps[stream->class];

		if (stream->has_record || (stream->has_record = stream->advance(stream)))
			heap->streams[heap->size++] = (struct ranked_stream){ stream->time_ns, stream };
	}
	FOREACH (heap, merge->heaps)
		for (size_t i = heap->size / 2; i-- > 0;)
			sift_down(heap, i, heap->streams[i]);
}

/* Hands over the heap's records before `until_ns`, in order. Returns what is left of the budget. */
__attribute__((flatten)) static size_t run_heap(struct merge *merge, struct heap *heap, uint64_t until_ns,
						size_t budget)
{
	bool may_run_ahead = heap == &merge->heaps[CLASS_LOCAL] && merge->sink.handle_early;

	while (budget > 0 && heap->size > 0 && heap->streams[0].time_ns < until_ns) {
		struct stream *stream = heap->streams[0].stream;

		budget--;
		hand_over(merge, stream);
		stream->has_record = stream->advance(stream);
		if (may_run_ahead)
			budget = run_ahead(merge, stream, until_ns, budget);
		sift_down(heap, 0,
			  stream->has_record ? (struct ranked_stream){ stream->time_ns, stream }
					     : heap->streams[--heap->size]);
	}
	return budget;
}

uint64_t merge_run(struct merge *merge, uint64_t watermark_ns, size_t budget, struct event_sink sink)
{
	merge->sink = sink;
	fill_heaps(merge);
	for (;;) {
		uint64_t sent_ns = MIN(earliest_ns(&merge->heaps[CLASS_SENT]), watermark_ns);
		uint64_t local_ns = MIN(earliest_ns(&merge->heaps[CLASS_LOCAL]), watermark_ns);

		if (budget == 0 || MIN(sent_ns, local_ns) == watermark_ns)
			return MIN(sent_ns, local_ns);
		/* Of two records with the same time, the first instance's goes first. */
		if (local_ns < sent_ns)
			budget = run_heap(merge, &merge->heaps[CLASS_LOCAL], sent_ns, budget);
		else
			budget = run_heap(merge, &merge->heaps[CLASS_SENT],
					  MIN(local_ns, watermark_ns - 1) + 1, budget);
	}
}
