// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/buffers.h"

#include <stdatomic.h>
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
	/* Its CPU has never recorded here, so there is nothing to read. */
	atomic_bool is_unused;
};

struct buffers {
	struct cpuset possible;
	unsigned int n_cpus;
	/* Of each instance, by CPU. There may be none for local hits. */
	struct reader *readers[N_CLASSES];
	size_t page_size;
	struct decoder *decoder;
	struct merge *merge;
	bool stopped;
};

#define READER_FOREACH(reader, buffers)                                                                      \
	FOREACH (readers_, (buffers)->readers)                                                               \
		for (struct reader * (reader) = *readers_;                                                   \
		     (reader) && (reader) < *readers_ + (buffers)->n_cpus; (reader)++)                       \
			if ((reader)->buffers)

/* Apart, so that advance() saves no registers. */
__attribute__((noinline)) static bool read_page(struct stream *stream)
{
	struct reader *reader = (struct reader *)stream;
	const struct buffers *buffers = reader->buffers;
	ssize_t got;

	/* An offline CPU gives an error, which is as good as an empty buffer. */
	while (!buffers->stopped && !reader->is_unused &&
	       (got = read(reader->pages_fd, reader->bytes, buffers->page_size)) > 0) {
		reader->bytes_read += (size_t)got;
		if (page_load(reader->page, (struct bytes){ reader->bytes, (size_t)got }, stream))
			return true;
	}
	return false;
}

static bool advance(struct stream *stream)
{
	return (stream->has_record && page_next(((struct reader *)stream)->page, stream)) ||
	       read_page(stream);
}

static int open_readers(struct buffers *buffers, enum hit_class class, file_opener *open_file, void *context,
			struct error *error)
{
	buffers->readers[class] = NEW(struct reader, buffers->n_cpus);
	CPUSET_FOREACH (cpu, &buffers->possible) {
		AUTO(string) pages = xasprintf("per_cpu/cpu%u/trace_pipe_raw", cpu);
		AUTO(string) stats = xasprintf("per_cpu/cpu%u/stats", cpu);
		int fd = open_file(context, pages);

		if (fd < 0)
			return fail(error, -EIO, "cannot open the trace buffer of CPU %u: %m", cpu);
		buffers->readers[class][cpu] = (struct reader){
			.stream = { .advance = advance, .cpu = cpu, .buffer = class, .class = class },
			.buffers = buffers,
			.pages_fd = fd,
			.stats_fd = open_file(context, stats),
			.page = page_new(sizeof(long)),
			.bytes = NEW(char, buffers->page_size),
			.is_unused = class == CLASS_LOCAL,
		};
	}
	return 0;
}

int buffers_open(file_opener *open_file, void *context, const struct cpuset *possible, struct buffers **ret,
		 struct error *error)
{
	struct buffers *buffers = NEW(struct buffers, 1);

	buffers->possible = *possible;
	buffers->n_cpus = cpuset_end(possible);
	buffers->page_size = (size_t)getpagesize();
	int r = open_readers(buffers, CLASS_SENT, open_file, context, error);
	if (r < 0)
		buffers_free(buffers);
	else
		*ret = buffers;
	return r;
}

int buffers_open_noise(struct buffers *buffers, file_opener *open_file, void *context, struct error *error)
{
	return open_readers(buffers, CLASS_LOCAL, open_file, context, error);
}

void buffers_read_noise_of(struct buffers *buffers, const struct cpuset *cpus)
{
	CPUSET_FOREACH (cpu, cpus)
		if (cpu < buffers->n_cpus)
			buffers->readers[CLASS_LOCAL][cpu].is_unused = false;
}

void buffers_free(struct buffers *buffers)
{
	if (!buffers)
		return;
	READER_FOREACH (reader, buffers) {

		close_fd(&reader->pages_fd);
		close_fd(&reader->stats_fd);
		page_free(reader->page);
		free(reader->bytes);
	}
	merge_free(buffers->merge);
	decoder_free(buffers->decoder);
	FOREACH (readers, buffers->readers)
		free(*readers);
	free(buffers);
}

void buffers_start(struct buffers *buffers, struct tep_handle *formats, const char *constant_texts)
{
	merge_free(buffers->merge);
	decoder_free(buffers->decoder);
	buffers->decoder = decoder_new(formats, constant_texts);
	buffers->merge = merge_new(buffers->decoder);
	if (buffers->readers[CLASS_LOCAL])
		merge_keep_noise_apart(buffers->merge);
	READER_FOREACH (reader, buffers) {
		reader->stream.has_record = false;
		merge_add(buffers->merge, &reader->stream);
	}
}

void buffers_add_formats(struct buffers *buffers, struct tep_handle *formats)
{
	decoder_add_formats(buffers->decoder, formats);
}

struct drained buffers_drain(struct buffers *buffers, uint64_t watermark_ns, size_t budget,
			     struct event_sink sink)
{
	struct drained drained = { .reached_ns = merge_run(buffers->merge, watermark_ns, budget, sink) };

	READER_FOREACH (reader, buffers) {
		drained.busiest_bytes = MAX(drained.busiest_bytes, reader->bytes_read);
		reader->bytes_read = 0;
	}
	return drained;
}

void buffers_stop_reading(struct buffers *buffers)
{
	buffers->stopped = true;
}

bool buffers_count_lost(const struct buffers *buffers, enum hit_class class, unsigned int cpu, uint64_t *ret)
{
	static const char *const counters[] = { "\noverrun: ", "\ncommit overrun: ", "\ndropped events: " };
	char text[512];

	if (!buffers->readers[class] || buffers->readers[class][cpu].is_unused ||
	    !read_again(buffers->readers[class][cpu].stats_fd, text, sizeof(text)))
		return false;
	*ret = 0;
	FOREACH (counter, counters) {
		const char *line = strstr(text, *counter);

		*ret += line ? strtoull(line + strlen(*counter), NULL, 10) : 0;
	}
	return true;
}
