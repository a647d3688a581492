// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/dialect.h"

#include <stdarg.h>

/* clang-format off */
#define INTERRUPT(stem, its_vector, is_optional) \
	{ "irq_vectors", stem "_entry", EVENT_INTERRUPT_ENTRY, FEATURE_COST, SCOPE_RUNNING_CPU, \
	  .vector = (its_vector), .optional = (is_optional) }, \
	{ "irq_vectors", stem "_exit", EVENT_INTERRUPT_EXIT, FEATURE_COST, SCOPE_RUNNING_CPU, \
	  .vector = (its_vector), .optional = (is_optional) }

const struct event_spec event_specs[] = {
	{ "csd", "csd_queue_cpu", EVENT_QUEUE, FEATURE_CALLS_WITHOUT_IPI, SCOPE_TARGET,
	  .field = { [SLOT_TARGET] = "cpu", [SLOT_FUNCTION] = "func", [SLOT_CALLSITE] = "callsite", [SLOT_TOKEN] = "csd" } },
	{ "ipi", "ipi_send_cpu", EVENT_SEND, FEATURE_SENDS, SCOPE_TARGET, .optional = true,
	  .field = { [SLOT_TARGET] = "cpu", [SLOT_FUNCTION] = "callback", [SLOT_CALLSITE] = "callsite" } },
	{ "ipi", "ipi_send_cpumask", EVENT_SEND, FEATURE_SENDS, SCOPE_MASK, .optional = true,
	  .field = { [SLOT_MASK] = "cpumask", [SLOT_FUNCTION] = "callback", [SLOT_CALLSITE] = "callsite" } },

	INTERRUPT("call_function", VECTOR_CALL, false),
	INTERRUPT("call_function_single", VECTOR_CALL, false),
	INTERRUPT("reschedule", VECTOR_RESCHEDULE, false),
	INTERRUPT("irq_work", VECTOR_IRQ_WORK, true),
	{ "sched", "sched_switch", EVENT_SWITCH, FEATURE_COST, SCOPE_RUNNING_CPU, .optional = true,
	  .field = { [SLOT_TASK] = "next_pid", [SLOT_NAME] = "next_comm", [SLOT_OLD_NAME] = "prev_comm" } },
	{ "csd", "csd_function_entry", EVENT_FUNCTION_ENTRY, FEATURE_HANDLER_TIMES, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FUNCTION] = "func", [SLOT_TOKEN] = "csd" } },
	{ "csd", "csd_function_exit", EVENT_FUNCTION_EXIT, FEATURE_HANDLER_TIMES, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FUNCTION] = "func", [SLOT_TOKEN] = "csd" } },

	{ "task", "task_newtask", EVENT_FORK, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "pid", [SLOT_NAME] = "comm", [SLOT_FLAGS] = "clone_flags" } },
	{ "task", "task_rename", EVENT_RENAME, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "?pid", [SLOT_NAME] = "newcomm" } },
	{ "sched", "sched_process_exit", EVENT_EXIT, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE, .optional = true },
};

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
};

static const struct {
	const char *name;
	const char *consequence;
} features[N_FEATURES] = {
	[FEATURE_COST] = { "cost", "no victim and no times" },
	[FEATURE_HANDLER_TIMES] = { "handler_times", "calls served by one interrupt share it equally" },
	[FEATURE_CALLS_WITHOUT_IPI] = { "calls_without_ipi", "calls that needed no IPI are not seen" },
	[FEATURE_SENDS] = { "sends", "no IPI is seen" },
	[FEATURE_TASK_NAMES] = { "task_names", "a task goes by one name, even if it had several" },
};
/* clang-format on */

const size_t n_event_specs = ARRAY_SIZE(event_specs);

struct tep_format_field *event_spec_field(const struct event_spec *spec, struct tep_event *format,
					  enum slot slot)
{
	const char *name = spec->field[slot];

	return name ? tep_find_field(format, name + (*name == '?')) : NULL;
}

struct tep_event *event_spec_find(const struct event_spec *spec, struct tep_handle *formats)
{
	struct tep_event *format = tep_find_event_by_name(formats, spec->system, spec->name);

	for (enum slot slot = 0; format && slot < N_SLOTS; slot++)
		if (spec->field[slot] && *spec->field[slot] != '?' && !event_spec_field(spec, format, slot))
			return NULL;
	return format;
}

void dialect_turn_off(struct dialect *dialect, enum feature feature, const char *format, ...)
{
	char cause[80];
	va_list arguments;

	if (!dialect_has(dialect, feature))
		return;
	va_start(arguments, format);
	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	(void)snprintf(dialect->missing[feature], sizeof(dialect->missing[feature]), "%s: %s", cause,
		       features[feature].consequence);
}

static bool has_event(struct tep_handle *formats, const char *name)
{
	FOREACH (spec, event_specs)
		if (streq(spec->name, name) && event_spec_find(spec, formats))
			return true;
	return false;
}

bool dialect_choose(struct tep_handle *formats, struct dialect *ret)
{
	*ret = (struct dialect){ 0 };
	FOREACH (dialect, dialects)
		if (!ret->name && has_event(formats, dialect->event)) {
			ret->name = dialect->name;
			ret->send_meaning = dialect->send_meaning;
		}
	FOREACH (spec, event_specs)
		if (!spec->optional && !event_spec_find(spec, formats))
			dialect_turn_off(ret, spec->feature, "there is no usable event %s:%s", spec->system,
					 spec->name);
	return ret->name;
}

void dialect_describe(const struct dialect *dialect, json_object *status)
{
	json_set_text(status, "dialect", dialect->name);

	json_object *all = json_set(status, "features", json_new_object());

	for (enum feature feature = 0; feature < N_FEATURES; feature++) {
		json_object *one = json_set(all, features[feature].name, json_new_object());

		json_set_bool(one, "available", dialect_has(dialect, feature));
		if (!dialect_has(dialect, feature))
			json_set_text(one, "reason", dialect->missing[feature]);
	}
}
