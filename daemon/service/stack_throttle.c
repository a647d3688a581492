// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/stack_throttle.h"

#include "common/base/times.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define STORM_HITS_PER_SECOND 1000
/* A change is not free, so a storm that comes in bursts should not make one for each. */
#define CALM_NS (3 * NSEC_PER_SEC)

struct stack_throttle {
	struct source *source;
	struct pipeline *pipeline;
	uint64_t second_start_ns, hits_before, calm_from_ns;
	bool may_be_off;
	/* Why the pipeline was told that there are no stacks, or NULL. */
	const char *suspension;
	struct error logged;
	struct worker *worker;

	/* What the source has or, while `changing`, is being given by the worker. */
	bool changing, on;
	struct cpuset cpus;
	struct work work;
	int result;
	struct error error;
};

static void tell_source(void *context)
{
	struct stack_throttle *throttle = context;
	struct source *source = throttle->source;

	throttle->result =
		source->ops->take_stacks(source, throttle->on ? &throttle->cpus : NULL, &throttle->error);
}

static void after_change(void *context)
{
	struct stack_throttle *throttle = context;

	throttle->changing = false;
	log_once(&throttle->logged, LOG_WARNING, throttle->result < 0 ? throttle->error.text : "");
	if (throttle->on && throttle->result != 0)
		pipeline_suspend_feature(throttle->pipeline, FEATURE_STACKS,
					 "not every watched CPU got stacks", UINT64_MAX);
	else if (throttle->on && throttle->suspension)
		pipeline_suspend_feature(throttle->pipeline, FEATURE_STACKS, TAKE(throttle->suspension),
					 clock_ns(CLOCK_MONOTONIC));
}

static void choose(struct stack_throttle *throttle, const struct cpuset *cpus)
{
	throttle->on = cpus;
	if (cpus)
		throttle->cpus = *cpus;
	throttle->may_be_off = false;
	throttle->changing = true;
}

struct stack_throttle *stack_throttle_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
					  bool wanted)
{
	struct stack_throttle *throttle = NEW(struct stack_throttle, 1);

	throttle->source = source;
	throttle->pipeline = pipeline;
	throttle->worker = worker_new(loop, "ipid-stacks");
	throttle->work = (struct work){ .run = tell_source, .done = after_change, .context = throttle };
	choose(throttle, wanted ? pipeline_watched(pipeline) : NULL);
	tell_source(throttle);
	after_change(throttle);
	return throttle;
}

void stack_throttle_free(struct stack_throttle *throttle)
{
	if (throttle)
		worker_free(throttle->worker);
	free(throttle);
}

void stack_throttle_set_again(struct stack_throttle *throttle)
{
	throttle->may_be_off = true;
}

static bool is_in_storm(struct stack_throttle *throttle, uint64_t hits, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - MIN(now_ns, throttle->second_start_ns);
	uint64_t allowed = STORM_HITS_PER_SECOND * MAX(elapsed_ns, NSEC_PER_SEC) / NSEC_PER_SEC;

	if (hits - throttle->hits_before > allowed)
		throttle->calm_from_ns = now_ns + CALM_NS;
	if (elapsed_ns >= NSEC_PER_SEC) {
		throttle->second_start_ns = now_ns;
		throttle->hits_before = hits;
	}
	return now_ns < throttle->calm_from_ns;
}

void stack_throttle_observe(struct stack_throttle *throttle, bool wanted)
{
	struct pipeline *pipeline = throttle->pipeline;
	bool in_storm = !throttle->source->capabilities.limits_stacks &&
			is_in_storm(throttle, analysis_hits(pipeline_analysis(pipeline)),
				    pipeline_reached_ns(pipeline));
	const struct cpuset *cpus = wanted && !in_storm ? pipeline_watched(pipeline) : NULL;
	bool is_set = cpus ? throttle->on && cpuset_equal(cpus, &throttle->cpus) : !throttle->on;

	if (throttle->changing || (is_set && !throttle->may_be_off))
		return;
	throttle->suspension = in_storm ? "a storm had paused the stacks" : "the stacks were being set up";
	pipeline_suspend_feature(pipeline, FEATURE_STACKS, throttle->suspension, UINT64_MAX);
	choose(throttle, cpus);
	worker_submit(throttle->worker, &throttle->work);
}
