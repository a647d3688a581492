// SPDX-License-Identifier: GPL-2.0-or-later
/* Which events one kernel or one capture has, and what ipid can tell from them. */
#pragma once

#include "daemon/core/capabilities.h"
#include "daemon/source/decode/event_table.h"

#define RECORD_COMMAND "trace-cmd record -e 'ipi_send_cpu*' -e csd -e irq_vectors -e task"

/* Some rows of the event table. Zeroed, it is empty. */
struct event_set {
	bool *rows;
};

static inline void event_set_add(struct event_set *set, const struct event_spec *spec)
{
	if (!set->rows)
		set->rows = NEW(bool, n_event_specs);
	set->rows[spec - event_specs] = true;
}

static inline bool event_set_has(const struct event_set *set, const struct event_spec *spec)
{
	return set->rows && set->rows[spec - event_specs];
}

bool event_set_has_name(const struct event_set *set, const char *name);
bool event_set_has_type(const struct event_set *set, enum event_type type);

static inline void event_set_clear(struct event_set *set)
{
	free(TAKE(set->rows));
}

/* Zeroed at first. */
struct dialect {
	struct capabilities capabilities;
	/* The rows whose event exists. Threads read this, as the library's look-ups write. */
	struct event_set present;
};

void dialect_clear(struct dialect *dialect);
/* By `present`. It leaves every feature on. Returns false if none of the events tells of a send. */
bool dialect_choose_by_events(struct dialect *dialect);
bool dialect_uses_probes(const struct dialect *dialect);
/*
 * For a capture, once it is known which events came: turns off the features that had none, and adds to
 * `notes` what to record as well. Returns false if none of them was an IPI event.
 */
bool dialect_keep_to_recorded(struct dialect *dialect, const struct event_set *recorded, json_object *notes);

static inline bool dialect_has(const struct dialect *dialect, enum feature feature)
{
	return features_have(&dialect->capabilities.features, feature);
}

static inline bool dialect_has_event(const struct dialect *dialect, const struct event_spec *spec)
{
	return event_set_has(&dialect->present, spec);
}
