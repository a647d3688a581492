// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: ipid-feed [--noise] CAPTURE DATABASE
 * Runs the live daemon's collector, pipeline and store on a capture's pages, and a bare kbuffer walk on the
 * same. It stands in for the kernel, with a file for each CPU's buffer, and for the commit loop's beat. All
 * CPUs but the first count as isolated. Prints JSON with the CPU time of both.
 * With --noise the pages are those of the second instance, and the first instance's buffers stay empty.
 */
#include <err.h>
#include <fcntl.h>
#include <kbuffer.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/times.h"
#include "daemon/collector.h"
#include "daemon/rollup/pipeline.h"
#include "daemon/source/capture/dat/metadata.h"
#include "daemon/source/capture/dat/pages.h"
#include "daemon/source/decode/page.h"
#include "daemon/source/tracefs/buffers.h"
#include "daemon/store.h"

/* By the capture's own clock the store would be minutes old, and have room for few new senders yet. */
#define WALL_CLOCK_OFFSET_NS ((int64_t)(20000 * USEC_PER_DAY * NSEC_PER_USEC))

struct instance {
	struct source source;
	struct buffers *reader;
	struct dat_metadata metadata;
	unsigned int n_cpus;
	int *buffers;
	bool is_noise;
	uint64_t first_ns, last_ns;
};

static int open_buffer(const struct instance *instance, unsigned long cpu)
{
	return lseek(instance->buffers[cpu], 0, SEEK_SET) < 0 ? -1 : dup(instance->buffers[cpu]);
}

static int open_file(void *instance, const char *file)
{
	return open_buffer(instance, strtoul(after_prefix(file, "per_cpu/cpu"), NULL, 10));
}

static int open_empty_file(UNUSED void *context, UNUSED const char *file)
{
	return memfd_create("empty", 0);
}

static int open_buffers(struct instance *instance, const struct topology *topology, struct error *error)
{
	int r = buffers_open(instance->is_noise ? open_empty_file : open_file, instance, &topology->possible,
			     &instance->reader, error);

	if (r < 0 || !instance->is_noise ||
	    (r = buffers_open_noise(instance->reader, open_file, instance, error)) < 0)
		return r;
	buffers_read_noise_of(instance->reader, &topology->noise);
	return 0;
}

static struct drained drain(struct source *source, uint64_t watermark_ns, size_t budget,
			    struct event_sink sink)
{
	return buffers_drain(((struct instance *)source)->reader, watermark_ns, budget, sink);
}

static const struct source_ops ops = { .drain = drain };

static void copy_region(struct instance *instance, struct dat_file *file, const struct dat_region *region)
{
	struct dat_pages pages = { .file = file, .region = region };
	AUTO(page) page = page_new(sizeof(long));
	struct stream stream = { 0 };

	for (struct bytes bytes; dat_pages_next(&pages, &bytes) > 0;) {
		if (write(instance->buffers[region->cpu], bytes.data, bytes.size) < 0)
			err(EXIT_FAILURE, "cannot copy a page");
		for (bool found = page_load(page, bytes, &stream); found; found = page_next(page, &stream)) {
			instance->first_ns = MIN(instance->first_ns, stream.time_ns);
			instance->last_ns = MAX(instance->last_ns, stream.time_ns);
		}
	}
	dat_pages_clear(&pages);
}

static void read_capture(struct instance *instance, const char *path)
{
	struct dat_file file = { .fd = open(path, O_RDONLY), .zstd = ZSTD_createDCtx() };
	struct dat_index index;
	struct error error;

	if (file.fd < 0)
		err(EXIT_FAILURE, "cannot read %s", path);
	file.size = (uint64_t)lseek(file.fd, 0, SEEK_END);
	if (dat_index_read(file.fd, file.size, &index, &error) < 0 ||
	    dat_metadata_read(file.fd, &index, &instance->metadata, &error) < 0)
		errx(EXIT_FAILURE, "%s %s", path, error.text);
	instance->n_cpus = index.n_cpus;
	instance->buffers = NEW(int, index.n_cpus);
	for (unsigned int cpu = 0; cpu < instance->n_cpus; cpu++)
		instance->buffers[cpu] = memfd_create("buffer", 0);
	for (size_t i = 0; i < index.n_regions; i++)
		copy_region(instance, &file, &index.regions[i]);
	dat_index_clear(&index);
	ZSTD_freeDCtx(file.zstd);
	close_fd(&file.fd);
}

static uint64_t walk(const struct instance *instance)
{
	struct kbuffer *kbuffer =
		must(kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST));
	AUTO(memory) page = NEW(char, getpagesize());
	unsigned long long time_ns;
	uint64_t events = 0;

	for (unsigned int cpu = 0; cpu < instance->n_cpus; cpu++) {
		int fd = open_buffer(instance, cpu);

		while (read(fd, page, (size_t)getpagesize()) > 0 &&
		       kbuffer_load_subbuffer(kbuffer, page) == 0)
			for (void *record = kbuffer_read_event(kbuffer, &time_ns); record;
			     record = kbuffer_next_event(kbuffer, &time_ns))
				events++;
		close_fd(&fd);
	}
	kbuffer_free(kbuffer);
	return events;
}

/* A live task also has a process and a cgroup. */
static bool describe_task(void *metadata, uint32_t tid, struct task_facts *facts)
{
	(void)dat_metadata_host(metadata).describe_task(metadata, tid, facts);
	facts->pid = tid;
	(void)snprintf(facts->cgroup, sizeof(facts->cgroup), "/system.slice/%s.service", facts->comm);
	return true;
}

/* Only a live host has this, and it makes the collector ask about the tasks of each event. */
static enum lookup prepare_task(UNUSED void *context, UNUSED uint32_t tid, UNUSED uint64_t since_ns)
{
	return LOOKUP_DONE;
}

/* As the check for loss does each second. The counts do not matter here, only their rows. */
static void add_kernel_counts(const struct instance *instance, struct pipeline *pipeline, uint64_t now_ns)
{
	for (unsigned int cpu = 1; instance->is_noise && cpu < instance->n_cpus; cpu++)
		pipeline_add_interrupts(pipeline, CLASS_LOCAL, cpu, now_ns, 1000);
}

static int commit(struct pipeline *pipeline, struct store *store, struct error *error)
{
	AUTO(batch) batch = pipeline_take_batch(pipeline);

	return store_commit(store, batch, error);
}

static int beat(const struct instance *instance, struct collector *collector, struct pipeline *pipeline,
		struct store *store, struct error *error)
{
	uint64_t committed_ns = instance->first_ns;
	int r = 0;

	for (uint64_t now_ns = instance->first_ns; r == 0 && now_ns <= instance->last_ns;) {
		now_ns += collector_pause_ms(collector) * NSEC_PER_MSEC;
		now_ns = collector_drain(collector, now_ns, now_ns);
		(void)pipeline_advance(pipeline, now_ns);
		if (now_ns - committed_ns >= NSEC_PER_SEC) {
			committed_ns = now_ns;
			add_kernel_counts(instance, pipeline, now_ns);
			r = commit(pipeline, store, error);
		}
	}
	pipeline_finish(pipeline, instance->last_ns + NSEC_PER_USEC);
	r = r ?: commit(pipeline, store, error);
	/* The daemon would wait for the minute's end, but it is part of the stream's cost. */
	return r ?: store_roll_up(store, error);
}

static int feed(struct instance *instance, const char *database, uint64_t *ret_ns, struct error *error)
{
	AUTO(config) config = NULL;
	AUTO(store) store = NULL;
	struct topology topology = { 0 };
	struct dialect dialect = { 0 };
	int r = config_load(NULL, false, instance->n_cpus, &config, error)
			?: causes_load(NULL, &config->causes, error);

	if (r < 0 || (r = store_open(database, STORE_LIVE, &store, error)) < 0)
		return r;
	if (!dialect_choose(instance->metadata.formats.handle, &dialect))
		return fail(error, -ENODATA, "the capture has no IPI event");
	for (unsigned int cpu = 0; cpu < instance->n_cpus; cpu++) {
		cpuset_add(&topology.possible, cpu);
		if (cpu > 0)
			cpuset_add(&config->isolated, cpu);
	}
	topology_apply_config(&topology, config);

	struct host host = dat_metadata_host(&instance->metadata);

	host.describe_task = describe_task;
	host.knows_kernel_threads = true;
	if (instance->is_noise)
		host.prepare_task = prepare_task;

	AUTO(pipeline) pipeline = pipeline_new(&(struct pipeline_setup){
		.host = host,
		.capabilities = &dialect.capabilities,
		.config = config,
		.topology = &topology,
		.prunes = true,
		.clock_offset_ns = WALL_CLOCK_OFFSET_NS,
		.start_ns = instance->first_ns,
	});

	AUTO(collector) collector = collector_new(&instance->source, pipeline, NULL);

	if ((r = open_buffers(instance, &topology, error)) < 0)
		return r;
	buffers_start(instance->reader, instance->metadata.formats.handle, instance->metadata.constant_texts);

	uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	r = beat(instance, collector, pipeline, store, error);
	*ret_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
	buffers_free(instance->reader);
	dialect_clear(&dialect);
	store_free(TAKE(store));
	return r;
}

int main(int argc, char **argv)
{
	struct instance instance = { .source.ops = &ops, .first_ns = UINT64_MAX };
	struct error error;
	uint64_t live_ns = 0;

	instance.is_noise = argc > 1 && streq(argv[1], "--noise");
	argv += instance.is_noise;
	if (argc - instance.is_noise != 3)
		errx(2, "usage: ipid-feed [--noise] CAPTURE DATABASE");
	read_capture(&instance, argv[1]);

	uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t events = walk(&instance);
	uint64_t floor_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;

	if (feed(&instance, argv[2], &live_ns, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.text);
	printf("{\"events\": %" PRIu64 ", \"floor_ns\": %" PRIu64 ", \"live_ns\": %" PRIu64 "}\n", events,
	       floor_ns, live_ns);
	dat_metadata_clear(&instance.metadata);
	free(instance.buffers);
	return EXIT_SUCCESS;
}
