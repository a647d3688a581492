// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/events.h"

#include <pthread.h>

#include "daemon/core/log.h"
#include "daemon/source/tracefs/aiming.h"
#include "daemon/source/tracefs/grace_period.h"

/* One event of the kernel's. It can have several uses, each a row of the event table. */
struct traced_event {
	const struct event_spec *first_use;
	char *enable_file;
	/* Its uses are those that the features need. With none, the event stays off. */
	struct aimed_event aimed;
	bool late, makes_hits, only_for_cost;
};

struct traced_events {
	struct instance *instance;
	struct traced_event *all;
	size_t count;
	struct cpuset possible;
	bool leaves_unused_on, has_cost, changes_always_interrupt;
	/* What was last said of CPUs without stacks. */
	struct error logged;
	/* The address of generic_smp_call_function_single_interrupt(), or 0. */
	uint64_t queue_handler;
	/* Keeps each event's `filter` the same as the kernel's, for a check on another thread. */
	pthread_mutex_t filters_lock;
};

#define TRACED_EVENT_FOREACH(event, events)                                                                  \
	for (struct traced_event * (event) = (events)->all; (event) < (events)->all + (events)->count;       \
	     (event)++)

static uint64_t address_of_only_function(const struct event_spec *spec, const struct kallsyms *symbols)
{
	return spec->only_function ? kallsyms_address_of(symbols, spec->only_function) : 0;
}

static struct traced_event describe_event(struct instance *instance, const struct event_spec *first_use,
					  const struct dialect *dialect, const struct kallsyms *symbols)
{
	AUTO(string) folder = xasprintf("events/%s/%s", first_use->system, first_use->name);
	struct traced_event event = {
		.first_use = first_use,
		.enable_file = xasprintf("%s/enable", folder),
		.aimed = { .instance = instance,
			   .filter_file = xasprintf("%s/filter", folder),
			   .trigger_file = xasprintf("%s/trigger", folder) },
		.late = true,
		.only_for_cost = true,
	};

	for (const struct event_spec *spec = first_use; spec; spec = event_spec_next_use(spec)) {
		if ((spec->scope == SCOPE_NOISE) != (first_use->scope == SCOPE_NOISE))
			continue;
		event.late &= spec->late;
		if (!dialect_has(dialect, spec->feature) || !dialect_has_event(dialect, spec))
			continue;
		event.aimed.uses = grow(event.aimed.uses, event.aimed.n_uses, sizeof(*event.aimed.uses));
		event.aimed.uses[event.aimed.n_uses++] =
			(struct event_use){ spec, address_of_only_function(spec, symbols) };
		event.makes_hits |= event_spec_makes_hits(spec);
		event.only_for_cost &= feature_info[spec->feature].costs_target;
	}
	event.aimed.filter = aiming_read_filter(&event.aimed);
	return event;
}

struct traced_events *traced_events_new(struct instance *instance, struct dialect *dialect,
					const struct cpuset *possible, const struct kallsyms *symbols)
{
	struct traced_events *events = NEW(struct traced_events, 1);

	events->instance = instance;
	events->possible = *possible;
	events->has_cost = dialect_has(dialect, FEATURE_COST);
	events->queue_handler = kallsyms_address_of(symbols, "generic_smp_call_function_single_interrupt");
	events->changes_always_interrupt = grace_period_always_interrupts(symbols);
	pthread_mutex_init(&events->filters_lock, NULL);
	EVENT_SPEC_FOREACH (spec)
		if (spec->only_function && !address_of_only_function(spec, symbols))
			features_turn_off(&dialect->capabilities.features, spec->feature,
					  "%s cannot be filtered", spec->name);
	events->all = NEW(struct traced_event, n_event_specs);
	/* Stacks come by a trigger, and their event has no switch. */
	EVENT_SPEC_FOREACH (spec)
		if (event_spec_is_first_use(spec) && spec->type != EVENT_STACK &&
		    !event_spec_is_in_second_instance(spec))
			events->all[events->count++] = describe_event(instance, spec, dialect, symbols);
	return events;
}

struct traced_events *traced_events_of_noise(struct instance *instance, const struct dialect *dialect)
{
	struct traced_events *events = NEW(struct traced_events, 1);

	events->instance = instance;
	pthread_mutex_init(&events->filters_lock, NULL);
	events->all = NEW(struct traced_event, n_event_specs);
	EVENT_SPEC_FOREACH (spec)
		if (spec->scope == SCOPE_NOISE)
			events->all[events->count++] = describe_event(instance, spec, dialect, NULL);
	return events;
}

void traced_events_free(struct traced_events *events)
{
	if (!events)
		return;
	TRACED_EVENT_FOREACH (event, events) {
		free(event->enable_file);
		free(event->aimed.filter_file);
		free(event->aimed.trigger_file);
		free(event->aimed.uses);
		free(event->aimed.filter);
	}
	pthread_mutex_destroy(&events->filters_lock);
	free(events->all);
	free(events);
}

void traced_events_leave_unused_on(struct traced_events *events)
{
	events->leaves_unused_on = true;
}

bool traced_event_is_on(const struct instance *instance, const struct event_spec *spec)
{
	AUTO(string) file = xasprintf("events/%s/%s/enable", spec->system, spec->name);

	return instance_file_has(instance, file, "1");
}

bool traced_events_are_on(const struct traced_events *events, bool for_cost)
{
	TRACED_EVENT_FOREACH (event, events)
		if (event->aimed.n_uses && event->only_for_cost == for_cost &&
		    !traced_event_is_on(events->instance, event->first_use))
			return false;
	return true;
}

/* Each change costs every CPU some IPIs, so an event that is as it should be is left alone. */
static int switch_event(struct traced_events *events, const struct traced_event *event, struct error *error)
{
	bool wanted = event->aimed.n_uses > 0;

	if (traced_event_is_on(events->instance, event->first_use) == wanted ||
	    (!wanted && events->leaves_unused_on))
		return 0;
	return instance_write(events->instance, event->enable_file, wanted ? "1" : "0", error);
}

/* Those that make hits come last, so that the very first hit has its sender and its cost. */
int traced_events_switch(struct traced_events *events, enum event_stage stage, struct error *error)
{
	static const bool rounds[] = { false, true };
	int r = 0;

	FOREACH (makes_hits, rounds)
		TRACED_EVENT_FOREACH (event, events)
			if (r == 0 && event->late == (stage == EVENTS_LATE) &&
			    event->makes_hits == *makes_hits)
				r = switch_event(events, event, error);
	return r;
}

static bool changes_are_silent(const struct traced_events *events)
{
	return !events->changes_always_interrupt && !grace_period_is_expedited();
}

int traced_events_aim(struct traced_events *events, const struct cpuset *cpus, struct error *error)
{
	struct cpuset unwatched = events->possible;
	struct filter_cpus aim = { .watched = cpus };
	bool silent = changes_are_silent(events), interrupted = false;
	int r = 0;

	/* With Cost=no, kworkers are followed only where that traces no watched CPU, if there is such a
	 * place. */
	cpuset_subtract(&unwatched, cpus);
	if (!events->has_cost && !cpuset_is_empty(&unwatched))
		aim.kworkers = &unwatched;
	TRACED_EVENT_FOREACH (event, events) {
		if (r < 0 || !event->aimed.n_uses)
			continue;
		pthread_mutex_lock(&events->filters_lock);
		r = aiming_set_filter(&event->aimed, &aim, silent, error);
		pthread_mutex_unlock(&events->filters_lock);
		interrupted |= r > 0;
	}
	if (interrupted)
		log_line(LOG_WARNING,
			 "ipid had to widen its trace filters, for which this kernel sends RCU's IPIs "
			 "to busy CPUs. They now let every CPU through, so that will not happen again.");
	return MIN(r, 0);
}

int traced_events_take_stacks(struct traced_events *events, const struct cpuset *cpus, struct error *error)
{
	bool silent = changes_are_silent(events), lacks_cpus = false;
	int result = 0;

	TRACED_EVENT_FOREACH (event, events) {
		int r = event->makes_hits ? aiming_set_trigger(&event->aimed, cpus, events->queue_handler,
							       silent, error)
					  : 0;

		lacks_cpus |= r > 0;
		result = r < 0 ? r : result;
	}
	if (cpus)
		log_once(&events->logged, LOG_NOTICE,
			 lacks_cpus ? "Hits on the CPUs that were added have no stacks until ipid is stopped "
				      "and started: on "
				      "this kernel, changing where stacks are taken would send IPIs."
				    : "");
	return result ?: lacks_cpus;
}

json_object *traced_events_describe(struct traced_events *events)
{
	json_object *filters = json_new_object();

	/* A filter that is being changed is not known, and then none is told. */
	if (pthread_mutex_trylock(&events->filters_lock) != 0)
		return filters;
	TRACED_EVENT_FOREACH (event, events)
		if (event->aimed.n_uses && !event->only_for_cost)
			json_set_text(filters, event->aimed.filter_file, event->aimed.filter ?: "");
	pthread_mutex_unlock(&events->filters_lock);
	return filters;
}

static bool has_its_filter(struct traced_events *events, const struct traced_event *event)
{
	pthread_mutex_lock(&events->filters_lock);

	AUTO(string) found = aiming_read_filter(&event->aimed);
	bool same = streq(found, event->aimed.filter);

	pthread_mutex_unlock(&events->filters_lock);
	return same;
}

int traced_events_check(struct traced_events *events, struct error *finding)
{
	TRACED_EVENT_FOREACH (event, events) {
		const struct event_spec *spec = event->first_use;

		if (!event->aimed.n_uses)
			continue;
		if (!traced_event_is_on(events->instance, event->first_use))
			return fail(finding, -ESTALE, "%s:%s is off", spec->system, spec->name);
		if (!has_its_filter(events, event))
			return fail(finding, -ESTALE, "%s:%s has another filter", spec->system, spec->name);
	}
	return 0;
}

int traced_events_repair(struct traced_events *events, struct error *error)
{
	int r = 0;

	pthread_mutex_lock(&events->filters_lock);
	TRACED_EVENT_FOREACH (event, events)
		if (r == 0 && event->aimed.n_uses)
			r = aiming_restore_filter(&event->aimed, error);
	pthread_mutex_unlock(&events->filters_lock);
	if (r < 0)
		return r;
	return traced_events_switch(events, EVENTS_EARLY, error)
		       ?: traced_events_switch(events, EVENTS_LATE, error);
}
