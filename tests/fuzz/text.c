// SPDX-License-Identifier: GPL-2.0-or-later
/* The text of a trace, from the file through the pipeline. */
#include "common/base/times.h"
#include "daemon/rollup/pipeline.h"
#include "daemon/source/capture/capture.h"
#include "tests/fuzz/harness.h"

/* The pipeline's state for each CPU takes longer to set up than an input takes to read. */
#define PIPELINE_CPUS_MAX 64

struct run {
	struct capture *capture;
	struct pipeline *pipeline;
};

static void handle(void *context, const struct event *event)
{
	const struct run *run = context;

	require(event->cpu < capture_cpus(run->capture));
	require(event->time_ns >= capture_first_ns(run->capture));
	require(event->time_ns <= capture_last_ns(run->capture));
	if (run->pipeline)
		pipeline_sink(run->pipeline).handle(run->pipeline, event);
}

static void trace(char *text, size_t size)
{
	static struct config *config;
	AUTO(string) path = scratch_path("trace");
	AUTO(capture) capture = NULL;
	AUTO(pipeline) pipeline = NULL;
	AUTO(json) notes = json_new_array();
	struct topology topology = { 0 };
	struct error error = { "" };

	if (!config)
		require(config_load(NULL, false, 1, &config, &error) == 0);
	/* That is a trace.dat, which has a target of its own. */
	if (*text == '\x17')
		return;
	scratch_write("trace", text, size);
	if (!accepted(capture_open(path, &capture, &error), &error))
		return;
	for (unsigned int cpu = 0; cpu < capture_cpus(capture); cpu++)
		cpuset_add(&topology.possible, cpu);
	topology.watched = topology.possible;
	if (capture_cpus(capture) <= PIPELINE_CPUS_MAX)
		pipeline = pipeline_new(&(struct pipeline_setup){
			.host = capture_host(capture),
			.capabilities = capture_capabilities(capture),
			.config = config,
			.topology = &topology,
			.from_capture = true,
			.start_ns = capture_first_ns(capture),
		});

	struct run run = { capture, pipeline };

	capture_connect(capture, (struct event_sink){ handle, &run, NULL });
	while (capture_read(capture) != UINT64_MAX)
		continue;
	if (pipeline)
		pipeline_finish(pipeline, capture_last_ns(capture) + NSEC_PER_USEC);
	if (accepted(capture_conclude(capture, false, notes, &error), &error))
		require_printable_json(notes);
}

static void utf16(char *text, size_t size)
{
	AUTO(string) wide = NEW(char, 2 * size + 3);

	wide[0] = '\xff';
	wide[1] = '\xfe';
	/* A byte beyond ASCII is both halves of its unit, which reaches the surrogates. */
	for (size_t i = 0; i < size; i++)
		memset(wide + 2 + 2 * i, text[i], text[i] & 0x80 ? 2 : 1);
	trace(wide, 2 * size + 2);
}

const struct parser parsers[] = { { "trace", trace }, { "utf16", utf16 }, { 0 } };
