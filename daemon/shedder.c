// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/shedder.h"

#include "common/times.h"
#include "daemon/log.h"

#define STORM_HITS_PER_SECOND 1000
/* Changing triggers is not free, so a storm that comes in bursts should not do it for each. */
#define CALM_NS (3 * NSEC_PER_SEC)

struct triggers {
	bool on;
	struct cpuset watched;
};

struct shedder {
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
	struct shedder *shedder = work->data;

	if (instance_take_stacks(shedder->instance, shedder->set.on ? &shedder->set.watched : NULL,
				 &shedder->error) == 0)
		shedder->error.text[0] = '\0';
}

static void after_set(uv_work_t *work, UNUSED int status)
{
	struct shedder *shedder = work->data;

	shedder->changing = false;
	log_once(&shedder->logged, LOG_WARNING, shedder->error.text);
}

struct shedder *shedder_new(uv_loop_t *loop, struct instance *instance, bool wanted,
			    const struct cpuset *watched)
{
	struct shedder *shedder = NEW(struct shedder, 1);

	shedder->loop = loop;
	shedder->instance = instance;
	shedder->work.data = shedder;
	shedder->set = (struct triggers){ wanted, *watched };
	shedder_configure(shedder, wanted, watched);
	set_triggers(&shedder->work);
	after_set(&shedder->work, 0);
	return shedder;
}

void shedder_free(struct shedder *shedder)
{
	free(shedder);
}

void shedder_configure(struct shedder *shedder, bool wanted, const struct cpuset *watched)
{
	shedder->wanted = wanted;
	shedder->watched = *watched;
	instance_describe_stacks(shedder->instance, wanted);
}

void shedder_set_again(struct shedder *shedder)
{
	shedder->removed = true;
}

void shedder_observe(struct shedder *shedder, uint64_t hits, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - MIN(now_ns, shedder->second_start_ns);
	uint64_t allowed = STORM_HITS_PER_SECOND * MAX(elapsed_ns, NSEC_PER_SEC) / NSEC_PER_SEC;

	if (hits - shedder->hits_before > allowed)
		shedder->calm_from_ns = now_ns + CALM_NS;
	if (elapsed_ns >= NSEC_PER_SEC) {
		shedder->second_start_ns = now_ns;
		shedder->hits_before = hits;
	}

	bool on = shedder->wanted && now_ns >= shedder->calm_from_ns;

	bool is_set =
		on == shedder->set.on && (!on || cpuset_equal(&shedder->watched, &shedder->set.watched));

	if (shedder->changing || (is_set && !shedder->removed))
		return;
	shedder->removed = false;
	shedder->set = (struct triggers){ on, shedder->watched };
	shedder->changing = true;
	uv_queue_work(shedder->loop, &shedder->work, set_triggers, after_set);
}
