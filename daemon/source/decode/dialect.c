// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/decode/dialect.h"

/* The first row whose event exists. */
static const struct {
	const char *event;
	const char *name;
	enum send_meaning send_meaning;
} dialects[] = {
	{ "csd_queue_cpu", "csd", SEND_MARKS_QUEUED },
	/* Linux 6.4, or a capture from a later kernel without the csd events. */
	{ "ipi_send_cpu", "callback", SEND_QUEUES_OR_MARKS },
	{ "ipi_send_cpumask", "callback", SEND_IS_HIT },
	{ "call_many", "kprobe", SEND_MARKS_QUEUED },
};

void dialect_clear(struct dialect *dialect)
{
	event_set_clear(&dialect->present);
	*dialect = (struct dialect){ 0 };
}

static bool has_event(const struct event_set *set, const char *name)
{
	EVENT_SPEC_FOREACH (spec)
		if (streq(spec->name, name) && event_set_has(set, spec))
			return true;
	return false;
}

bool dialect_choose_by_events(struct dialect *dialect)
{
	FOREACH (known, dialects)
		if (has_event(&dialect->present, known->event)) {
			dialect->capabilities = (struct capabilities){ .dialect = known->name,
								       .send_meaning = known->send_meaning };
			return true;
		}
	return false;
}

bool dialect_uses_probes(const struct dialect *dialect)
{
	return streq(dialect->capabilities.dialect, "kprobe");
}

static void note_missing_calls(const struct dialect *dialect, const struct event_set *recorded,
			       json_object *notes)
{
	if (dialect->capabilities.send_meaning != SEND_IS_HIT && !dialect_uses_probes(dialect))
		json_push_text(
			notes,
			"The capture has no csd:csd_queue_cpu event, which names the function of a call"
			" from Linux 6.5 on; record it too.");
	if (!has_event(recorded, "ipi_send_cpumask") && has_event(recorded, "ipi_send_cpu"))
		json_push_text(
			notes,
			"It has no ipi:ipi_send_cpumask event either; unless that was recorded, calls to"
			" several CPUs at once are missing.");
}

/* N_FEATURES for an event that is of no use without others. */
static enum feature feature_shown_by(const struct event_spec *spec)
{
	switch (spec->type) {
	case EVENT_SWITCH:
		/* Switches alone give no sent hit its cost. */
		return FEATURE_PREEMPTIONS;
	case EVENT_IRQ_ENTRY:
		return spec->handler ? N_FEATURES : spec->feature;
	case EVENT_SOFTIRQ_ENTRY:
	case EVENT_HRTIMER_ENTRY:
	case EVENT_NMI:
		return spec->feature;
	default:
		return feature_is_local(spec->feature) ? N_FEATURES : spec->feature;
	}
}

bool dialect_keep_to_recorded(struct dialect *dialect, const struct event_set *recorded, json_object *notes)
{
	bool had_events[N_FEATURES] = { 0 };

	EVENT_SPEC_FOREACH (spec)
		if (event_set_has(recorded, spec) && feature_shown_by(spec) != N_FEATURES)
			had_events[feature_shown_by(spec)] = true;
	if (!had_events[FEATURE_SENDS] && !had_events[FEATURE_CALLS_WITHOUT_IPI])
		return false;
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (!had_events[feature] && feature != FEATURE_MODULES && feature != FEATURE_TIMELY_NAMES)
			features_turn_off(&dialect->capabilities.features, feature,
					  "the capture holds none of its events");
	if (!had_events[FEATURE_SENDS])
		json_push_text(notes,
			       "The capture has no send event, so it cannot tell which calls took an IPI;"
			       " record ipi:ipi_send_cpu and ipi:ipi_send_cpumask too.");
	if (!had_events[FEATURE_CALLS_WITHOUT_IPI])
		note_missing_calls(dialect, recorded, notes);
	return true;
}
