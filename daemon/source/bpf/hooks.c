// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/hooks.h"

/* clang-format off */
#define TWINS(tracepoint, program) { tracepoint, program, HOOKS_ALWAYS, 0 }, { tracepoint, program "_twin", HOOKS_ALWAYS, 0 }
#define PAIR(stem, program, group) { stem "_entry", program "_entry", group, 0 }, { stem "_exit", program "_exit", group, 0 }
#define PLATFORM(stem) PAIR(#stem, #stem, HOOKS_NOISE),

/* A row's index is part of the layout: add rows at the end. */
const struct hook hooks[] = {
	TWINS("csd_queue_cpu", "queue"),
	TWINS("ipi_send_cpu", "send"),
	TWINS("ipi_send_cpumask", "send_mask"),
	{ "workqueue_queue_work", "work_queue", HOOKS_ALWAYS, 0 },
	{ "workqueue_execute_start", "work_start", HOOKS_ALWAYS, RECORD_WORK_START },
	{ "workqueue_execute_end", "work_end", HOOKS_ALWAYS, RECORD_WORK_END },
	{ "sched_kthread_work_queue_work", "kthread_work_queue", HOOKS_ALWAYS, 0 },
	{ "sched_kthread_work_execute_start", "kthread_work_start", HOOKS_ALWAYS, 0 },
	{ "sched_kthread_work_execute_end", "kthread_work_end", HOOKS_ALWAYS, 0 },
	{ "timer_start", "wheel_timer_start", HOOKS_ALWAYS, 0 },
	{ "timer_expire_entry", "wheel_timer_entry", HOOKS_ALWAYS, RECORD_WHEEL_TIMER_ENTRY },
	{ "sched_process_exit", "task_exit", HOOKS_ALWAYS, 0 },
	{ "cgroup_attach_task", "cgroup_move", HOOKS_ALWAYS, 0 },
	{ "module_load", "module_load", HOOKS_ALWAYS, 0 },

#ifdef __x86_64__
	PAIR("call_function", "call", HOOKS_COST),
	PAIR("call_function_single", "call", HOOKS_COST),
	PAIR("reschedule", "reschedule", HOOKS_COST),
	PAIR("irq_work", "irq_work", HOOKS_COST),
#else
	PAIR("ipi", "named_ipi", HOOKS_COST),
#endif
	PAIR("csd_function", "function", HOOKS_COST),
	{ "irq_noise", "osnoise", HOOKS_COST, 0 },
	{ "sched_switch", "task_switch", HOOKS_COST, 0 },
	{ "task_rename", "task_rename", HOOKS_COST, 0 },

	{ "sched_migrate_task", "task_migrate", HOOKS_NOISE, 0 },
	PAIR("irq_handler", "irq", HOOKS_NOISE),
	{ "softirq_raise", "softirq_raise", HOOKS_NOISE, 0 },
	PAIR("softirq", "softirq", HOOKS_NOISE),
	{ "hrtimer_start", "hrtimer_start", HOOKS_NOISE, 0 },
	{ "hrtimer_expire_entry", "hrtimer_entry", HOOKS_NOISE, RECORD_HRTIMER_ENTRY },
	{ "hrtimer_expire_exit", "hrtimer_exit", HOOKS_NOISE, 0 },
	{ "timer_expire_exit", "wheel_timer_exit", HOOKS_NOISE, 0 },
	{ "tick_stop", "tick_stop", HOOKS_NOISE, 0 },
#ifdef __x86_64__
	PLATFORM_INTERRUPTS(PLATFORM)
	{ "nmi_handler", "nmi", HOOKS_NOISE, 0 },
	{ "page_fault_user", "fault", HOOKS_NOISE, 0 },
#endif

	{ "kvm_entry", "guest_entry", HOOKS_KVM, 0 },
	{ "kvm_vcpu_wakeup", "guest_wait", HOOKS_KVM, 0 },
	{ "kvm_userspace_exit", "guest_wait", HOOKS_KVM, 0 },
	{ "kvm_exit", "guest_exit", HOOKS_KVM, 0 },
};
/* clang-format on */

const size_t n_hooks = ARRAY_SIZE(hooks);
_Static_assert(ARRAY_SIZE(hooks) <= HOOKS_MAX, "each has a place in struct shared");
