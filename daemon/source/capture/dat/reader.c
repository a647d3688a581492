// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace.dat file as a capture: the records of all its regions, in time order. */
#include "common/base/times.h"
#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/dat/metadata.h"
#include "daemon/source/capture/dat/pages.h"
#include "daemon/source/capture/progress.h"
#include "daemon/source/decode/merge.h"
#include "daemon/source/decode/page.h"

/* An event that interrupts the writing of another can be a little out of order. */
#define STEP_BACK_MAX_NS NSEC_PER_SEC
#define RECORDS_NAMED 1000

struct file_stream {
	struct stream stream;
	struct trace_dat *capture;
	struct dat_pages pages;
	struct page *page;
};

struct trace_dat {
	struct capture base;
	struct dat_file file;
	struct dat_index index;
	struct dat_metadata metadata;
	struct decoder *decoder;
	struct merge *merge;
	struct event_sink sink;
	/* One for each region. */
	struct file_stream *streams;
	/* For each CPU: how many of the events that were recorded have not been read. */
	uint64_t *unread;
	uint64_t records;
	bool needs_too_much_memory;
	/* The first that was found; reading stops there. */
	const char *damage;
	unsigned int damaged_cpu;
};

static bool stop_at_damage(struct file_stream *file, const char *damage)
{
	file->capture->damage = damage;
	file->capture->damaged_cpu = file->stream.cpu;
	return false;
}

static bool load_page(struct file_stream *file)
{
	static const char no_time[sizeof(uint64_t)];
	struct bytes bytes;
	int r = 0;

	while (!file->capture->damage && (r = dat_pages_next(&file->pages, &bytes)) > 0) {
		if (page_load(file->page, bytes, &file->stream))
			return true;
		if (file->stream.unreadable)
			return stop_at_damage(file, "a length does not fit its page");
		if (memcmp(bytes.data, no_time, sizeof(no_time)) == 0)
			return stop_at_damage(file, "a page is blank");
	}
	dat_pages_clear(&file->pages);
	file->capture->needs_too_much_memory |= r == -E2BIG;
	return r < 0 && stop_at_damage(file, "a page cannot be read");
}

static void note_held(struct trace_dat *capture, struct bytes record)
{
	uint16_t id;

	if (record.size < sizeof(id))
		return;
	memcpy(&id, record.data, sizeof(id));

	const struct tep_event *format = tep_find_event(capture->metadata.formats.handle, id);

	if (format && format->name)
		capture_note_held(&capture->base, (struct bytes){ format->name, strlen(format->name) });
}

static bool advance(struct stream *stream)
{
	struct file_stream *file = (struct file_stream *)stream;
	struct trace_dat *capture = file->capture;
	uint64_t previous_ns = stream->time_ns;

	if (!(stream->has_record && page_next(file->page, stream)) && !load_page(file))
		return false;
	stream->time_ns = dat_index_time_ns(&capture->index, stream->time_ns);
	if (stream->time_ns > TIME_MAX_NS || stream->time_ns + STEP_BACK_MAX_NS < previous_ns)
		return stop_at_damage(file, "a time is impossible");
	if (capture->records++ < RECORDS_NAMED)
		note_held(capture, stream->record);
	if (capture->unread[stream->cpu] > 0)
		capture->unread[stream->cpu]--;
	if (!capture->base.has_counting_clock)
		capture->base.last_ns = MAX(capture->base.last_ns, stream->time_ns);
	return true;
}

static int check_data(const struct trace_dat *capture, struct error *error)
{
	if (capture->needs_too_much_memory)
		return fail(
			error, -E2BIG,
			"%s needs over %d MiB of its pages in memory at once, which is more than ipid takes",
			capture->base.path, PAGES_HELD_MAX_BYTES >> 20);
	if (capture->damage)
		return fail(error, -EBADMSG, "%s is damaged: in the data of CPU %u, %s", capture->base.path,
			    capture->damaged_cpu, capture->damage);
	return 0;
}

/* No kernel has these events without the fields that ipid reads, and their hits would be passed over. */
static int check_formats(const struct trace_dat *capture, struct error *error)
{
	struct tep_handle *formats = capture->metadata.formats.handle;

	EVENT_SPEC_FOREACH (spec)
		if ((spec->type == EVENT_QUEUE || spec->type == EVENT_SEND) && !spec->probe &&
		    tep_find_event_by_name(formats, NULL, spec->name) && !event_spec_find(spec, formats))
			return fail(error, -EBADMSG, "%s is damaged: the format of %s:%s cannot be read",
				    capture->base.path, spec->system, spec->name);
	return 0;
}

static int open_streams(struct trace_dat *capture, struct error *error)
{
	capture->streams = NEW(struct file_stream, capture->index.n_regions);
	capture->base.first_ns = UINT64_MAX;
	for (size_t i = 0; i < capture->index.n_regions; i++) {
		const struct dat_region *region = &capture->index.regions[i];
		struct file_stream *file = &capture->streams[i];

		*file = (struct file_stream){
			.stream = { .advance = advance, .cpu = region->cpu, .buffer = region->buffer },
			.capture = capture,
			.pages = { .file = &capture->file, .region = region },
			.page = page_new(capture->metadata.long_size),
		};
		file->stream.has_record = advance(&file->stream);
		if (file->stream.has_record)
			capture->base.first_ns = MIN(capture->base.first_ns, file->stream.time_ns);
	}
	return check_data(capture, error);
}

/* The recorder saves each buffer's `stats` file, under a line that names the CPU. */
static void count_recorded(struct trace_dat *capture)
{
	uint64_t cpu = UINT64_MAX;

	capture->unread = NEW(uint64_t, capture->base.n_cpus);
	for (char *rest = capture->index.statistics, *line; (line = strsep(&rest, "\n"));) {
		const char *heading = after_prefix(line, "CPU: "),
			   *count = after_prefix(line, "read events: ");

		if (heading)
			cpu = strtoull(heading, NULL, 10);
		if (count && cpu < capture->base.n_cpus)
			capture->unread[cpu] +=
				MIN(strtoull(count, NULL, 10), RECORDS_MAX - capture->unread[cpu]);
	}
}

static int open_file(struct capture *base, int fd, struct error *error)
{
	struct trace_dat *capture = (struct trace_dat *)base;
	struct dat_metadata *metadata = &capture->metadata;
	struct error reason;
	int r;

	capture->file =
		(struct dat_file){ .fd = fd, .size = base->file_size, .zstd = must(ZSTD_createDCtx()) };
	if ((r = dat_index_read(fd, base->file_size, &capture->index, &reason)) < 0 ||
	    (r = dat_metadata_read(fd, &capture->index, metadata, &reason)) < 0)
		return fail(error, r, "%s %s", base->path, reason.text);
	base->n_cpus = capture->index.n_cpus;
	base->host = dat_metadata_host(metadata);
	if ((r = check_formats(capture, error)) < 0)
		return r;
	(void)dialect_choose(metadata->formats.handle, &base->dialect);
	base->traits.may_be_of_one_cpu = true;
	base->traits.lacks_times = base->has_counting_clock =
		capture->index.has_counting_clock && !capture->index.multiplier;
	base->has_coarse_clock = capture->index.has_coarse_clock;
	base->kernel_has_single_sends = event_set_has_name(&base->dialect.present, "ipi_send_cpu");
	count_recorded(capture);
	if ((r = open_streams(capture, error)) < 0)
		return r;
	if (base->first_ns == UINT64_MAX)
		return capture_lacks_ipi_events(base, error);
	if (base->has_counting_clock)
		base->first_ns = base->last_ns = NSEC_PER_USEC;
	capture->decoder = decoder_new(metadata->formats.handle, metadata->constant_texts);
	return 0;
}

static void close_file(struct capture *base)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	for (size_t i = 0; capture->streams && i < capture->index.n_regions; i++) {
		dat_pages_clear(&capture->streams[i].pages);
		page_free(capture->streams[i].page);
	}
	dat_metadata_clear(&capture->metadata);
	dat_index_clear(&capture->index);
	ZSTD_freeDCtx(capture->file.zstd);
	close_fd(&capture->file.fd);
	merge_free(capture->merge);
	decoder_free(capture->decoder);
	free(capture->streams);
	free(capture->unread);
}

static void connect_sink(struct capture *base, struct event_sink sink)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	capture->merge = merge_new(capture->decoder);
	capture->sink = sink;
	for (size_t i = 0; i < capture->index.n_regions; i++)
		if (capture->streams[i].stream.has_record)
			merge_add(capture->merge, &capture->streams[i].stream);
}

/* A clock that is not in seconds tells only the order, so each event gets a microsecond. */
static void pass_on_counted(void *context, const struct event *event)
{
	struct trace_dat *capture = context;
	struct event counted = *event;

	counted.time_ns = capture->base.last_ns += NSEC_PER_USEC;
	capture->sink.handle(capture->sink.context, &counted);
}

static uint64_t read_events(struct capture *base)
{
	struct trace_dat *capture = (struct trace_dat *)base;
	struct event_sink sink = base->has_counting_clock
					 ? (struct event_sink){ pass_on_counted, capture, NULL }
					 : capture->sink;
	uint64_t reached_ns = merge_run(capture->merge, UINT64_MAX, EVENTS_PER_READ, sink);

	progress_show("Reading", capture->file.bytes_read, base->file_size);
	return base->has_counting_clock && reached_ns != UINT64_MAX ? base->last_ns : reached_ns;
}

static uint64_t count_missing(const struct capture *base, unsigned int cpu)
{
	return ((const struct trace_dat *)base)->unread[cpu];
}

static int conclude(struct capture *base, UNUSED json_object *notes, struct error *error)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	EVENT_SPEC_FOREACH (spec)
		if (merge_has_seen(capture->merge, spec))
			event_set_add(&base->seen, spec);
	return check_data(capture, error);
}

const struct capture_form trace_dat_form = {
	.size = sizeof(struct trace_dat),
	.open = open_file,
	.close = close_file,
	.connect = connect_sink,
	.read = read_events,
	.count_missing = count_missing,
	.conclude = conclude,
};
