// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <trace-cmd.h>
#include <unistd.h>

#include "common/cpuset.h"

#define BUFFERS_MAX 64
#define EVENTS_PER_READ 65536
#define RECORD_COMMAND "trace-cmd record -e 'ipi_send_cpu*' -e csd -e irq_vectors -e task"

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
};

static bool advance(struct stream *stream)
{
	struct file_stream *file = (struct file_stream *)stream;

	tracecmd_free_record(file->record);
	file->record = tracecmd_read_data(file->input, (int)stream->cpu);
	if (!file->record)
		return false;
	stream->time_ns = file->record->ts;
	stream->record = (struct bytes){ file->record->data, (size_t)MAX(file->record->size, 0) };
	stream->missed = file->record->missed_events;
	file->capture->last_ns = MAX(file->capture->last_ns, stream->time_ns);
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

static int open_trace_dat(const char *path, struct tracecmd_input **ret, struct error *error)
{
	static const char magic[] = "\x17\x08\x44tracing";
	char start[sizeof(magic) - 1] = "";
	int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && lseek(fd, 0, SEEK_CUR) < 0)
		fd = copy_to_memory(fd);
	if (fd < 0 || pread(fd, start, sizeof(start), 0) < 0)
		return fail(error, negative_errno(), "cannot read %s: %m", path);
	if (memcmp(start, magic, sizeof(start)) != 0) {
		close(fd);
		return fail(error, -EMEDIUMTYPE, "%s is not a trace.dat file; make one with: " RECORD_COMMAND,
			    path);
	}
	tep_set_loglevel(TEP_LOG_NONE);
	tracecmd_set_loglevel(TEP_LOG_NONE);
	*ret = tracecmd_open_fd(fd, TRACECMD_FL_LOAD_NO_PLUGINS);
	return *ret ? 0
		    : fail(error, -EBADMSG,
			   "%s is damaged or cut short; see whether trace-cmd report reads it", path);
}

static int no_ipi_events(const struct capture *capture, struct error *error)
{
	return fail(error, -ENODATA, "%s holds no IPI event; record with: " RECORD_COMMAND, capture->path);
}

static void open_streams(struct capture *capture)
{
	int n_instances = MIN(tracecmd_buffer_instances(capture->buffers[0]), BUFFERS_MAX - 1);

	for (int i = 0; i < n_instances; i++)
		if ((capture->buffers[capture->n_buffers] =
			     tracecmd_buffer_instance_handle(capture->buffers[0], i)))
			capture->n_buffers++;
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
	if (!dialect_choose(capture->formats, &capture->dialect))
		return no_ipi_events(capture, error);
	open_streams(capture);
	if (capture->first_ns == UINT64_MAX)
		return no_ipi_events(capture, error);
	capture->decoder = decoder_new(capture->formats);
	*ret = TAKE(capture);
	return 0;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	for (unsigned int i = 0; capture->streams && i < capture->n_buffers * capture->n_cpus; i++)
		tracecmd_free_record(capture->streams[i].record);
	while (capture->n_buffers > 0)
		tracecmd_close(capture->buffers[--capture->n_buffers]);
	merge_free(capture->merge);
	decoder_free(capture->decoder);
	free(capture->streams);
	free(capture->path);
	free(capture);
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
	return merge_run(capture->merge, UINT64_MAX, EVENTS_PER_READ);
}

int capture_conclude(struct capture *capture, json_object *notes, struct error *error)
{
	bool recorded[N_FEATURES] = { 0 };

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
