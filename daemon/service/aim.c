// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/aim.h"

#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define RETRY_NS (3 * NSEC_PER_SEC)

struct aim {
	struct source *source;
	struct pipeline *pipeline;
	/* The second is the pipeline's. It watches other CPUs while the source is being aimed. */
	struct topology wanted, in_force;
	/* The CPUs whose events certainly come, from that moment on. */
	struct cpuset aimed;
	uint64_t aimed_ns, retry_ns;
	struct error logged;
	struct worker *worker;

	/* With the worker while `changing`. */
	bool changing;
	struct work work;
	struct cpuset next;
	int result;
	struct error error;
};

static void aim_source(void *context)
{
	struct aim *aim = context;

	aim->result = aim->source->ops->aim(aim->source, &aim->next, &aim->error);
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
	aim->aimed = aim->next;
	aim->aimed_ns = clock_ns(CLOCK_MONOTONIC);
}

struct aim *aim_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
		    const struct topology *topology)
{
	struct aim *aim = NEW(struct aim, 1);

	aim->source = source;
	aim->pipeline = pipeline;
	aim->wanted = aim->in_force = *topology;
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
	if (memcmp(&topology, &aim->in_force, sizeof(topology)) == 0)
		return;
	if (!cpuset_equal(watched, &aim->in_force.watched)) {
		AUTO(string) cpus = cpuset_describe(watched);

		log_line(LOG_INFO, "Now watching %s.", cpus);
	}
	aim->in_force = topology;
	pipeline_set_topology(aim->pipeline, &topology);
}

static bool is_subset(const struct cpuset *part, const struct cpuset *whole)
{
	struct cpuset rest = *part;

	cpuset_subtract(&rest, whole);
	return cpuset_is_empty(&rest);
}

static void start_aiming(struct aim *aim, const struct cpuset *cpus)
{
	aim->next = *cpus;
	cpuset_intersect(&aim->aimed, cpus);
	aim->changing = true;
	worker_submit(aim->worker, &aim->work);
}

void aim_advance(struct aim *aim)
{
	const struct cpuset *wanted = &aim->wanted.watched;

	if (aim->changing || (!aim->retry_ns && cpuset_equal(wanted, &aim->in_force.watched) &&
			      cpuset_equal(wanted, &aim->aimed)))
		return;
	if (is_subset(wanted, &aim->aimed) && pipeline_reached_ns(aim->pipeline) >= aim->aimed_ns)
		put_in_force(aim, wanted);

	struct cpuset needed = *wanted;

	cpuset_join(&needed, &aim->in_force.watched);
	if (aim->retry_ns ? clock_ns(CLOCK_MONOTONIC) < aim->retry_ns : cpuset_equal(&needed, &aim->aimed))
		return;
	aim->retry_ns = 0;
	start_aiming(aim, &needed);
}

void aim_at(struct aim *aim, const struct topology *topology)
{
	aim->wanted = *topology;
	aim_advance(aim);
	put_in_force(aim, &aim->in_force.watched);
}
