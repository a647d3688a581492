// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/noise.h"

#include <pthread.h>

struct noise {
	struct instance *instance;
	struct traced_events *events;
	/* Keeps the instance's mask the same as the kernel's, for a check on another thread. */
	pthread_mutex_t mask_lock;
};

struct noise *noise_new(const struct instance *beside)
{
	struct noise *noise = NEW(struct noise, 1);

	noise->instance = instance_beside(beside, "ipid-noise");
	pthread_mutex_init(&noise->mask_lock, NULL);
	return noise;
}

void noise_free(struct noise *noise)
{
	if (!noise)
		return;
	traced_events_free(noise->events);
	instance_free(noise->instance);
	pthread_mutex_destroy(&noise->mask_lock);
	free(noise);
}

bool noise_is_running(struct noise *noise, const struct dialect *dialect)
{
	if (!instance_exists(noise->instance) || instance_make(noise->instance, &(struct error){ "" }) < 0)
		return false;
	EVENT_SPEC_FOREACH (spec)
		if (spec->scope == SCOPE_NOISE && dialect_has(dialect, spec->feature) &&
		    dialect_has_event(dialect, spec) && !traced_event_is_on(noise->instance, spec))
			return false;
	return true;
}

/*
 * A CPU that has never been online has no buffer to stop. To leave it out of the mask and add it later would
 * start that buffer once too often, which stops it for good.
 */
static struct cpuset mask_for(const struct topology *topology)
{
	struct cpuset mask = topology->possible;

	cpuset_subtract(&mask, &topology->online);
	cpuset_join(&mask, &topology->noise);
	return mask;
}

int noise_aim(struct noise *noise, const struct topology *topology, struct error *error)
{
	struct cpuset mask = mask_for(topology);

	pthread_mutex_lock(&noise->mask_lock);
	int r = instance_set_cpus(noise->instance, &mask, error);
	pthread_mutex_unlock(&noise->mask_lock);
	return r;
}

int noise_start(struct noise *noise, const struct dialect *dialect, const struct topology *topology,
		bool keeps_events, struct error *error)
{
	struct cpuset mask = mask_for(topology);
	int r = instance_make(noise->instance, error);

	if (r < 0)
		return r;
	noise->events = traced_events_of_noise(noise->instance, dialect);
	/* It clears a filter that someone else has left. */
	if ((r = traced_events_aim(noise->events, &topology->possible, error)) < 0)
		return r;
	instance_expect_cpus(noise->instance, &mask);
	bool is_whole = keeps_events && noise_check(noise, &(struct error){ "" }) == 0;
	return is_whole ? 1 : noise_repair(noise, error) ?: instance_resume(noise->instance, error);
}

int noise_remove(struct noise *noise, struct error *error)
{
	return instance_remove(noise->instance, error);
}

struct instance *noise_instance(const struct noise *noise)
{
	return noise->instance;
}

int noise_check(struct noise *noise, struct error *finding)
{
	pthread_mutex_lock(&noise->mask_lock);
	int r = instance_check(noise->instance, finding);
	pthread_mutex_unlock(&noise->mask_lock);
	return r ?: traced_events_check(noise->events, finding);
}

int noise_repair(struct noise *noise, struct error *error)
{
	pthread_mutex_lock(&noise->mask_lock);
	int r = instance_halt_and_empty(noise->instance, error);
	pthread_mutex_unlock(&noise->mask_lock);
	return r ?: traced_events_repair(noise->events, error);
}
