// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/decode/event_formats.h"

struct tep_format_field *event_spec_field(const struct event_spec *spec, struct tep_event *format,
					  enum slot slot)
{
	const char *name = spec->field[slot];

	return name ? tep_find_field(format, name + (*name == '?')) : NULL;
}

static bool is_superseded(const struct event_spec *spec, struct tep_handle *formats)
{
	return spec->unless && tep_find_event_by_name(formats, NULL, spec->unless);
}

struct tep_event *event_spec_find(const struct event_spec *spec, struct tep_handle *formats)
{
	if (is_superseded(spec, formats))
		return NULL;

	struct tep_event *format = tep_find_event_by_name(formats, spec->system, spec->name);

	for (enum slot slot = 0; format && slot < N_SLOTS; slot++)
		if (spec->field[slot] && *spec->field[slot] != '?' && !event_spec_field(spec, format, slot))
			return NULL;
	return format;
}

bool dialect_choose(struct tep_handle *formats, struct dialect *dialect)
{
	struct features *features = &dialect->capabilities.features;

	dialect_clear(dialect);
	EVENT_SPEC_FOREACH (spec)
		if (event_spec_find(spec, formats))
			event_set_add(&dialect->present, spec);

	bool found = dialect_choose_by_events(dialect);

	EVENT_SPEC_FOREACH (spec)
		if (!spec->optional && !is_superseded(spec, formats) && !dialect_has_event(dialect, spec) &&
		    (!spec->probe || dialect_uses_probes(dialect)))
			features_turn_off(features, spec->feature, "there is no usable event %s:%s",
					  spec->system, spec->name);
	if (dialect->capabilities.send_meaning == SEND_QUEUES_OR_MARKS)
		features_turn_on(features, FEATURE_CALLS_WITHOUT_IPI);
	return found;
}
