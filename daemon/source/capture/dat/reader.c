// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace.dat file as a capture. libtracecmd gives its formats, symbols and task names. */
#include <trace-cmd.h>
#include <unistd.h>

#include "common/base/cpuset.h"
#include "common/base/times.h"
#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/dat/pages.h"
#include "daemon/source/capture/guard.h"
#include "daemon/source/capture/progress.h"
#include "daemon/source/decode/merge.h"
#include "daemon/source/decode/page.h"

/* An event that interrupts the writing of another can be a little out of order. */
#define STEP_BACK_MAX_NS NSEC_PER_SEC

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* libtracecmd 3.1 leaks the clock's name, which it reads with sscanf("%m"), for each instance. */
const char *__lsan_default_suppressions(void)
{
	return "leak:__isoc99_vsscanf\n";
}

const char *__lsan_default_options(void);
const char *__lsan_default_options(void)
{
	return "print_suppressions=0";
}
#endif

struct file_stream {
	struct stream stream;
	struct trace_dat *capture;
	struct dat_pages pages;
	struct page *page;
	uint64_t n_records;
};

struct trace_dat {
	struct capture base;
	struct tracecmd_input *input;
	struct tep_handle *formats;
	struct dat_file file;
	struct dat_index index;
	struct decoder *decoder;
	struct merge *merge;
	/* One for each region. */
	struct file_stream *streams;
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
		guard_note_progress();
		if (page_load(file->page, bytes, &file->stream))
			return true;
		if (file->stream.unreadable)
			return stop_at_damage(file, "a length does not fit its page");
		if (memcmp(bytes.data, no_time, sizeof(no_time)) == 0)
			return stop_at_damage(file, "a page is blank");
	}
	dat_pages_clear(&file->pages);
	return r < 0 && stop_at_damage(file, "a page cannot be read");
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
	file->n_records++;
	capture->base.last_ns = MAX(capture->base.last_ns, stream->time_ns);
	return true;
}

static int check_data(const struct trace_dat *capture, struct error *error)
{
	return capture->damage ? fail(error, -EBADMSG, "%s is damaged: in the data of CPU %u, %s",
				      capture->base.path, capture->damaged_cpu, capture->damage)
			       : 0;
}

/* No kernel has these events without the fields that ipid reads, and their hits would be passed over. */
static int check_formats(const struct trace_dat *capture, struct error *error)
{
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++)
		if ((spec->type == EVENT_QUEUE || spec->type == EVENT_SEND) && !spec->probe &&
		    tep_find_event_by_name(capture->formats, NULL, spec->name) &&
		    !event_spec_find(spec, capture->formats))
			return fail(error, -EBADMSG, "%s is damaged: the format of %s:%s cannot be read",
				    capture->base.path, spec->system, spec->name);
	return 0;
}

static int open_streams(struct trace_dat *capture, struct error *error)
{
	size_t long_size = tep_get_header_page_size(capture->formats) == 4 ? 4 : 8;

	capture->streams = NEW(struct file_stream, capture->index.n_regions);
	capture->base.first_ns = UINT64_MAX;
	for (size_t i = 0; i < capture->index.n_regions; i++) {
		const struct dat_region *region = &capture->index.regions[i];
		struct file_stream *file = &capture->streams[i];

		if (region->cpu >= capture->base.n_cpus)
			return fail(error, -EBADMSG,
				    "%s is damaged: it names %u CPUs, but has data of CPU %u",
				    capture->base.path, capture->base.n_cpus, region->cpu);
		*file = (struct file_stream){
			.stream = { .advance = advance, .cpu = region->cpu, .buffer = region->buffer },
			.capture = capture,
			.pages = { .file = &capture->file, .region = region },
			.page = page_new(long_size),
		};
		file->stream.has_record = advance(&file->stream);
		if (file->stream.has_record)
			capture->base.first_ns = MIN(capture->base.first_ns, file->stream.time_ns);
	}
	return check_data(capture, error);
}

static const char *find_symbol(void *context, uint64_t address)
{
	return tep_find_function(((struct trace_dat *)context)->formats, address);
}

/* A capture holds each task's last name, and nothing else about it. */
static bool describe_task(void *context, uint32_t tid, struct task_facts *facts)
{
	struct tep_handle *formats = ((struct trace_dat *)context)->formats;

	if (!tep_is_pid_registered(formats, (int)tid))
		return false;
	(void)snprintf(facts->comm, sizeof(facts->comm), "%s", tep_data_comm_from_pid(formats, (int)tid));
	return !streq(facts->comm, "<...>");
}

static int open_file(struct capture *base, int fd, struct error *error)
{
	struct trace_dat *capture = (struct trace_dat *)base;
	int r;

	capture->file = (struct dat_file){ .fd = fd, .zstd = must(ZSTD_createDCtx()) };
	guard_start(capture->base.path, base->file_size);
	tep_set_loglevel(TEP_LOG_NONE);
	tracecmd_set_loglevel(TEP_LOG_NONE);

	struct error about_index;
	int indexed = dat_index_read(fd, base->file_size, &capture->index, &about_index);

	/* What the library makes of a file that is only foreign would be no help. */
	if (indexed == -EMEDIUMTYPE || indexed == -E2BIG)
		return fail(error, indexed, "%s %s", base->path, about_index.text);
	if (!(capture->input = tracecmd_open_fd(dup(fd), TRACECMD_FL_LOAD_NO_PLUGINS)))
		return fail(error, -EBADMSG, "%s " DAT_DAMAGED, base->path);
	capture->formats = tracecmd_get_tep(capture->input);
	capture->base.n_cpus = (unsigned int)tep_get_cpus(capture->formats);
	if (tep_is_file_bigendian(capture->formats) != tep_is_local_bigendian(capture->formats))
		return fail(error, -EMEDIUMTYPE,
			    "%s is from a machine of the other byte order; read it on such a machine",
			    capture->base.path);
	if (capture->base.n_cpus < 1 || capture->base.n_cpus > CPUS_MAX)
		return fail(error, -EBADMSG, "%s names %u CPUs; ipid reads 1 to %u", capture->base.path,
			    capture->base.n_cpus, CPUS_MAX);
	if (indexed < 0)
		return fail(error, indexed, "%s %s", base->path, about_index.text);
	if ((r = check_formats(capture, error)) < 0)
		return r;
	if (!dialect_choose(capture->formats, &capture->base.dialect))
		return capture_lacks_ipi_events(base, error);
	if ((r = open_streams(capture, error)) < 0)
		return r;
	if (capture->base.first_ns == UINT64_MAX)
		return capture_lacks_ipi_events(base, error);
	capture->decoder = decoder_new(capture->formats);
	base->host = (struct host){ .find_symbol = find_symbol,
				    .describe_task = describe_task,
				    .address_size = tep_get_long_size(capture->formats) == 4 ? 4 : 8,
				    .context = capture };
	guard_rest();
	return 0;
}

static void close_file(struct capture *base)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	guard_note_progress();
	for (size_t i = 0; capture->streams && i < capture->index.n_regions; i++) {
		dat_pages_clear(&capture->streams[i].pages);
		page_free(capture->streams[i].page);
	}
	if (capture->input)
		tracecmd_close(capture->input);
	dat_index_clear(&capture->index);
	ZSTD_freeDCtx(capture->file.zstd);
	close_fd(&capture->file.fd);
	merge_free(capture->merge);
	decoder_free(capture->decoder);
	free(capture->streams);
	guard_stop();
}

static void connect_sink(struct capture *base, struct event_sink sink)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	capture->merge = merge_new(capture->decoder, sink);
	for (size_t i = 0; i < capture->index.n_regions; i++)
		if (capture->streams[i].stream.has_record)
			merge_add(capture->merge, &capture->streams[i].stream);
}

static uint64_t read_events(struct capture *base)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	guard_note_progress();

	uint64_t reached_ns = merge_run(capture->merge, UINT64_MAX, EVENTS_PER_READ);

	guard_rest();
	progress_show("Reading", capture->file.bytes_read, base->file_size);
	return reached_ns;
}

/* The recorder saves each buffer's `stats` file, under a line that names the CPU. */
static uint64_t count_recorded(const struct trace_dat *capture, unsigned int cpu)
{
	static const char key[] = "\nread events: ";
	AUTO(string) heading = xasprintf("CPU: %u\n", cpu);
	uint64_t count = 0;

	for (const char *at = capture->index.statistics ?: "";
	     (at = strstr(at, heading)) && (at = strstr(at, key));)
		count += MIN(strtoull(at + strlen(key), NULL, 10), RECORDS_MAX);
	return count;
}

static uint64_t count_missing(const struct capture *base, unsigned int cpu)
{
	const struct trace_dat *capture = (const struct trace_dat *)base;
	uint64_t missing = count_recorded(capture, cpu);

	for (size_t i = 0; i < capture->index.n_regions; i++)
		if (capture->streams[i].stream.cpu == cpu)
			missing -= MIN(missing, capture->streams[i].n_records);
	return MIN(missing, RECORDS_MAX);
}

static int conclude(struct capture *base, UNUSED json_object *notes, struct error *error)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	for (size_t i = 0; i < n_event_specs; i++)
		base->seen |= (uint64_t)merge_has_seen(capture->merge, i) << i;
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
