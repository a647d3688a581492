// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/aim.h"

#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define RETRY_NS (3 * NSEC_PER_SEC)
/* Each filter that is replaced takes a grace period. */
#define PATIENCE_NS (10 * NSEC_PER_SEC)

/* As in struct topology. */
struct targets {
	struct cpuset watched, noise;
};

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
	struct targets aimed;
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

static struct targets targets_of(const struct topology *topology)
{
	return (struct targets){ topology->watched, topology->noise };
}

static bool are_same(struct targets one, struct targets other)
{
	return cpuset_equal(&one.watched, &other.watched) && cpuset_equal(&one.noise, &other.noise);
}

static void aim_source(void *context)
{
	struct aim *aim = context;

	aim->result = aim->source->ops->aim(aim->source, &aim->next, &aim->error);
	if (aim->source->ops->add_online_cpus)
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
	aim->aimed = targets_of(&aim->next);
	aim->aimed_ns = clock_ns(CLOCK_MONOTONIC);
}

struct aim *aim_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
		    const struct topology *topology)
{
	struct aim *aim = NEW(struct aim, 1);

	aim->source = source;
	aim->pipeline = pipeline;
	aim->wanted = aim->in_force = aim->next = *topology;
	aim->aimed = targets_of(topology);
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

static void put_in_force(struct aim *aim, struct targets targets)
{
	struct topology topology = aim->wanted;

	topology.watched = targets.watched;
	topology.noise = targets.noise;
	if (!cpuset_equal(&targets.watched, &aim->in_force.watched)) {
		AUTO(string) cpus = cpuset_describe(&targets.watched);

		log_line(LOG_INFO, "Now watching %s.", cpus);
	}
	aim->in_force = topology;
	pipeline_set_topology(aim->pipeline, &topology);
}

static void start_aiming(struct aim *aim, const struct targets *targets)
{
	aim->next = aim->wanted;
	aim->next.watched = targets->watched;
	aim->next.noise = targets->noise;
	aim->started_ns = clock_ns(CLOCK_MONOTONIC);
	aim->retry_ns = 0;
	cpuset_intersect(&aim->aimed.watched, &targets->watched);
	cpuset_intersect(&aim->aimed.noise, &targets->noise);
	aim->changing = true;
	worker_submit(aim->worker, &aim->work);
}

static bool watches_wanted_cpus(const struct aim *aim)
{
	return are_same(targets_of(&aim->wanted), targets_of(&aim->in_force));
}

static bool has_events_of_wanted_cpus(const struct aim *aim)
{
	return cpuset_includes(&aim->aimed.watched, &aim->wanted.watched) &&
	       cpuset_includes(&aim->aimed.noise, &aim->wanted.noise) &&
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
		put_in_force(aim, targets_of(&aim->wanted));
	else if (is_news)
		put_in_force(aim, targets_of(&aim->in_force));
}

static bool needs_aiming(const struct aim *aim, const struct targets *needed)
{
	if (aim->retry_ns)
		return clock_ns(CLOCK_MONOTONIC) >= aim->retry_ns;
	return !are_same(*needed, aim->aimed) || !cpuset_equal(&aim->wanted.online, &aim->next.online);
}

void aim_advance(struct aim *aim)
{
	struct targets needed = targets_of(&aim->wanted);

	if (aim->found_ns || !watches_wanted_cpus(aim))
		tell_pipeline(aim);
	cpuset_join(&needed.watched, &aim->in_force.watched);
	cpuset_join(&needed.noise, &aim->in_force.noise);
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
