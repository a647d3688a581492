// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <trace-cmd.h>
#include <unistd.h>

#include "common/cpuset.h"
#include "common/times.h"
#include "daemon/source/guard.h"
#include "daemon/source/page.h"

#define BUFFERS_MAX 64
/* Of one CPU; it keeps sums of damaged counts within bounds. */
#define RECORDS_MAX (UINT64_C(1) << 48)
#define EVENTS_PER_READ 65536
#define RECORD_COMMAND "trace-cmd record -e 'ipi_send_cpu*' -e csd -e irq_vectors -e task"
/* Over a century, and so beyond any clock; sums of such times still fit SQLite's integers. */
#define TIME_MAX_NS (UINT64_C(1) << 62)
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
	struct capture *capture;
	struct tracecmd_input *input;
	struct tep_record *record;
	/* The latest record's page, by its place in the file, and the size of all that gave records. */
	uint64_t page_number, bytes_read;
	uint64_t n_records;
};

struct capture {
	char *path;
	/* The top-level buffer, then the instances. */
	struct tracecmd_input *buffers[BUFFERS_MAX];
	unsigned int n_buffers;
	struct tep_handle *formats;
	struct dialect dialect;
	struct decoder *decoder;
	struct merge *merge;
	struct file_stream *streams;
	unsigned int n_cpus;
	uint64_t first_ns, last_ns;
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

	struct bytes page = { tracecmd_record_page(file->input, record), page_size };
	size_t long_size = tep_get_header_page_size(file->capture->formats) == 4 ? 4 : 8;

	return page.data && page_is_sound(page, long_size) ? NULL : "a length does not fit its page";
}

static bool advance(struct stream *stream)
{
	struct file_stream *file = (struct file_stream *)stream;
	struct capture *capture = file->capture;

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
	capture->last_ns = MAX(capture->last_ns, stream->time_ns);
	return true;
}

/* The library seeks, so a pipe has to be copied first. */
static int copy_to_memory(int from)
{
	int to = memfd_create("capture", MFD_CLOEXEC);
	char block[65536];
	ssize_t got = to < 0 ? -1 : 1;

	while (got > 0 && (got = read(from, block, sizeof(block))) > 0)
		if (write(to, block, (size_t)got) != got)
			got = -1;
	close(from);
	if (got < 0 || lseek(to, 0, SEEK_SET) < 0) {
		close(to);
		return -1;
	}
	return to;
}

static int damaged(const char *path, struct error *error)
{
	return fail(error, -EBADMSG, "%s is damaged or cut short; see whether trace-cmd report reads it",
		    path);
}

static int check_data(const struct capture *capture, struct error *error)
{
	return capture->damage ? fail(error, -EBADMSG, "%s is damaged: in the data of CPU %u, %s",
				      capture->path, capture->damaged_cpu, capture->damage)
			       : 0;
}

static int open_trace_dat(const char *path, struct tracecmd_input **ret, struct error *error)
{
	static const char magic[] = "\x17\x08\x44tracing";
	char start[sizeof(magic) - 1] = "";
	struct stat status;
	int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && lseek(fd, 0, SEEK_CUR) < 0)
		fd = copy_to_memory(fd);
	if (fd < 0 || pread(fd, start, sizeof(start), 0) < 0 || fstat(fd, &status) < 0)
		return fail(error, negative_errno(), "cannot read %s: %m", path);
	if (memcmp(start, magic, sizeof(start)) != 0) {
		close(fd);
		return fail(error, -EMEDIUMTYPE, "%s is not a trace.dat file; make one with: " RECORD_COMMAND,
			    path);
	}
	guard_start(path, (uint64_t)status.st_size);
	tep_set_loglevel(TEP_LOG_NONE);
	tracecmd_set_loglevel(TEP_LOG_NONE);
	*ret = tracecmd_open_fd(fd, TRACECMD_FL_LOAD_NO_PLUGINS);
	return *ret ? 0 : damaged(path, error);
}

static int no_ipi_events(const struct capture *capture, struct error *error)
{
	return fail(error, -ENODATA, "%s holds no IPI event; record with: " RECORD_COMMAND, capture->path);
}

/* No kernel has these events without the fields that ipid reads, and their hits would be passed over. */
static int check_formats(const struct capture *capture, struct error *error)
{
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++)
		if ((spec->type == EVENT_QUEUE || spec->type == EVENT_SEND) && !spec->probe &&
		    tep_find_event_by_name(capture->formats, NULL, spec->name) &&
		    !event_spec_find(spec, capture->formats))
			return fail(error, -EBADMSG, "%s is damaged: the format of %s:%s cannot be read",
				    capture->path, spec->system, spec->name);
	return 0;
}

static int open_instances(struct capture *capture, struct error *error)
{
	int n_instances = tracecmd_buffer_instances(capture->buffers[0]);

	if (n_instances >= BUFFERS_MAX)
		return fail(error, -E2BIG, "%s has %d instances; ipid reads up to %d", capture->path,
			    n_instances, BUFFERS_MAX - 1);
	for (int i = 0; i < n_instances; i++) {
		guard_note_progress();
		if (!(capture->buffers[capture->n_buffers] =
			      tracecmd_buffer_instance_handle(capture->buffers[0], i)))
			return damaged(capture->path, error);
		capture->n_buffers++;
	}
	for (unsigned int i = 0; i < capture->n_buffers; i++)
		for (unsigned int cpu = capture->n_cpus; cpu < CPUS_MAX; cpu++)
			if (data_size(capture->buffers[i], cpu))
				return fail(error, -EBADMSG,
					    "%s is damaged: it names %u CPUs, but has data of CPU %u",
					    capture->path, capture->n_cpus, cpu);
	return 0;
}

static int open_streams(struct capture *capture, struct error *error)
{
	capture->streams = NEW(struct file_stream, (size_t)capture->n_buffers * capture->n_cpus);
	capture->first_ns = UINT64_MAX;
	for (unsigned int i = 0; i < capture->n_buffers * capture->n_cpus; i++) {
		struct file_stream *file = &capture->streams[i];

		file->stream = (struct stream){ .advance = advance,
						.cpu = i % capture->n_cpus,
						.buffer = i / capture->n_cpus };
		file->capture = capture;
		file->input = capture->buffers[file->stream.buffer];
		file->stream.has_record = advance(&file->stream);
		if (file->stream.has_record)
			capture->first_ns = MIN(capture->first_ns, file->stream.time_ns);
	}
	return check_data(capture, error);
}

int capture_open(const char *path, struct capture **ret, struct error *error)
{
	AUTO(capture) capture = NEW(struct capture, 1);
	int r = open_trace_dat(path, &capture->buffers[0], error);

	if (r < 0)
		return r;
	capture->path = xstrdup(path);
	capture->n_buffers = 1;
	capture->formats = tracecmd_get_tep(capture->buffers[0]);
	capture->n_cpus = (unsigned int)tep_get_cpus(capture->formats);
	if (tep_is_file_bigendian(capture->formats) != tep_is_local_bigendian(capture->formats))
		return fail(error, -EMEDIUMTYPE,
			    "%s is from a machine of the other byte order; read it on such a machine", path);
	if (capture->n_cpus < 1 || capture->n_cpus > CPUS_MAX)
		return fail(error, -EBADMSG, "%s names %u CPUs; ipid reads 1 to %u", path, capture->n_cpus,
			    CPUS_MAX);
	if ((r = check_formats(capture, error)) < 0)
		return r;
	if (!dialect_choose(capture->formats, &capture->dialect))
		return no_ipi_events(capture, error);
	if ((r = open_instances(capture, error)) < 0 || (r = open_streams(capture, error)) < 0)
		return r;
	if (capture->first_ns == UINT64_MAX)
		return no_ipi_events(capture, error);
	capture->decoder = decoder_new(capture->formats);
	guard_rest();
	*ret = TAKE(capture);
	return 0;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	guard_note_progress();
	for (unsigned int i = 0; capture->streams && i < capture->n_buffers * capture->n_cpus; i++)
		tracecmd_free_record(capture->streams[i].record);
	while (capture->n_buffers > 0)
		tracecmd_close(capture->buffers[--capture->n_buffers]);
	merge_free(capture->merge);
	decoder_free(capture->decoder);
	free(capture->streams);
	free(capture->path);
	free(capture);
	guard_stop();
}

unsigned int capture_cpus(const struct capture *capture)
{
	return capture->n_cpus;
}

struct dialect *capture_dialect(struct capture *capture)
{
	return &capture->dialect;
}

uint64_t capture_first_ns(const struct capture *capture)
{
	return capture->first_ns;
}

uint64_t capture_last_ns(const struct capture *capture)
{
	return capture->last_ns;
}

static const char *find_symbol(void *context, uint64_t address)
{
	return tep_find_function(((struct capture *)context)->formats, address);
}

/* A capture holds each task's last name, and nothing else about it. */
static bool describe_task(void *context, uint32_t tid, struct task_facts *facts)
{
	struct tep_handle *formats = ((struct capture *)context)->formats;

	if (!tep_is_pid_registered(formats, (int)tid))
		return false;
	(void)snprintf(facts->comm, sizeof(facts->comm), "%s", tep_data_comm_from_pid(formats, (int)tid));
	return !streq(facts->comm, "<...>");
}

struct host capture_host(struct capture *capture)
{
	return (struct host){ .find_symbol = find_symbol,
			      .describe_task = describe_task,
			      .address_size = tep_get_long_size(capture->formats) == 4 ? 4 : 8,
			      .context = capture };
}

void capture_connect(struct capture *capture, struct event_sink sink)
{
	capture->merge = merge_new(capture->decoder, sink);
	for (unsigned int i = 0; i < capture->n_buffers * capture->n_cpus; i++)
		if (capture->streams[i].stream.has_record)
			merge_add(capture->merge, &capture->streams[i].stream);
}

uint64_t capture_read(struct capture *capture)
{
	guard_note_progress();

	uint64_t reached_ns = merge_run(capture->merge, UINT64_MAX, EVENTS_PER_READ);

	guard_rest();
	return reached_ns;
}

/* The recorder saves each buffer's `stats` file, under a line that names the CPU. */
static uint64_t count_recorded(const struct capture *capture, unsigned int cpu)
{
	static const char key[] = "\nread events: ";
	AUTO(string) heading = xasprintf("CPU: %u\n", cpu);
	uint64_t count = 0;

	for (const char *at = tracecmd_get_cpustats(capture->buffers[0]) ?: "";
	     (at = strstr(at, heading)) && (at = strstr(at, key));)
		count += MIN(strtoull(at + strlen(key), NULL, 10), RECORDS_MAX);
	return count;
}

uint64_t capture_count_missing(const struct capture *capture, unsigned int cpu)
{
	uint64_t missing = count_recorded(capture, cpu);

	for (unsigned int i = 0; i < capture->n_buffers; i++)
		missing -= MIN(missing, capture->streams[i * capture->n_cpus + cpu].n_records);
	return MIN(missing, RECORDS_MAX);
}

int capture_conclude(struct capture *capture, json_object *notes, struct error *error)
{
	bool recorded[N_FEATURES] = { 0 };

	if (capture->damage)
		return check_data(capture, error);
	for (size_t i = 0; i < n_event_specs; i++)
		recorded[event_specs[i].feature] |=
			merge_has_seen(capture->merge, i) && event_specs[i].type != EVENT_SWITCH;
	if (!recorded[FEATURE_SENDS] && !recorded[FEATURE_CALLS_WITHOUT_IPI])
		return no_ipi_events(capture, error);
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (!recorded[feature] && feature != FEATURE_MODULES)
			dialect_turn_off(&capture->dialect, feature, "the capture holds none of its events");
	if (!recorded[FEATURE_SENDS])
		json_push_text(notes,
			       "The capture has no send event, so it cannot tell which calls took an IPI;"
			       " record ipi:ipi_send_cpu and ipi:ipi_send_cpumask too.");
	if (!recorded[FEATURE_CALLS_WITHOUT_IPI] && capture->dialect.send_meaning != SEND_IS_HIT &&
	    !streq(capture->dialect.name, "kprobe"))
		json_push_text(
			notes,
			"The capture has no csd:csd_queue_cpu event, which names the function of a call"
			" from Linux 6.5 on; record it too.");
	return 0;
}
