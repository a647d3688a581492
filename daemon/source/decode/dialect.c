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
	{ "ipi_raise", "raise", SEND_MARKS_QUEUED },
	{ "call_many", "kprobe", SEND_MARKS_QUEUED },
};

void dialect_clear(struct dialect *dialect)
{
	event_set_clear(&dialect->present);
	*dialect = (struct dialect){ 0 };
}

bool event_set_has_name(const struct event_set *set, const char *name)
{
	EVENT_SPEC_FOREACH (spec)
		if (streq(spec->name, name) && event_set_has(set, spec))
			return true;
	return false;
}

bool dialect_choose_by_events(struct dialect *dialect)
{
	FOREACH (known, dialects)
		if (event_set_has_name(&dialect->present, known->event)) {
			dialect->capabilities = (struct capabilities){ .dialect = known->name,
								       .send_meaning = known->send_meaning };
			return true;
		}
	dialect->capabilities = (struct capabilities){ .dialect = "none" };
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
	if (!event_set_has_name(recorded, "ipi_send_cpumask") && !event_set_has_name(recorded, "ipi_raise") &&
	    event_set_has_name(recorded, "ipi_send_cpu"))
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
	case EVENT_SOFTIRQ_NOISE:
	case EVENT_NMI_NOISE:
	case EVENT_TASK_NOISE:
		return spec->feature;
	default:
		return feature_is_local(spec->feature) ? N_FEATURES : spec->feature;
	}
}

bool event_set_has_type(const struct event_set *set, enum event_type type)
{
	EVENT_SPEC_FOREACH (spec)
		if (spec->type == type && event_set_has(set, spec))
			return true;
	return false;
}

/* The receiving side tells of the same IPIs and calls, though not of their senders. */
static void add_what_arrivals_show(const struct event_set *recorded, bool shown[N_FEATURES])
{
	bool has_noise = event_set_has_type(recorded, EVENT_OSNOISE),
	     has_calls = event_set_has_type(recorded, EVENT_FUNCTION_ENTRY);

	shown[FEATURE_SENDS] =
		event_set_has_type(recorded, EVENT_INTERRUPT_ENTRY) || (has_noise && !has_calls);
	shown[FEATURE_CALLS_WITHOUT_IPI] = has_calls;
	shown[FEATURE_TIMERS] = shown[FEATURE_IRQS] = has_noise;
	shown[FEATURE_COST] = has_noise;
}

bool dialect_keep_to_recorded(struct dialect *dialect, const struct event_set *recorded, json_object *notes)
{
	struct features *features = &dialect->capabilities.features;
	bool had_events[N_FEATURES] = { 0 }, shown[N_FEATURES] = { 0 };

	EVENT_SPEC_FOREACH (spec)
		if (event_set_has(recorded, spec) && feature_shown_by(spec) != N_FEATURES)
			had_events[feature_shown_by(spec)] = true;
	add_what_arrivals_show(recorded, shown);
	features_turn_off(features, FEATURE_POD_NAMES, "a capture is without the kubelet's files");
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (shown[feature])
			features_turn_on(features, feature);
		else if (!had_events[feature] && feature != FEATURE_MODULES && feature != FEATURE_VM_NAMES &&
			 feature != FEATURE_TIMELY_NAMES)
			features_turn_off(features, feature, "the capture holds none of its events");
	if (event_set_has_type(recorded, EVENT_WORK_END) && !event_set_has_type(recorded, EVENT_SWITCH))
		json_push_text(
			notes,
			"Without sched:sched_switch, a work item's cost includes any time that it slept.");
	if (!had_events[FEATURE_SENDS] && !had_events[FEATURE_CALLS_WITHOUT_IPI]) {
		bool has_arrivals = shown[FEATURE_SENDS] || shown[FEATURE_CALLS_WITHOUT_IPI];

		json_push_text(notes, "%s, record every CPU with `" RECORD_COMMAND "`.",
			       has_arrivals ? "The capture has only the receiving side. To see who sent them"
					    : "To see IPIs too");
		return has_arrivals;
	}
	if (!had_events[FEATURE_SENDS] && !shown[FEATURE_SENDS])
		json_push_text(notes,
			       "The capture has no send event, so it cannot tell which calls took an IPI;"
			       " record ipi:ipi_send_cpu and ipi:ipi_send_cpumask too.");
	if (!had_events[FEATURE_CALLS_WITHOUT_IPI] && !shown[FEATURE_CALLS_WITHOUT_IPI])
		note_missing_calls(dialect, recorded, notes);
	return true;
}
