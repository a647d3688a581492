// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/replay.h"

#include "common/base/times.h"
#include "daemon/rollup/pipeline.h"
#include "daemon/source/capture/capture.h"
#include "daemon/store.h"

static int commit(struct pipeline *pipeline, struct store *store, struct error *error)
{
	AUTO(batch) batch = pipeline_take_batch(pipeline);

	return store_commit(store, batch, error);
}

/* Nothing tells when they happened, so they may be missing from any window. */
static void count_missing_events_as_lost(const struct capture *capture, struct pipeline *pipeline)
{
	for (unsigned int cpu = 0; cpu < capture_cpus(capture); cpu++) {
		uint64_t missing = capture_count_missing(capture, cpu);

		if (missing)
			pipeline_add_loss(pipeline, CLASS_SENT, cpu, capture_first_ns(capture),
					  capture_last_ns(capture), missing, 0);
	}
}

static int read_to_end(struct capture *capture, struct pipeline *pipeline, struct store *store,
		       struct error *error)
{
	uint64_t reached_ns;
	int r;

	capture_connect(capture, pipeline_sink(pipeline));
	/* A task that has a quiet CPU to itself makes no event, and that time shows that it was there first.
	 */
	if (capture_starts_on_all_cpus(capture))
		(void)pipeline_advance(pipeline, capture_first_ns(capture));
	while ((reached_ns = capture_read(capture)) != UINT64_MAX) {
		(void)pipeline_advance(pipeline, reached_ns);
		if (pipeline_is_crowded(pipeline) && (r = commit(pipeline, store, error)) < 0)
			return r;
	}
	(void)pipeline_advance(pipeline, capture_last_ns(capture));
	pipeline_finish(pipeline, capture_last_ns(capture) + NSEC_PER_USEC);
	r = capture_conclude(capture, pipeline_has_hits(pipeline),
			     json_set(pipeline_batch(pipeline)->facts, "notes", json_new_array()), error);
	count_missing_events_as_lost(capture, pipeline);
	r = r ?: commit(pipeline, store, error);
	return r ?: store_roll_up(store, error);
}

int replay_run(const struct options *options, struct error *error)
{
	AUTO(capture) capture = NULL;
	AUTO(config) config = NULL;
	AUTO(store) store = NULL;
	struct topology topology = { 0 };
	int r;

	if ((r = capture_open(options->capture, &capture, error)) < 0 ||
	    (r = options_load_config(
		     options, capture_traits(capture).lacks_cpu_count ? CPUS_MAX : capture_cpus(capture),
		     &config, error)) < 0 ||
	    (r = store_open(options->database, STORE_REPLAY, &store, error)) < 0)
		return r;
	for (unsigned int cpu = 0; cpu < capture_cpus(capture); cpu++)
		cpuset_add(&topology.possible, cpu);
	if (!options->cpus)
		config->cpus.mode = CPUS_ALL;
	/* What they cost was paid when they were recorded. */
	if (config->noise == NOISE_ISOLATED)
		config->noise = NOISE_ALL;
	topology_apply_config(&topology, config);

	AUTO(pipeline) pipeline = pipeline_new(&(struct pipeline_setup){
		.host = capture_host(capture),
		.capabilities = capture_capabilities(capture),
		.config = config,
		.topology = &topology,
		.from_capture = true,
		.traits = capture_traits(capture),
		.keeps_all = options->keep_all,
		.start_ns = capture_first_ns(capture),
	});

	if ((r = read_to_end(capture, pipeline, store, error)) < 0)
		return r;
	store_free(TAKE(store));
	return 0;
}
