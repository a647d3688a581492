// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/buffers.h"

#include <unistd.h>

#include "daemon/source/decode/page.h"

/* The kernel's buffer is the queue: a reader holds one page of it. */
struct reader {
	struct stream stream;
	struct buffers *buffers;
	int pages_fd, stats_fd;
	struct page *page;
	char *bytes;
	size_t bytes_read;
};

struct buffers {
	struct cpuset possible;
	/* By CPU. */
	struct reader *readers;
	size_t page_size;
	struct decoder *decoder;
	struct merge *merge;
	bool stopped;
};

static bool advance(struct stream *stream)
{
	struct reader *reader = (struct reader *)stream;
	const struct buffers *buffers = reader->buffers;
	ssize_t got;

	if (stream->has_record && page_next(reader->page, stream))
		return true;
	/* An offline CPU gives an error, which is as good as an empty buffer. */
	while (!buffers->stopped && (got = read(reader->pages_fd, reader->bytes, buffers->page_size)) > 0) {
		reader->bytes_read += (size_t)got;
		if (page_load(reader->page, (struct bytes){ reader->bytes, (size_t)got }, stream))
			return true;
	}
	return false;
}

int buffers_open(int (*open_file)(void *context, const char *file), void *context,
		 const struct cpuset *possible, struct buffers **ret, struct error *error)
{
	struct buffers *buffers = NEW(struct buffers, 1);

	buffers->readers = NEW(struct reader, cpuset_end(possible));
	buffers->page_size = (size_t)getpagesize();
	CPUSET_FOREACH (cpu, possible) {
		AUTO(string) pages = xasprintf("per_cpu/cpu%u/trace_pipe_raw", cpu);
		AUTO(string) stats = xasprintf("per_cpu/cpu%u/stats", cpu);
		int fd = open_file(context, pages);

		if (fd < 0) {
			int r = fail(error, -EIO, "cannot open the trace buffer of CPU %u: %m", cpu);

			buffers_free(buffers);
			return r;
		}
		buffers->readers[cpu] = (struct reader){
			.stream = { .advance = advance, .cpu = cpu },
			.buffers = buffers,
			.pages_fd = fd,
			.stats_fd = open_file(context, stats),
			.page = page_new(sizeof(long)),
			.bytes = NEW(char, buffers->page_size),
		};
		cpuset_add(&buffers->possible, cpu);
	}
	*ret = buffers;
	return 0;
}

void buffers_free(struct buffers *buffers)
{
	if (!buffers)
		return;
	CPUSET_FOREACH (cpu, &buffers->possible) {
		struct reader *reader = &buffers->readers[cpu];

		close_fd(&reader->pages_fd);
		close_fd(&reader->stats_fd);
		page_free(reader->page);
		free(reader->bytes);
	}
	merge_free(buffers->merge);
	decoder_free(buffers->decoder);
	free(buffers->readers);
	free(buffers);
}

void buffers_start(struct buffers *buffers, struct tep_handle *formats, const char *constant_texts)
{
	merge_free(buffers->merge);
	decoder_free(buffers->decoder);
	buffers->decoder = decoder_new(formats, constant_texts);
	buffers->merge = merge_new(buffers->decoder);
	CPUSET_FOREACH (cpu, &buffers->possible) {
		buffers->readers[cpu].stream.has_record = false;
		merge_add(buffers->merge, &buffers->readers[cpu].stream);
	}
}

struct drained buffers_drain(struct buffers *buffers, uint64_t watermark_ns, size_t budget,
			     struct event_sink sink)
{
	struct drained drained = { .reached_ns = merge_run(buffers->merge, watermark_ns, budget, sink) };

	CPUSET_FOREACH (cpu, &buffers->possible) {
		drained.busiest_bytes = MAX(drained.busiest_bytes, buffers->readers[cpu].bytes_read);
		buffers->readers[cpu].bytes_read = 0;
	}
	return drained;
}

void buffers_stop_reading(struct buffers *buffers)
{
	buffers->stopped = true;
}

bool buffers_count_lost(const struct buffers *buffers, unsigned int cpu, uint64_t *ret)
{
	static const char *const counters[] = { "\noverrun: ", "\ncommit overrun: ", "\ndropped events: " };
	char text[512];

	if (!read_again(buffers->readers[cpu].stats_fd, text, sizeof(text)))
		return false;
	*ret = 0;
	FOREACH (counter, counters) {
		const char *line = strstr(text, *counter);

		*ret += line ? strtoull(line + strlen(*counter), NULL, 10) : 0;
	}
	return true;
}
