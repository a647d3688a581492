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
	uint64_t second_start_ns, hits_before, calm_from_ns;
	bool may_be_off;
	struct error logged;
	struct worker *worker;

	/* What the source has or, while `changing`, is being given by the worker. */
	bool changing, on;
	struct cpuset cpus;
	struct work work;
	struct error error;
};

static void tell_source(void *context)
{
	struct stack_throttle *throttle = context;
	struct source *source = throttle->source;

	if (source->ops->take_stacks(source, throttle->on ? &throttle->cpus : NULL, &throttle->error) == 0)
		throttle->error.text[0] = '\0';
}

static void after_change(void *context)
{
	struct stack_throttle *throttle = context;

	throttle->changing = false;
	log_once(&throttle->logged, LOG_WARNING, throttle->error.text);
}

static void choose(struct stack_throttle *throttle, const struct cpuset *cpus)
{
	throttle->on = cpus;
	if (cpus)
		throttle->cpus = *cpus;
	throttle->may_be_off = false;
	throttle->changing = true;
}

struct stack_throttle *stack_throttle_new(uv_loop_t *loop, struct source *source,
					  const struct cpuset *watched)
{
	struct stack_throttle *throttle = NEW(struct stack_throttle, 1);

	throttle->source = source;
	throttle->worker = worker_new(loop, "ipid-stacks");
	throttle->work = (struct work){ .run = tell_source, .done = after_change, .context = throttle };
	choose(throttle, watched);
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

void stack_throttle_observe(struct stack_throttle *throttle, const struct cpuset *watched, uint64_t hits,
			    uint64_t now_ns)
{
	const struct cpuset *cpus = is_in_storm(throttle, hits, now_ns) ? NULL : watched;
	bool is_set = cpus ? throttle->on && cpuset_equal(cpus, &throttle->cpus) : !throttle->on;

	if (throttle->changing || (is_set && !throttle->may_be_off))
		return;
	choose(throttle, cpus);
	worker_submit(throttle->worker, &throttle->work);
}
