// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/decode/merge.h"

struct merge {
	struct decoder *decoder;
	struct event_sink sink;
	struct stream **streams;
	size_t n_streams;
	/* A binary heap of the streams that hold a record, earliest on top. */
	struct stream **heap;
	size_t heap_size;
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
	free(merge->heap);
	free(merge->buffer_of);
	free(merge);
}

void merge_add(struct merge *merge, struct stream *stream)
{
	merge->streams = grow(merge->streams, merge->n_streams, sizeof(*merge->streams));
	merge->heap = grow(merge->heap, merge->n_streams, sizeof(*merge->heap));
	merge->streams[merge->n_streams++] = stream;
}

void merge_keep_noise_apart(struct merge *merge)
{
	EVENT_SPEC_FOREACH (spec)
		merge->buffer_of[spec - event_specs] = 1U + (spec->scope == SCOPE_NOISE);
}

bool merge_has_seen(const struct merge *merge, const struct event_spec *spec)
{
	return merge->buffer_of[spec - event_specs];
}

static inline void sift_down(struct merge *merge, size_t at)
{
	struct stream **heap = merge->heap;
	struct stream *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < merge->heap_size; at = child) {
		if (child + 1 < merge->heap_size && heap[child + 1]->time_ns < heap[child]->time_ns)
			child++;
		if (moving->time_ns <= heap[child]->time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

/* A count of 0 is an unknown number. */
static void report_loss(struct merge *merge, const struct stream *stream, uint64_t count, enum loss kind)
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

static void hand_over(struct merge *merge, struct stream *stream)
{
	const struct layout *use;

	if (stream->missed || stream->unreadable)
		report_gap(merge, stream);
	if (!decoder_find(merge->decoder, stream->record, &use))
		report_loss(merge, stream, 1, LOSS_UNREADABLE);
	for (; use; use = decoder_next_use(use))
		hand_over_use(merge, stream, use);
}

uint64_t merge_run(struct merge *merge, uint64_t watermark_ns, size_t budget, struct event_sink sink)
{
	merge->sink = sink;
	merge->heap_size = 0;
	for (size_t i = 0; i < merge->n_streams; i++) {
		struct stream *stream = merge->streams[i];

		if (stream->has_record || (stream->has_record = stream->advance(stream)))
			merge->heap[merge->heap_size++] = stream;
	}
	for (size_t i = merge->heap_size / 2; i-- > 0;)
		sift_down(merge, i);

	while (merge->heap_size > 0 && merge->heap[0]->time_ns < watermark_ns) {
		struct stream *stream = merge->heap[0];

		if (budget-- == 0)
			return stream->time_ns;
		hand_over(merge, stream);
		if (!(stream->has_record = stream->advance(stream)))
			merge->heap[0] = merge->heap[--merge->heap_size];
		sift_down(merge, 0);
	}
	return watermark_ns;
}
