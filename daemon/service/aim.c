// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/aim.h"

#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define RETRY_NS (3 * NSEC_PER_SEC)
/* Each filter that is replaced takes a grace period. */
#define PATIENCE_NS (10 * NSEC_PER_SEC)

struct aim {
	struct source *source;
	struct pipeline *pipeline;
	/* The second is the pipeline's. It watches other CPUs while the source is being aimed. */
	struct topology wanted, in_force;
	/* When `wanted` was found, until the drain has passed that moment; then 0. */
	uint64_t found_ns;
	struct cpuset changed;
	uint64_t changed_since_ns;
	/* The CPUs whose events certainly come, from that moment on. */
	struct cpuset aimed;
	uint64_t aimed_ns, retry_ns;
	struct error logged;
	struct worker *worker;

	/* With the worker while `changing`. */
	bool changing;
	struct work work;
	uint64_t started_ns;
	struct topology next;
	int result;
	struct error error;
};

static void aim_source(void *context)
{
	struct aim *aim = context;

	aim->result = aim->source->ops->aim(aim->source, &aim->next.watched, &aim->error);
	aim->source->ops->add_online_cpus(aim->source, &aim->next);
}

static void after_aiming(void *context)
{
	struct aim *aim = context;

	aim->changing = false;
	log_once(&aim->logged, LOG_WARNING, aim->result < 0 ? aim->error.text : "");
	if (aim->result < 0) {
		aim->retry_ns = clock_ns(CLOCK_MONOTONIC) + RETRY_NS;
		return;
	}
	aim->aimed = aim->next.watched;
	aim->aimed_ns = clock_ns(CLOCK_MONOTONIC);
}

struct aim *aim_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
		    const struct topology *topology)
{
	struct aim *aim = NEW(struct aim, 1);

	aim->source = source;
	aim->pipeline = pipeline;
	aim->wanted = aim->in_force = aim->next = *topology;
	aim->aimed = topology->watched;
	aim->worker = worker_new(loop, "ipid-aim");
	aim->work = (struct work){ .run = aim_source, .done = after_aiming, .context = aim };
	return aim;
}

void aim_free(struct aim *aim)
{
	if (aim)
		worker_free(aim->worker);
	free(aim);
}

static void put_in_force(struct aim *aim, const struct cpuset *watched)
{
	struct topology topology = aim->wanted;

	topology.watched = *watched;
	if (!cpuset_equal(watched, &aim->in_force.watched)) {
		AUTO(string) cpus = cpuset_describe(watched);

		log_line(LOG_INFO, "Now watching %s.", cpus);
	}
	aim->in_force = topology;
	pipeline_set_topology(aim->pipeline, &topology);
}

static void start_aiming(struct aim *aim, const struct cpuset *cpus)
{
	aim->next = aim->wanted;
	aim->next.watched = *cpus;
	aim->started_ns = clock_ns(CLOCK_MONOTONIC);
	aim->retry_ns = 0;
	cpuset_intersect(&aim->aimed, cpus);
	aim->changing = true;
	worker_submit(aim->worker, &aim->work);
}

static bool watches_wanted_cpus(const struct aim *aim)
{
	return cpuset_equal(&aim->wanted.watched, &aim->in_force.watched);
}

static bool has_events_of_wanted_cpus(const struct aim *aim)
{
	return cpuset_includes(&aim->aimed, &aim->wanted.watched) &&
	       pipeline_reached_ns(aim->pipeline) >= aim->aimed_ns;
}

static void tell_pipeline(struct aim *aim)
{
	bool is_news = aim->found_ns;

	if (pipeline_reached_ns(aim->pipeline) < aim->found_ns)
		return;
	if (!cpuset_is_empty(&aim->changed))
		pipeline_doubt_cpus(aim->pipeline, &aim->changed, aim->changed_since_ns);
	aim->changed = (struct cpuset){ 0 };
	aim->found_ns = 0;
	if (has_events_of_wanted_cpus(aim))
		put_in_force(aim, &aim->wanted.watched);
	else if (is_news)
		put_in_force(aim, &aim->in_force.watched);
}

static bool needs_aiming(const struct aim *aim, const struct cpuset *needed)
{
	if (aim->retry_ns)
		return clock_ns(CLOCK_MONOTONIC) >= aim->retry_ns;
	return !cpuset_equal(needed, &aim->aimed) || !cpuset_equal(&aim->wanted.online, &aim->next.online);
}

void aim_advance(struct aim *aim)
{
	struct cpuset needed = aim->wanted.watched;

	if (aim->found_ns || !watches_wanted_cpus(aim))
		tell_pipeline(aim);
	cpuset_join(&needed, &aim->in_force.watched);
	if (!aim->changing && needs_aiming(aim, &needed))
		start_aiming(aim, &needed);
}

void aim_at(struct aim *aim, const struct topology *topology, const struct cpuset *changed, uint64_t since_ns)
{
	if (cpuset_is_empty(&aim->changed))
		aim->changed_since_ns = since_ns;
	cpuset_join(&aim->changed, changed);
	aim->wanted = *topology;
	aim->found_ns = clock_ns(CLOCK_MONOTONIC);
}

enum lookup aim_progress(const struct aim *aim)
{
	if (aim->found_ns)
		return LOOKUP_RUNNING;
	if (watches_wanted_cpus(aim))
		return LOOKUP_DONE;
	if (aim->retry_ns || (aim->changing && clock_ns(CLOCK_MONOTONIC) - aim->started_ns > PATIENCE_NS))
		return LOOKUP_OVERDUE;
	return LOOKUP_RUNNING;
}
