// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/decode/dialect.h"

#include <stdarg.h>

/* A CPU runs its own call at once. */
static bool drop_own_call(struct event *event)
{
	return event->target != event->cpu;
}

/* Plain calls have been seen by the probe on generic_exec_single(). */
static bool classify_queue_entry(struct event *event)
{
	enum {
		TYPE_MASK = 0xf0,
		TYPE_IRQ_WORK = 0x20,
		TYPE_WAKEUP = 0x30
	};
	uint64_t type = event->flags & TYPE_MASK;

	event->flags = type == TYPE_IRQ_WORK ? QUEUED_IRQ_WORK : type == TYPE_WAKEUP ? QUEUED_WAKEUP : 0;
	/* A wake-up's entry has no function: what was fetched is the next member of its task. */
	if (type == TYPE_WAKEUP)
		event->function = 0;
	return event->flags;
}

static bool aim_at_self(struct event *event)
{
	event->target = event->cpu;
	return true;
}

/* The tracer reports every interrupt. arm64 has one name for all its IPIs. */
static bool keep_ipi_noise(struct event *event)
{
	static const char *const names[] = { "call_function", "call_function_single", "reschedule",
					     "irq_work", "IPI" };

	FOREACH (name, names)
		if (event->name.size > strlen(*name) &&
		    memcmp(event->name.data, *name, strlen(*name) + 1) == 0)
			return true;
	return false;
}

/* clang-format off */
#define INTERRUPT(stem, its_vector) \
	{ "irq_vectors", stem "_entry", EVENT_INTERRUPT_ENTRY, FEATURE_COST, SCOPE_RUNNING_CPU, \
	  .vector = (its_vector), .optional = true }, \
	{ "irq_vectors", stem "_exit", EVENT_INTERRUPT_EXIT, FEATURE_COST, SCOPE_RUNNING_CPU, \
	  .vector = (its_vector), .optional = true }

#define PROBE(name, type, scope, definition) \
	"ipid", name, type, FEATURE_SENDS, scope, .unless = "ipi_send_cpumask", .probe = definition " callsite=$stack0:x64"

const struct event_spec event_specs[] = {
	{ "csd", "csd_queue_cpu", EVENT_QUEUE, FEATURE_CALLS_WITHOUT_IPI, SCOPE_TARGET,
	  .field = { [SLOT_TARGET] = "cpu", [SLOT_FUNCTION] = "func", [SLOT_CALLSITE] = "callsite", [SLOT_TOKEN] = "csd" } },
	{ "ipi", "ipi_send_cpu", EVENT_SEND, FEATURE_SENDS, SCOPE_TARGET, .optional = true,
	  .field = { [SLOT_TARGET] = "cpu", [SLOT_FUNCTION] = "callback", [SLOT_CALLSITE] = "callsite" } },
	{ "ipi", "ipi_send_cpumask", EVENT_SEND, FEATURE_SENDS, SCOPE_MASK, .optional = true,
	  .field = { [SLOT_MASK] = "cpumask", [SLOT_FUNCTION] = "callback", [SLOT_CALLSITE] = "callsite" } },

	/* A queue entry has its type at offset 8 and its function at 16, from Linux 5.8 on. */
	{ PROBE("call_many", EVENT_BROADCAST, SCOPE_EVERYWHERE, "smp_call_function_many_cond func=$arg2:x64"),
	  .field = { [SLOT_FUNCTION] = "func", [SLOT_CALLSITE] = "callsite" } },
	{ PROBE("call_single", EVENT_QUEUE, SCOPE_TARGET, "generic_exec_single target=$arg1:u32 func=+16($arg2):x64"),
	  .field = { [SLOT_TARGET] = "target", [SLOT_FUNCTION] = "func", [SLOT_CALLSITE] = "callsite" },
	  .adjust = drop_own_call },
	{ PROBE("queue_entry", EVENT_QUEUE, SCOPE_TARGET,
		"__smp_call_single_queue target=$arg1:u32 kind=+8($arg2):x32 func=+16($arg2):x64"),
	  .field = { [SLOT_TARGET] = "target", [SLOT_FUNCTION] = "func", [SLOT_CALLSITE] = "callsite", [SLOT_FLAGS] = "kind" },
	  .adjust = classify_queue_entry },
	{ PROBE("send_mask", EVENT_SEND, SCOPE_EVERYWHERE, "native_send_call_func_ipi"),
	  .field = { [SLOT_MASK] = "mask", [SLOT_CALLSITE] = "callsite" }, .vector = VECTOR_CALL },
	{ PROBE("send_single", EVENT_SEND, SCOPE_TARGET, "native_send_call_func_single_ipi target=$arg1:u32"),
	  .field = { [SLOT_TARGET] = "target", [SLOT_CALLSITE] = "callsite" }, .vector = VECTOR_CALL },
	{ PROBE("send_reschedule", EVENT_SEND, SCOPE_TARGET, "native_smp_send_reschedule target=$arg1:u32"),
	  .field = { [SLOT_TARGET] = "target", [SLOT_CALLSITE] = "callsite" }, .vector = VECTOR_RESCHEDULE },
	{ PROBE("send_irq_work", EVENT_SEND, SCOPE_RUNNING_CPU, "arch_irq_work_raise"),
	  .field = { [SLOT_CALLSITE] = "callsite" }, .vector = VECTOR_IRQ_WORK, .adjust = aim_at_self },

	/* arm64. Its ipi_raise repeats the send, and is left alone. */
	{ "ipi", "ipi_entry", EVENT_INTERRUPT_ENTRY, FEATURE_COST, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_TOKEN] = "reason" }, .unless = "call_function_entry", .names_vector = true },
	{ "ipi", "ipi_exit", EVENT_INTERRUPT_EXIT, FEATURE_COST, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_TOKEN] = "reason" }, .unless = "call_function_entry", .names_vector = true },
	INTERRUPT("call_function", VECTOR_CALL),
	INTERRUPT("call_function_single", VECTOR_CALL),
	INTERRUPT("reschedule", VECTOR_RESCHEDULE),
	INTERRUPT("irq_work", VECTOR_IRQ_WORK),
	{ "sched", "sched_switch", EVENT_SWITCH, FEATURE_COST, SCOPE_RUNNING_CPU, .optional = true,
	  .field = { [SLOT_TASK] = "next_pid", [SLOT_NAME] = "next_comm", [SLOT_OLD_NAME] = "prev_comm" } },
	{ "csd", "csd_function_entry", EVENT_FUNCTION_ENTRY, FEATURE_HANDLER_TIMES, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FUNCTION] = "func", [SLOT_TOKEN] = "csd" } },
	{ "csd", "csd_function_exit", EVENT_FUNCTION_EXIT, FEATURE_HANDLER_TIMES, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FUNCTION] = "func", [SLOT_TOKEN] = "csd" } },

	/* Silent until someone runs the osnoise or timerlat tracer. ipid never does: that would break rtla. */
	{ "osnoise", "irq_noise", EVENT_OSNOISE, FEATURE_OSNOISE, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FLAGS] = "duration", [SLOT_NAME] = "desc" }, .adjust = keep_ipi_noise },

	{ "task", "task_newtask", EVENT_FORK, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "pid", [SLOT_NAME] = "comm", [SLOT_FLAGS] = "clone_flags" } },
	{ "task", "task_rename", EVENT_RENAME, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "?pid", [SLOT_NAME] = "newcomm" } },
	{ "sched", "sched_process_exit", EVENT_EXIT, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE, .optional = true },
	{ "cgroup", "cgroup_attach_task", EVENT_CGROUP_MOVE, FEATURE_OWNERS, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "pid", [SLOT_NAME] = "dst_path", [SLOT_TOKEN] = "dst_root" } },
	{ "cgroup", "cgroup_notify_populated", EVENT_CGROUP_POPULATED, FEATURE_OWNERS, SCOPE_EVERYWHERE, .optional = true,
	  .field = { [SLOT_NAME] = "path", [SLOT_TOKEN] = "root", [SLOT_FLAGS] = "val" } },

	/* Not just on the watched CPUs: an item on any CPU can send to one. */
	{ "workqueue", "workqueue_queue_work", EVENT_WORK_QUEUE, FEATURE_WORK, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TOKEN] = "work", [SLOT_FUNCTION] = "function", [SLOT_TARGET] = "cpu" } },
	{ "workqueue", "workqueue_execute_start", EVENT_WORK_START, FEATURE_WORK, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_TOKEN] = "work", [SLOT_FUNCTION] = "function" } },
	{ "workqueue", "workqueue_execute_end", EVENT_WORK_END, FEATURE_WORK, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_TOKEN] = "work" } },
	{ "timer", "timer_start", EVENT_TIMER_START, FEATURE_DELAYED_WORK, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TOKEN] = "timer", [SLOT_FUNCTION] = "function" }, .only_function = "delayed_work_timer_fn" },
	{ "timer", "timer_expire_entry", EVENT_TIMER_EXPIRE, FEATURE_DELAYED_WORK, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TOKEN] = "timer", [SLOT_FUNCTION] = "function" }, .only_function = "delayed_work_timer_fn" },

	{ "ftrace", "kernel_stack", EVENT_STACK, FEATURE_STACKS, SCOPE_EVERYWHERE,
	  .field = { [SLOT_FLAGS] = "size", [SLOT_FRAMES] = "caller" } },
	{ "module", "module_load", EVENT_MODULE, FEATURE_MODULES, SCOPE_EVERYWHERE, .optional = true },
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
	{ "call_many", "kprobe", SEND_MARKS_QUEUED },
};

/* clang-format on */

const size_t n_event_specs = ARRAY_SIZE(event_specs);
_Static_assert(ARRAY_SIZE(event_specs) <= EVENT_SPECS_MAX, "struct dialect has a bit for each");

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
	struct tep_event *format = is_superseded(spec, formats)
					   ? NULL
					   : tep_find_event_by_name(formats, spec->system, spec->name);

	for (enum slot slot = 0; format && slot < N_SLOTS; slot++)
		if (spec->field[slot] && *spec->field[slot] != '?' && !event_spec_field(spec, format, slot))
			return NULL;
	return format;
}

static bool has_event(const struct dialect *dialect, const char *name)
{
	FOREACH (spec, event_specs)
		if (streq(spec->name, name) && dialect_has_event(dialect, spec))
			return true;
	return false;
}

bool dialect_choose_by_events(uint64_t present, struct dialect *ret)
{
	*ret = (struct dialect){ .present = present };
	FOREACH (dialect, dialects)
		if (!ret->name && has_event(ret, dialect->event)) {
			ret->name = dialect->name;
			ret->send_meaning = dialect->send_meaning;
		}
	return ret->name;
}

bool dialect_choose(struct tep_handle *formats, struct dialect *ret)
{
	uint64_t present = 0;

	FOREACH (spec, event_specs)
		present |= (uint64_t)(event_spec_find(spec, formats) != NULL) << (spec - event_specs);
	(void)dialect_choose_by_events(present, ret);
	FOREACH (spec, event_specs)
		if (!spec->optional && !is_superseded(spec, formats) && !dialect_has_event(ret, spec) &&
		    (!spec->probe || streq(ret->name, "kprobe")))
			features_turn_off(&ret->features, spec->feature, "there is no usable event %s:%s",
					  spec->system, spec->name);
	if (ret->send_meaning == SEND_QUEUES_OR_MARKS)
		features_turn_on(&ret->features, FEATURE_CALLS_WITHOUT_IPI);
	return ret->name;
}

enum vector vector_from_text(const char *text)
{
	if (strstr(text, "Function call"))
		return VECTOR_CALL;
	if (strstr(text, "Rescheduling"))
		return VECTOR_RESCHEDULE;
	return strstr(text, "IRQ work") ? VECTOR_IRQ_WORK : VECTOR_NONE;
}

void dialect_describe(const struct dialect *dialect, json_object *status)
{
	json_set_text(status, "dialect", dialect->name);
	json_set(status, "features", features_to_json(&dialect->features));
}
