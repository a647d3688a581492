// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's events and fields that ipid uses. No code outside this folder knows their names. A row is one
 * use of an event: an event can have several, and each then gives an event of ipid's own.
 */
#pragma once

#include "daemon/core/event.h"

/* X(constant, the member of struct event that a field can fill) */
#define EVENT_SLOTS(X)                                                                                       \
	X(TARGET, target)                                                                                    \
	X(FUNCTION, function)                                                                                \
	X(CALLSITE, callsite)                                                                                \
	X(TOKEN, token)                                                                                      \
	X(TASK, task)                                                                                        \
	X(FLAGS, flags)                                                                                      \
	X(DETAIL, detail)                                                                                    \
	X(MASK, mask)                                                                                        \
	X(NAME, name)                                                                                        \
	X(OLD_NAME, old_name)                                                                                \
	X(FRAMES, frames)

enum slot {
#define X(constant, member) SLOT_##constant,
	EVENT_SLOTS(X)
#undef X
	N_SLOTS,
};

/* Which of its events a use needs. */
enum event_scope {
	SCOPE_EVERYWHERE,
	/* Those whose target, or one CPU in whose mask, is watched. */
	SCOPE_TARGET,
	SCOPE_MASK,
	/* Those that happen on a watched CPU. */
	SCOPE_RUNNING_CPU,
	/* All, but with Cost=no none that a watched CPU would have to write. */
	SCOPE_KWORKERS,
	/* Those of the CPUs whose local hits are recorded. A mask of CPUs sees to that, and no filter. */
	SCOPE_NOISE,
	/* The same, of a module that may be loaded later. */
	SCOPE_GUESTS,
	/* None of a live source, which has better ones. */
	SCOPE_CAPTURES,
};

struct event_spec {
	const char *system, *name;
	enum event_type type;
	enum feature feature;
	enum event_scope scope;
	enum vector vector;
	/* A name that starts with ? may be missing. */
	const char *field[N_SLOTS];
	/*
	 * How the fields are printed, for a trace's text. A blank matches any run of blanks, and a line may
	 * go on after its pattern. A row with fields and no pattern is not read from text.
	 *
	 *   %T target   %P task   %D flags   %X flags, in hex   %k token   %K token, a pointer
	 *   %V detail, which may be missing   %S a task's state   %F function   %C callsite   %M mask
	 *   %d any number   %w any word
	 *   %N name   %O old name   %G name, a path   %_ any short text; each as short as the rest allows
	 */
	const char *printed[3];
	/* Its feature works without it. */
	bool optional;
	/* Enabled only once tracing is on: no hit's sender or cost depends on it. */
	bool late;
	/* Its token is the address of a text that names the vector. */
	bool names_vector;
	/* It is used only on a kernel that lacks this other event. */
	const char *unless;
	/* For the handler of a vector that has no interrupt number: its name. */
	const char *handler;
	/* For a kprobe: its function and arguments. A mask is fetched from the first argument. */
	const char *probe;
	/* Finishes what the fields alone cannot say. Returns false to drop the event. */
	bool (*adjust)(struct event *event);
	/* With SCOPE_EVERYWHERE: only events whose SLOT_FUNCTION is this function are needed. */
	const char *only_function;
};

extern const struct event_spec event_specs[];
extern const size_t n_event_specs;

#define EVENT_SPEC_FOREACH(spec)                                                                             \
	for (const struct event_spec *(spec) = event_specs; (spec) < event_specs + n_event_specs; (spec)++)

/* The first row for the event of this name, which must have one. */
static inline const struct event_spec *event_spec_named(const char *name)
{
	const struct event_spec *spec = event_specs;

	while (!streq(spec->name, name))
		spec++;
	return spec;
}

/* For a source that fills in an EVENT_OSNOISE or an EVENT_IRQ_ENTRY itself. They set its vector. */
bool event_is_ipi_noise(struct event *event);
bool event_classify_handler(struct event *event);

/* What all events of the row have in common. */
static inline struct event event_spec_blank(const struct event_spec *spec)
{
	struct event event = { .type = spec->type, .vector = spec->vector };

	/* Some forms of text leave it out. */
	if (spec->type == EVENT_GUEST_EXIT)
		event.token = VCPU_ID_UNKNOWN;
	if (spec->handler) {
		event.name = (struct bytes){ spec->handler, strlen(spec->handler) + 1 };
		event.token = IRQ_NONE;
	}
	return event;
}

static inline bool event_spec_is_in_second_instance(const struct event_spec *spec)
{
	return spec->scope == SCOPE_NOISE || spec->scope == SCOPE_GUESTS;
}

/* Of the hits that need it. */
static inline enum hit_class event_spec_class(const struct event_spec *spec)
{
	return feature_is_local(spec->feature) || spec->scope == SCOPE_GUESTS ? CLASS_LOCAL : CLASS_SENT;
}

/* The next row for the same event, or NULL. */
static inline const struct event_spec *event_spec_next_use(const struct event_spec *spec)
{
	for (const struct event_spec *next = spec + 1; next < event_specs + n_event_specs; next++)
		if (streq(next->name, spec->name) && streq(next->system, spec->system))
			return next;
	return NULL;
}

static inline bool event_spec_is_first_use(const struct event_spec *spec)
{
	for (const struct event_spec *earlier = event_specs; earlier < spec; earlier++)
		if (streq(earlier->name, spec->name) && streq(earlier->system, spec->system))
			return false;
	return true;
}

/* Whether the event can make a hit, and so needs its sender's stack. */
static inline bool event_spec_makes_hits(const struct event_spec *spec)
{
	return event_type_makes_hits(spec->type);
}

/* For a spec with `names_vector`. */
static inline enum vector vector_from_text(const char *text)
{
	if (strstr(text, "Function call"))
		return VECTOR_CALL;
	if (strstr(text, "Rescheduling"))
		return VECTOR_RESCHEDULE;
	return strstr(text, "IRQ work") ? VECTOR_IRQ_WORK : VECTOR_NONE;
}

/* Returns false to drop the event: an IPI of another sort is a hit at its send, and has no arrival. */
static inline bool event_set_named_vector(struct event *event, enum vector vector)
{
	event->vector = vector == VECTOR_NONE && event->type == EVENT_SEND ? VECTOR_ANY_IPI : vector;
	return event->vector != VECTOR_NONE;
}
