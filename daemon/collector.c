// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/collector.h"

#include <unistd.h>

#include "daemon/source/decode/page.h"

/* The smallest buffer holds 350 pages, which a storm fills in about 60 ms. */
#define PAUSE_MAX_MS 50
#define PAUSE_MIN_MS 2
#define PAGES_PER_DRAIN_AIM 32
/* Then the loop gets a turn. */
#define EVENTS_PER_DRAIN 100000

/* The kernel's buffer is the only queue: a reader holds one page of it. */
struct reader {
	struct stream stream;
	struct collector *collector;
	int fd;
	struct page *page;
	char *bytes;
	unsigned int pages_read;
};

struct collector {
	struct event_sink sink;
	struct decoder *decoder;
	struct merge *merge;
	struct reader *readers;
	size_t n_readers;
	size_t page_size;
	bool flushing;
	uint64_t pause_ms;
};

static bool advance(struct stream *stream)
{
	struct reader *reader = (struct reader *)stream;
	struct collector *collector = reader->collector;
	ssize_t got;

	if (stream->has_record && page_next(reader->page, stream))
		return true;
	/* An offline CPU gives an error, which is as good as an empty buffer. */
	while (!collector->flushing && (got = read(reader->fd, reader->bytes, collector->page_size)) > 0) {
		reader->pages_read++;
		if (page_load(reader->page, (struct bytes){ reader->bytes, (size_t)got }, stream))
			return true;
	}
	return false;
}

void collector_renew(struct collector *collector, const struct instance *instance)
{
	merge_free(collector->merge);
	decoder_free(collector->decoder);
	collector->decoder = decoder_new(instance_formats(instance), instance_constant_texts(instance));
	collector->merge = merge_new(collector->decoder, collector->sink);
	for (size_t i = 0; i < collector->n_readers; i++) {
		collector->readers[i].stream.has_record = false;
		merge_add(collector->merge, &collector->readers[i].stream);
	}
}

int collector_new(const struct instance *instance, const struct cpuset *possible, struct event_sink sink,
		  struct collector **ret, struct error *error)
{
	struct collector *collector = NEW(struct collector, 1);

	collector->sink = sink;
	collector->readers = NEW(struct reader, cpuset_count(possible));
	collector->page_size = (size_t)getpagesize();
	collector->pause_ms = PAUSE_MIN_MS;
	CPUSET_FOREACH (cpu, possible) {
		int fd = instance_open_buffer(instance, cpu);

		if (fd < 0) {
			int r = fail(error, -EIO, "cannot open the trace buffer of CPU %u: %m", cpu);

			collector_free(collector);
			return r;
		}

		struct reader *reader = &collector->readers[collector->n_readers++];

		*reader = (struct reader){
			.stream = { .advance = advance, .cpu = cpu },
			.collector = collector,
			.fd = fd,
			.page = page_new(sizeof(long)),
			.bytes = NEW(char, collector->page_size),
		};
	}
	collector_renew(collector, instance);
	*ret = collector;
	return 0;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	for (struct reader *reader = collector->readers; reader < collector->readers + collector->n_readers;
	     reader++) {
		close(reader->fd);
		page_free(reader->page);
		free(reader->bytes);
	}
	merge_free(collector->merge);
	decoder_free(collector->decoder);
	free(collector->readers);
	free(collector);
}

uint64_t collector_drain(struct collector *collector, uint64_t watermark_ns)
{
	uint64_t reached_ns = merge_run(collector->merge, watermark_ns, EVENTS_PER_DRAIN);
	unsigned int most_pages = 1;

	for (size_t i = 0; i < collector->n_readers; i++) {
		most_pages = MAX(most_pages, collector->readers[i].pages_read);
		collector->readers[i].pages_read = 0;
	}
	collector->pause_ms =
		MIN(collector->pause_ms * PAGES_PER_DRAIN_AIM / most_pages, 2 * collector->pause_ms);
	collector->pause_ms = MAX(PAUSE_MIN_MS, MIN(collector->pause_ms, PAUSE_MAX_MS));
	return reached_ns;
}

void collector_flush(struct collector *collector)
{
	collector->flushing = true;
	(void)merge_run(collector->merge, UINT64_MAX, SIZE_MAX);
}

uint64_t collector_pause_ms(const struct collector *collector)
{
	return collector->pause_ms;
}
