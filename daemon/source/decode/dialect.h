// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's event and field names, and which of them make a dialect. No other code knows them, but for
 * text/event.c, which has their printed forms. */
#pragma once

#include <event-parse.h>

#include "common/base/json.h"
#include "daemon/core/event.h"

/* The members of struct event that a field can fill: numbers, then bytes. */
enum slot {
	SLOT_TARGET,
	SLOT_FUNCTION,
	SLOT_CALLSITE,
	SLOT_TOKEN,
	SLOT_TASK,
	SLOT_FLAGS,
	SLOT_MASK,
	SLOT_NAME,
	SLOT_OLD_NAME,
	SLOT_FRAMES,
	N_SLOTS,
};

/* How the kernel can tell whether an event concerns a watched CPU. */
enum event_scope {
	SCOPE_EVERYWHERE,
	SCOPE_TARGET,
	SCOPE_MASK,
	SCOPE_RUNNING_CPU,
};

struct event_spec {
	const char *system, *name;
	enum event_type type;
	enum feature feature;
	enum event_scope scope;
	enum vector vector;
	/* A name that starts with ? may be missing. */
	const char *field[N_SLOTS];
	/* Its feature works without it. */
	bool optional;
	/* Its token is the address of a text that names the vector. */
	bool names_vector;
	/* It is used only on a kernel that lacks this other event. */
	const char *unless;
	/* For a kprobe: its function and arguments. A mask is fetched from the first argument. */
	const char *probe;
	/* Finishes what the fields alone cannot say. Returns false to drop the event. */
	bool (*adjust)(struct event *event);
	/* Only events whose SLOT_FUNCTION is this function are of use. */
	const char *only_function;
};

#define EVENT_SPECS_MAX 64

extern const struct event_spec event_specs[];
extern const size_t n_event_specs;

/* What one kernel, or one capture, can tell. */
struct dialect {
	const char *name;
	enum send_meaning send_meaning;
	/* A bit for each row of event_specs[] whose event exists. Threads read this, as the library's lookups
	 * write. */
	uint64_t present;
	struct features features;
};

/* The event's format, if it exists and has the fields that the spec needs. */
struct tep_event *event_spec_find(const struct event_spec *spec, struct tep_handle *formats);
struct tep_format_field *event_spec_field(const struct event_spec *spec, struct tep_event *format,
					  enum slot slot);

/* Whether the event can make a hit, and so needs its sender's stack. */
static inline bool event_spec_makes_hits(const struct event_spec *spec)
{
	return spec->type == EVENT_QUEUE || spec->type == EVENT_SEND || spec->type == EVENT_WORK_QUEUE;
}

/* For a spec with `names_vector`. */
enum vector vector_from_text(const char *text);

/* Chooses by the formats that exist. Returns false if none of them tells of a send. */
bool dialect_choose(struct tep_handle *formats, struct dialect *ret);
/* The same by a set of rows of event_specs[]. It leaves every feature on. */
bool dialect_choose_by_events(uint64_t present, struct dialect *ret);

static inline bool dialect_has(const struct dialect *dialect, enum feature feature)
{
	return features_have(&dialect->features, feature);
}

static inline bool dialect_has_event(const struct dialect *dialect, const struct event_spec *spec)
{
	return dialect->present >> (spec - event_specs) & 1;
}

/* Sets `dialect` and `features` in a status object. */
void dialect_describe(const struct dialect *dialect, json_object *status);
