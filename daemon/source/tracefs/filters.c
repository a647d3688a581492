// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/filters.h"

/* The kernel takes less than a page. */
#define FILTER_MAX_BYTES 4000

static char *comparisons(const char *field, const struct cpuset *cpus)
{
	char *text = NULL;

	for (unsigned int first = cpuset_next(cpus, 0), last; first < CPUS_MAX;
	     first = cpuset_next(cpus, last + 1)) {
		for (last = first; cpuset_has(cpus, last + 1);)
			last++;
		append(&text, "%s(%s >= %u && %s <= %u)", text ? " || " : "", field, first, field, last);
	}
	return text;
}

char *filter_for(const struct event_spec *spec, const struct cpuset *cpus, enum filter_form form)
{
	const char *field = spec->scope == SCOPE_RUNNING_CPU
				    ? "CPU"
				    : spec->field[spec->scope == SCOPE_MASK ? SLOT_MASK : SLOT_TARGET];
	AUTO(string) list = cpuset_format(cpus);
	AUTO(string) text = NULL;

	if (form == FILTER_ALWAYS)
		text = xstrdup("common_pid >= 0");
	/* For one CPU a comparison is as cheap, and a mask is rare enough to need no filter. */
	else if (form == FILTER_CPU_LIST && cpuset_count(cpus) > 1)
		text = xasprintf("%s & CPUS{%s}", field, list);
	else if (form == FILTER_COMPARISONS && spec->scope != SCOPE_MASK)
		text = comparisons(field, cpus);
	return text && strlen(text) <= FILTER_MAX_BYTES ? TAKE(text) : NULL;
}

char *stack_trigger_for(const struct event_spec *spec, const struct cpuset *cpus, enum filter_form form,
			uint64_t queue_handler)
{
	struct event_spec aimed = *spec;

	if (spec->type == EVENT_WORK_QUEUE)
		aimed.scope = SCOPE_TARGET;

	AUTO(string) filter =
		aimed.scope == SCOPE_EVERYWHERE ? xstrdup("common_pid >= 0") : filter_for(&aimed, cpus, form);
	char *trigger = filter ? xasprintf("stacktrace if (%s)", filter) : NULL;

	/* The send of a queued call would repeat the stack of its queue event. */
	if (trigger && spec->type == EVENT_SEND && spec->field[SLOT_FUNCTION] && queue_handler)
		append(&trigger, " && %s != 0x%" PRIx64, spec->field[SLOT_FUNCTION], queue_handler);
	return trigger;
}
