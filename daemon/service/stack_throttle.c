// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/stack_throttle.h"

#include "common/base/times.h"
#include "daemon/core/log.h"

#define STORM_HITS_PER_SECOND 1000
/* Changing triggers is not free, so a storm that comes in bursts should not do it for each. */
#define CALM_NS (3 * NSEC_PER_SEC)

struct triggers {
	bool on;
	struct cpuset watched;
};

struct stack_throttle {
	uv_loop_t *loop;
	struct instance *instance;
	bool wanted;
	struct cpuset watched;

	uint64_t second_start_ns, hits_before, calm_from_ns;

	/* What the kernel has or, while `changing`, is being given off the loop. */
	struct triggers set;
	bool changing, removed;
	uv_work_t work;
	struct error error, logged;
};

static void set_triggers(uv_work_t *work)
{
	struct stack_throttle *stack_throttle = work->data;

	if (instance_take_stacks(stack_throttle->instance,
				 stack_throttle->set.on ? &stack_throttle->set.watched : NULL,
				 &stack_throttle->error) == 0)
		stack_throttle->error.text[0] = '\0';
}

static void after_set(uv_work_t *work, UNUSED int status)
{
	struct stack_throttle *stack_throttle = work->data;

	stack_throttle->changing = false;
	log_once(&stack_throttle->logged, LOG_WARNING, stack_throttle->error.text);
}

struct stack_throttle *stack_throttle_new(uv_loop_t *loop, struct instance *instance, bool wanted,
					  const struct cpuset *watched)
{
	struct stack_throttle *stack_throttle = NEW(struct stack_throttle, 1);

	stack_throttle->loop = loop;
	stack_throttle->instance = instance;
	stack_throttle->work.data = stack_throttle;
	stack_throttle->set = (struct triggers){ wanted, *watched };
	stack_throttle_configure(stack_throttle, wanted, watched);
	set_triggers(&stack_throttle->work);
	after_set(&stack_throttle->work, 0);
	return stack_throttle;
}

void stack_throttle_free(struct stack_throttle *stack_throttle)
{
	free(stack_throttle);
}

void stack_throttle_configure(struct stack_throttle *stack_throttle, bool wanted,
			      const struct cpuset *watched)
{
	stack_throttle->wanted = wanted;
	stack_throttle->watched = *watched;
	instance_describe_stacks(stack_throttle->instance, wanted);
}

void stack_throttle_set_again(struct stack_throttle *stack_throttle)
{
	stack_throttle->removed = true;
}

void stack_throttle_observe(struct stack_throttle *stack_throttle, uint64_t hits, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - MIN(now_ns, stack_throttle->second_start_ns);
	uint64_t allowed = STORM_HITS_PER_SECOND * MAX(elapsed_ns, NSEC_PER_SEC) / NSEC_PER_SEC;

	if (hits - stack_throttle->hits_before > allowed)
		stack_throttle->calm_from_ns = now_ns + CALM_NS;
	if (elapsed_ns >= NSEC_PER_SEC) {
		stack_throttle->second_start_ns = now_ns;
		stack_throttle->hits_before = hits;
	}

	bool on = stack_throttle->wanted && now_ns >= stack_throttle->calm_from_ns;

	bool is_set = on == stack_throttle->set.on &&
		      (!on || cpuset_equal(&stack_throttle->watched, &stack_throttle->set.watched));

	if (stack_throttle->changing || (is_set && !stack_throttle->removed))
		return;
	stack_throttle->removed = false;
	stack_throttle->set = (struct triggers){ on, stack_throttle->watched };
	stack_throttle->changing = true;
	uv_queue_work(stack_throttle->loop, &stack_throttle->work, set_triggers, after_set);
}
