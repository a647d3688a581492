// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/interrupt_stacks.h"

#include "daemon/analysis/functions.h"
#include "daemon/core/event.h"

static bool is_among(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (after_prefix(name, *prefixes))
			return true;
	return false;
}

/* Each calls whatever was registered with it. */
static bool is_dispatcher(const char *name)
{
	static const char *const prefixes[] = { "__hrtimer_run_queues",
						"__run_hrtimer",
						"call_timer_fn",
						"__handle_irq_event_percpu",
						"handle_percpu_devid_irq",
						"tasklet_action_common",
						"irq_work_single",
						"irq_work_run_list",
						"__flush_smp_call_function_queue",
						"handle_softirqs",
						"__do_softirq",
						"nmi_handle",
						NULL };

	return is_among(name, prefixes);
}

/* A callback that ends with a jump to one of these has left the stack, and must not be taken for it. */
static bool is_last_step(const char *name)
{
	static const char *const prefixes[] = {
		"try_to_wake_up",   "wake_up_",          "__wake_up",  "swake_up",
		"complete",         "__queue_work",      "queue_work", "queue_delayed_work",
		"mod_timer",        "__mod_timer",       "add_timer",  "irq_work_queue",
		"__irq_work_queue", "smp_call_function", "[unknown]",  NULL
	};

	return is_among(name, prefixes) || is_dispatcher(name);
}

/* As the hits of a CPU that records them are named. */
static const char *usual_name(const char *function)
{
	FOREACH (softirq, softirqs)
		if (streq(function, softirq->function))
			return softirq->name;
	return function_role(function) == ROLE_TICK ? FUNCTION_TICK : function;
}

const char *interrupt_in_stack(struct names *names, const char *stack)
{
	AUTO(string) copy = xstrdup(stack);
	char *rest = copy;

	for (const char *called = strsep(&rest, ";"), *caller; (caller = strsep(&rest, ";")); called = caller)
		if (is_dispatcher(caller) && !is_last_step(called))
			return names_intern(names, usual_name(called));
	return NULL;
}
