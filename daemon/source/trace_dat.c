// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace.dat file as a capture. */
#include <trace-cmd.h>

#include "common/cpuset.h"
#include "common/times.h"
#include "daemon/source/capture_form.h"
#include "daemon/source/guard.h"
#include "daemon/source/merge.h"
#include "daemon/source/page.h"
#include "daemon/source/progress.h"

#define BUFFERS_MAX 64
/* An event that interrupts the writing of another can be a little out of order. */
#define STEP_BACK_MAX_NS NSEC_PER_SEC

/*
 * The library exports these, but its installed header lacks them. Its reader ends at damage just as it
 * does at the end of the data, so nothing else can tell the two apart.
 */
unsigned long long tracecmd_get_cpu_file_size(struct tracecmd_input *handle, int cpu);
const char *tracecmd_get_cpustats(struct tracecmd_input *handle);
int tracecmd_page_size(struct tracecmd_input *handle);
void *tracecmd_record_page(struct tracecmd_input *handle, struct tep_record *record);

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
	struct tracecmd_input *input;
	struct tep_record *record;
	/* The latest record's page, by its place in the file, and the size of all that gave records. */
	uint64_t page_number, bytes_read;
	uint64_t n_records;
};

struct trace_dat {
	struct capture base;
	/* The top-level buffer, then the instances. */
	struct tracecmd_input *buffers[BUFFERS_MAX];
	unsigned int n_buffers;
	struct tep_handle *formats;
	struct decoder *decoder;
	struct merge *merge;
	struct file_stream *streams;
	/* Of all streams. */
	uint64_t data_size, bytes_read;
	/* The first that was found; reading stops there. */
	const char *damage;
	unsigned int damaged_cpu;
};

/* Uncompressed. */
static uint64_t data_size(struct tracecmd_input *input, unsigned int cpu)
{
	unsigned long long size = tracecmd_get_cpu_file_size(input, (int)cpu);

	return size == ULLONG_MAX ? 0 : size;
}

/* What is wrong with the record that was just read, or with there being none; or NULL. */
static const char *find_damage(struct file_stream *file)
{
	struct tep_record *record = file->record;

	if (!record)
		return file->bytes_read != data_size(file->input, file->stream.cpu) ? "a page cannot be read"
										    : NULL;
	if (record->ts > TIME_MAX_NS || record->ts + STEP_BACK_MAX_NS < file->stream.time_ns)
		return "a time is impossible";

	size_t page_size = (size_t)MAX(tracecmd_page_size(file->input), 1);

	if (file->bytes_read && record->offset / page_size == file->page_number)
		return NULL;
	file->page_number = record->offset / page_size;
	file->bytes_read += page_size;
	file->capture->bytes_read += page_size;

	struct bytes page = { tracecmd_record_page(file->input, record), page_size };
	size_t long_size = tep_get_header_page_size(file->capture->formats) == 4 ? 4 : 8;

	return page.data && page_is_sound(page, long_size) ? NULL : "a length does not fit its page";
}

static bool advance(struct stream *stream)
{
	struct file_stream *file = (struct file_stream *)stream;
	struct trace_dat *capture = file->capture;

	if (capture->damage)
		return false;
	guard_note_progress();
	tracecmd_free_record(file->record);
	file->record = tracecmd_read_data(file->input, (int)stream->cpu);
	if ((capture->damage = find_damage(file)))
		capture->damaged_cpu = stream->cpu;
	if (capture->damage || !file->record)
		return false;
	file->n_records++;
	stream->time_ns = file->record->ts;
	stream->record = (struct bytes){ file->record->data, (size_t)MAX(file->record->size, 0) };
	stream->missed = file->record->missed_events;
	capture->base.last_ns = MAX(capture->base.last_ns, stream->time_ns);
	return true;
}

static int damaged(const char *path, struct error *error)
{
	return fail(error, -EBADMSG, "%s is damaged or cut short; see whether trace-cmd report reads it",
		    path);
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

static int open_instances(struct trace_dat *capture, struct error *error)
{
	int n_instances = tracecmd_buffer_instances(capture->buffers[0]);

	if (n_instances >= BUFFERS_MAX)
		return fail(error, -E2BIG, "%s has %d instances; ipid reads up to %d", capture->base.path,
			    n_instances, BUFFERS_MAX - 1);
	for (int i = 0; i < n_instances; i++) {
		guard_note_progress();
		if (!(capture->buffers[capture->n_buffers] =
			      tracecmd_buffer_instance_handle(capture->buffers[0], i)))
			return damaged(capture->base.path, error);
		capture->n_buffers++;
	}
	for (unsigned int i = 0; i < capture->n_buffers; i++)
		for (unsigned int cpu = capture->base.n_cpus; cpu < CPUS_MAX; cpu++)
			if (data_size(capture->buffers[i], cpu))
				return fail(error, -EBADMSG,
					    "%s is damaged: it names %u CPUs, but has data of CPU %u",
					    capture->base.path, capture->base.n_cpus, cpu);
	return 0;
}

static int open_streams(struct trace_dat *capture, struct error *error)
{
	capture->streams = NEW(struct file_stream, (size_t)capture->n_buffers * capture->base.n_cpus);
	capture->base.first_ns = UINT64_MAX;
	for (unsigned int i = 0; i < capture->n_buffers * capture->base.n_cpus; i++) {
		struct file_stream *file = &capture->streams[i];

		file->stream = (struct stream){ .advance = advance,
						.cpu = i % capture->base.n_cpus,
						.buffer = i / capture->base.n_cpus };
		file->capture = capture;
		file->input = capture->buffers[file->stream.buffer];
		capture->data_size += data_size(file->input, file->stream.cpu);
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

	guard_start(capture->base.path, base->file_size);
	tep_set_loglevel(TEP_LOG_NONE);
	tracecmd_set_loglevel(TEP_LOG_NONE);
	if (!(capture->buffers[0] = tracecmd_open_fd(fd, TRACECMD_FL_LOAD_NO_PLUGINS)))
		return damaged(capture->base.path, error);
	capture->n_buffers = 1;
	capture->formats = tracecmd_get_tep(capture->buffers[0]);
	capture->base.n_cpus = (unsigned int)tep_get_cpus(capture->formats);
	if (tep_is_file_bigendian(capture->formats) != tep_is_local_bigendian(capture->formats))
		return fail(error, -EMEDIUMTYPE,
			    "%s is from a machine of the other byte order; read it on such a machine",
			    capture->base.path);
	if (capture->base.n_cpus < 1 || capture->base.n_cpus > CPUS_MAX)
		return fail(error, -EBADMSG, "%s names %u CPUs; ipid reads 1 to %u", capture->base.path,
			    capture->base.n_cpus, CPUS_MAX);
	if ((r = check_formats(capture, error)) < 0)
		return r;
	if (!dialect_choose(capture->formats, &capture->base.dialect))
		return capture_lacks_ipi_events(base, error);
	if ((r = open_instances(capture, error)) < 0 || (r = open_streams(capture, error)) < 0)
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
	for (unsigned int i = 0; capture->streams && i < capture->n_buffers * capture->base.n_cpus; i++)
		tracecmd_free_record(capture->streams[i].record);
	while (capture->n_buffers > 0)
		tracecmd_close(capture->buffers[--capture->n_buffers]);
	merge_free(capture->merge);
	decoder_free(capture->decoder);
	free(capture->streams);
	guard_stop();
}

static void connect_sink(struct capture *base, struct event_sink sink)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	capture->merge = merge_new(capture->decoder, sink);
	for (unsigned int i = 0; i < capture->n_buffers * capture->base.n_cpus; i++)
		if (capture->streams[i].stream.has_record)
			merge_add(capture->merge, &capture->streams[i].stream);
}

static uint64_t read_events(struct capture *base)
{
	struct trace_dat *capture = (struct trace_dat *)base;

	guard_note_progress();

	uint64_t reached_ns = merge_run(capture->merge, UINT64_MAX, EVENTS_PER_READ);

	guard_rest();
	progress_show("Reading", capture->bytes_read, capture->data_size);
	return reached_ns;
}

/* The recorder saves each buffer's `stats` file, under a line that names the CPU. */
static uint64_t count_recorded(const struct trace_dat *capture, unsigned int cpu)
{
	static const char key[] = "\nread events: ";
	AUTO(string) heading = xasprintf("CPU: %u\n", cpu);
	uint64_t count = 0;

	for (const char *at = tracecmd_get_cpustats(capture->buffers[0]) ?: "";
	     (at = strstr(at, heading)) && (at = strstr(at, key));)
		count += MIN(strtoull(at + strlen(key), NULL, 10), RECORDS_MAX);
	return count;
}

static uint64_t count_missing(const struct capture *base, unsigned int cpu)
{
	const struct trace_dat *capture = (const struct trace_dat *)base;
	uint64_t missing = count_recorded(capture, cpu);

	for (unsigned int i = 0; i < capture->n_buffers; i++)
		missing -= MIN(missing, capture->streams[i * capture->base.n_cpus + cpu].n_records);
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
