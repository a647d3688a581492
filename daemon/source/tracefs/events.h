// SPDX-License-Identifier: GPL-2.0-or-later
/* The instance's events, with their filters and triggers: set, checked, and set again. */
#pragma once

#include "daemon/host/kallsyms.h"
#include "daemon/source/decode/dialect.h"
#include "daemon/source/tracefs/instance.h"

enum event_stage {
	EVENTS_EARLY,
	/* The rows of the event table that are marked `late`. */
	EVENTS_LATE,
};

struct traced_events;

/* It turns off, in `dialect`, the features whose events cannot be filtered. It changes nothing in the kernel.
 */
struct traced_events *traced_events_new(struct instance *instance, struct dialect *dialect,
					const struct cpuset *possible, const struct kallsyms *symbols);
/* The same for the second instance, which has the rows of SCOPE_NOISE, and the first none of them. */
struct traced_events *traced_events_of_noise(struct instance *instance, const struct dialect *dialect);
void traced_events_free(struct traced_events *events);

bool traced_event_is_on(const struct instance *instance, const struct event_spec *spec);
/* Whether the kernel has them on already: those that only measure the cost, or all the others. */
bool traced_events_are_on(const struct traced_events *events, bool for_cost);
/* Turns on those that the features need, and off the others. */
int traced_events_switch(struct traced_events *events, enum event_stage stage, struct error *error);

/* From now on no event is switched off, as that sends IPIs. */
void traced_events_leave_unused_on(struct traced_events *events);
/* As in struct source_ops. */
int traced_events_aim(struct traced_events *events, const struct cpuset *cpus, struct error *error);
json_object *traced_events_describe(struct traced_events *events);
int traced_events_take_stacks(struct traced_events *events, const struct cpuset *cpus, struct error *error);
int traced_events_check(struct traced_events *events, struct error *finding);
int traced_events_repair(struct traced_events *events, struct error *error);
