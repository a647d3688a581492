// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/decode/event_table.h"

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

static bool has_name(const struct event *event, const char *name)
{
	return event->name.size > strlen(name) && memcmp(event->name.data, name, strlen(name) + 1) == 0;
}

/* arm64 has one name for all its IPIs. The number is an IRQ's for a device, and otherwise a vector's. */
static bool classify_noise(struct event *event)
{
	static const struct {
		const char *name;
		enum vector vector;
	} known[] = { { "call_function", VECTOR_CALL },    { "call_function_single", VECTOR_CALL },
		      { "reschedule", VECTOR_RESCHEDULE }, { "irq_work", VECTOR_IRQ_WORK },
		      { "IPI", VECTOR_ANY_IPI },           { "local_timer", VECTOR_TIMER },
		      { "arch_timer", VECTOR_TIMER },      { "thermal_apic", VECTOR_NONE },
		      { "threshold_apic", VECTOR_NONE },   { "deferred_error", VECTOR_NONE },
		      { "spurious_apic", VECTOR_NONE },    { "error_apic", VECTOR_NONE },
		      { "x86_platform_ipi", VECTOR_NONE } };

	FOREACH (one, known)
		if (has_name(event, one->name)) {
			event->vector = one->vector;
			event->token = IRQ_NONE;
		}
	return true;
}

bool event_is_ipi_noise(struct event *event)
{
	return classify_noise(event) && vector_is_ipi(event->vector);
}

/* Neither the idle task nor the tracer's own thread is in anyone's way. */
static bool is_other_task(struct event *event)
{
	static const char *const tracers[] = { "osnoise/", "timerlat/", "timerlatu/" };

	FOREACH (name, tracers)
		if (event->name.size > strlen(*name) && memcmp(event->name.data, *name, strlen(*name)) == 0)
			return false;
	return event->task;
}

static bool mark_as_echo(struct event *event)
{
	event->detail = SEND_IS_ECHO;
	return true;
}

/* On arm64 these are numbered interrupts like a device's. */
bool event_classify_handler(struct event *event)
{
	if (has_name(event, "arch_timer"))
		event->vector = VECTOR_TIMER;
	else if (has_name(event, "IPI"))
		event->vector = VECTOR_ANY_IPI;
	return true;
}

/* A trace's text has the name in place of the bit. One that is new has a bit that nothing knows. */
static bool read_dependency(struct event *event)
{
	size_t bit = 0;

	if (event->name.size <= 1 || has_name(event, "NONE"))
		return true;
	while (bit < N_TICK_DEPENDENCIES && !has_name(event, tick_dependencies[bit]))
		bit++;
	event->flags = UINT64_C(1) << bit;
	return true;
}

/* A trace's text has the reason's name or, if it is raw, its number. */
static bool classify_exit(struct event *event)
{
	static const struct {
		uint64_t isa, reason;
		const char *name;
	} halts[] = {
		{ 1, 12, "HLT" }, { 2, 0x78, "hlt" }, { 2, 0x78, "EXIT_HLT" }, { 2, 0xa6, "idle-halt" }
	};
	uint64_t reason = event->name.size > 1 ? strtoull(event->name.data, NULL, 0) : event->flags;
	bool is_halt = false;

	FOREACH (halt, halts)
		is_halt |=
			has_name(event, halt->name) || (event->detail == halt->isa && reason == halt->reason);
	event->detail = is_halt ? EXIT_IS_HALT : 0;
	return true;
}

/* clang-format off */
#define PLATFORM(stem, its_feature, its_vector, name) \
	{ "irq_vectors", stem "_entry", EVENT_IRQ_ENTRY, its_feature, SCOPE_NOISE, \
	  .vector = (its_vector), .handler = (name), .optional = true }, \
	{ "irq_vectors", stem "_exit", EVENT_IRQ_EXIT, its_feature, SCOPE_NOISE, .handler = (name), .optional = true }
#define INTERRUPT(stem, its_vector) \
	{ "irq_vectors", stem "_entry", EVENT_INTERRUPT_ENTRY, FEATURE_COST, SCOPE_RUNNING_CPU, \
	  .vector = (its_vector), .optional = true }, \
	{ "irq_vectors", stem "_exit", EVENT_INTERRUPT_EXIT, FEATURE_COST, SCOPE_RUNNING_CPU, \
	  .vector = (its_vector), .optional = true }

#define PROBE(name, type, scope, definition) \
	"ipid", name, type, FEATURE_SENDS, scope, .unless = "ipi_send_cpumask", .probe = definition " callsite=$stack0:x64"

const struct event_spec event_specs[] = {
	{ "csd", "csd_queue_cpu", EVENT_QUEUE, FEATURE_CALLS_WITHOUT_IPI, SCOPE_TARGET,
	  .field = { [SLOT_TARGET] = "cpu", [SLOT_FUNCTION] = "func", [SLOT_CALLSITE] = "callsite", [SLOT_TOKEN] = "csd" },
	  .printed = { "cpu=%T callsite=%C func=%F csd=%K" } },
	{ "ipi", "ipi_send_cpu", EVENT_SEND, FEATURE_SENDS, SCOPE_TARGET, .optional = true,
	  .field = { [SLOT_TARGET] = "cpu", [SLOT_FUNCTION] = "callback", [SLOT_CALLSITE] = "callsite" },
	  .printed = { "cpu=%T callsite=%C callback=%F" } },
	{ "ipi", "ipi_send_cpumask", EVENT_SEND, FEATURE_SENDS, SCOPE_MASK, .optional = true,
	  .field = { [SLOT_MASK] = "cpumask", [SLOT_FUNCTION] = "callback", [SLOT_CALLSITE] = "callsite" },
	  .printed = { "cpumask=%M callsite=%C callback=%F" } },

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

	/* arm64. */
	{ "ipi", "ipi_raise", EVENT_SEND, FEATURE_SENDS, SCOPE_CAPTURES, .optional = true,
	  .field = { [SLOT_MASK] = "target_cpus", [SLOT_TOKEN] = "reason" }, .names_vector = true, .adjust = mark_as_echo,
	  .printed = { "target_mask=%M (%N)" } },
	{ "ipi", "ipi_entry", EVENT_INTERRUPT_ENTRY, FEATURE_COST, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_TOKEN] = "reason" }, .unless = "call_function_entry", .names_vector = true,
	  .printed = { "(%N)" } },
	{ "ipi", "ipi_exit", EVENT_INTERRUPT_EXIT, FEATURE_COST, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_TOKEN] = "reason" }, .unless = "call_function_entry", .names_vector = true,
	  .printed = { "(%N)" } },
	INTERRUPT("call_function", VECTOR_CALL),
	INTERRUPT("call_function_single", VECTOR_CALL),
	INTERRUPT("reschedule", VECTOR_RESCHEDULE),
	INTERRUPT("irq_work", VECTOR_IRQ_WORK),
	{ "sched", "sched_switch", EVENT_SWITCH, FEATURE_COST, SCOPE_RUNNING_CPU, .optional = true,
	  .field = { [SLOT_TASK] = "next_pid", [SLOT_NAME] = "next_comm", [SLOT_OLD_NAME] = "prev_comm",
		     [SLOT_FLAGS] = "prev_state", [SLOT_TOKEN] = "?prev_prio", [SLOT_DETAIL] = "?next_prio" },
	  /* The second is from libtraceevent's plug-in, and the third is raw. */
	  .printed = { "prev_comm=%O prev_pid=%d prev_prio=%k prev_state=%S ==> next_comm=%N next_pid=%P next_prio=%V",
		       "%O:%d [%k] %S ==> %N:%P [%V",
		       "prev_comm=%O prev_pid=%d prev_prio=%k prev_state=%D next_comm=%N next_pid=%P next_prio=%V" } },
	{ "csd", "csd_function_entry", EVENT_FUNCTION_ENTRY, FEATURE_HANDLER_TIMES, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FUNCTION] = "func", [SLOT_TOKEN] = "csd" },
	  .printed = { "func=%F, csd=%K", "func=%F csd=%K" } },
	{ "csd", "csd_function_exit", EVENT_FUNCTION_EXIT, FEATURE_HANDLER_TIMES, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FUNCTION] = "func", [SLOT_TOKEN] = "csd" },
	  .printed = { "func=%F, csd=%K", "func=%F csd=%K" } },

	/* Silent until someone runs the osnoise or timerlat tracer. ipid never does: that would break rtla. */
	{ "osnoise", "irq_noise", EVENT_OSNOISE, FEATURE_OSNOISE, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_FLAGS] = "duration", [SLOT_NAME] = "desc", [SLOT_TOKEN] = "?vector" }, .adjust = classify_noise,
	  .printed = { "%N:%k start %w duration %D ns" } },
	{ "osnoise", "softirq_noise", EVENT_SOFTIRQ_NOISE, FEATURE_SOFTIRQS, SCOPE_CAPTURES, .optional = true,
	  .field = { [SLOT_FLAGS] = "duration", [SLOT_TOKEN] = "vector" }, .printed = { "%_:%k start %w duration %D ns" } },
	{ "osnoise", "nmi_noise", EVENT_NMI_NOISE, FEATURE_NMIS, SCOPE_CAPTURES, .optional = true,
	  .field = { [SLOT_FLAGS] = "duration" }, .printed = { "start %w duration %D ns" } },
	{ "osnoise", "thread_noise", EVENT_TASK_NOISE, FEATURE_PREEMPTIONS, SCOPE_CAPTURES, .optional = true,
	  .field = { [SLOT_FLAGS] = "duration", [SLOT_NAME] = "comm", [SLOT_TASK] = "pid" }, .adjust = is_other_task,
	  .printed = { "%N:%P start %w duration %D ns" } },

	{ "task", "task_newtask", EVENT_FORK, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "pid", [SLOT_NAME] = "comm", [SLOT_FLAGS] = "clone_flags" },
	  .printed = { "pid=%P comm=%N clone_flags=%X oom" } },
	{ "task", "task_rename", EVENT_RENAME, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "?pid", [SLOT_NAME] = "newcomm", [SLOT_OLD_NAME] = "oldcomm" },
	  .printed = { "pid=%P oldcomm=%_ newcomm=%N oom_score_adj=", "oldcomm=%O newcomm=%N oom_score_adj=" } },
	{ "sched", "sched_process_exit", EVENT_EXIT, FEATURE_TASK_NAMES, SCOPE_EVERYWHERE, .optional = true,
	  .field = { [SLOT_NAME] = "?comm" },
	  .printed = { "comm=%N pid=", "" } },
	{ "cgroup", "cgroup_attach_task", EVENT_CGROUP_MOVE, FEATURE_OWNERS, SCOPE_EVERYWHERE,
	  .field = { [SLOT_TASK] = "pid", [SLOT_NAME] = "dst_path", [SLOT_TOKEN] = "dst_root" },
	  .printed = { "dst_root=%k dst_id=%d dst_level=%d dst_path=%G pid=%P comm=" } },
	{ "cgroup", "cgroup_notify_populated", EVENT_CGROUP_POPULATED, FEATURE_OWNERS, SCOPE_EVERYWHERE, .optional = true,
	  .field = { [SLOT_NAME] = "path", [SLOT_TOKEN] = "root", [SLOT_FLAGS] = "val" },
	  .printed = { "root=%k id=%d level=%d path=%G val=%D" } },

	/* Not just on the watched CPUs: an item on any CPU can send to one. */
	{ "workqueue", "workqueue_queue_work", EVENT_WORK_QUEUE, FEATURE_WORK, SCOPE_EVERYWHERE, .late = true,
	  .field = { [SLOT_TOKEN] = "work", [SLOT_FUNCTION] = "function", [SLOT_TARGET] = "cpu" },
	  .printed = { "work struct=%K function=%F workqueue=%_ req_cpu=%d cpu=%T",
		       "work=%K function=%F workqueue=%_ req_cpu=%d cpu=%T" } },
	{ "workqueue", "workqueue_execute_start", EVENT_WORK_START, FEATURE_WORK, SCOPE_KWORKERS, .late = true,
	  .field = { [SLOT_TOKEN] = "work", [SLOT_FUNCTION] = "function" },
	  .printed = { "work struct %K: function %F", "work=%K function=%F" } },
	{ "workqueue", "workqueue_execute_end", EVENT_WORK_END, FEATURE_WORK, SCOPE_KWORKERS, .late = true,
	  .field = { [SLOT_TOKEN] = "work" },
	  .printed = { "work struct %K", "work=%K" } },
	{ "sched", "sched_kthread_work_queue_work", EVENT_KTHREAD_WORK_QUEUE, FEATURE_KTHREAD_WORK, SCOPE_EVERYWHERE, .late = true,
	  .field = { [SLOT_TOKEN] = "work" }, .printed = { "work struct=%K" } },
	{ "sched", "sched_kthread_work_execute_start", EVENT_KTHREAD_WORK_START, FEATURE_KTHREAD_WORK, SCOPE_KWORKERS, .late = true,
	  .field = { [SLOT_TOKEN] = "work", [SLOT_FUNCTION] = "function" }, .printed = { "work struct %K: function %F" } },
	{ "sched", "sched_kthread_work_execute_end", EVENT_KTHREAD_WORK_END, FEATURE_KTHREAD_WORK, SCOPE_KWORKERS, .late = true,
	  .field = { [SLOT_TOKEN] = "work" }, .printed = { "work struct %K" } },
	{ "timer", "timer_start", EVENT_TIMER_START, FEATURE_DELAYED_WORK, SCOPE_EVERYWHERE, .late = true,
	  .field = { [SLOT_TOKEN] = "timer", [SLOT_FUNCTION] = "function" }, .only_function = "delayed_work_timer_fn",
	  .printed = { "timer=%K function=%F" } },
	{ "timer", "timer_expire_entry", EVENT_TIMER_EXPIRE, FEATURE_DELAYED_WORK, SCOPE_EVERYWHERE, .late = true,
	  .field = { [SLOT_TOKEN] = "timer", [SLOT_FUNCTION] = "function" }, .only_function = "delayed_work_timer_fn",
	  .printed = { "timer=%K function=%F" } },

	{ "ftrace", "kernel_stack", EVENT_STACK, FEATURE_STACKS, SCOPE_EVERYWHERE,
	  .field = { [SLOT_FLAGS] = "size", [SLOT_FRAMES] = "caller" } },
	{ "module", "module_load", EVENT_MODULE, FEATURE_MODULES, SCOPE_EVERYWHERE, .late = true, .optional = true },

	/* It happens on whichever CPU does the moving, and ends the wait of a task that was preempted. */
	{ "sched", "sched_migrate_task", EVENT_MIGRATE, FEATURE_PREEMPTIONS, SCOPE_TARGET,
	  .field = { [SLOT_TASK] = "pid", [SLOT_TARGET] = "orig_cpu" },
	  .printed = { "comm=%_ pid=%P prio=%d orig_cpu=%T dest_cpu=" } },
	{ "irq", "irq_handler_entry", EVENT_IRQ_ENTRY, FEATURE_IRQS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "irq", [SLOT_NAME] = "name" }, .adjust = event_classify_handler,
	  .printed = { "irq=%k name=%G" } },
	{ "irq", "irq_handler_exit", EVENT_IRQ_EXIT, FEATURE_IRQS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "irq" }, .printed = { "irq=%k" } },
	PLATFORM("local_timer", FEATURE_TIMERS, VECTOR_TIMER, "Local timer interrupts"),
	PLATFORM("thermal_apic", FEATURE_IRQS, VECTOR_NONE, "Thermal event interrupts"),
	PLATFORM("threshold_apic", FEATURE_IRQS, VECTOR_NONE, "Threshold APIC interrupts"),
	PLATFORM("deferred_error_apic", FEATURE_IRQS, VECTOR_NONE, "Deferred Error APIC interrupts"),
	PLATFORM("spurious_apic", FEATURE_IRQS, VECTOR_NONE, "Spurious interrupts"),
	PLATFORM("x86_platform_ipi", FEATURE_IRQS, VECTOR_NONE, "Platform interrupts"),
	{ "irq", "softirq_raise", EVENT_SOFTIRQ_RAISE, FEATURE_SOFTIRQS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "vec" }, .printed = { "vec=%k" } },
	{ "irq", "softirq_entry", EVENT_SOFTIRQ_ENTRY, FEATURE_SOFTIRQS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "vec" }, .printed = { "vec=%k" } },
	{ "irq", "softirq_exit", EVENT_SOFTIRQ_EXIT, FEATURE_SOFTIRQS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "vec" }, .printed = { "vec=%k" } },
	{ "timer", "hrtimer_start", EVENT_CALLBACK_ARM, FEATURE_TIMERS, SCOPE_NOISE, .optional = true,
	  .field = { [SLOT_TOKEN] = "hrtimer", [SLOT_FUNCTION] = "function" }, .printed = { "hrtimer=%K function=%F" } },
	{ "timer", "hrtimer_expire_entry", EVENT_HRTIMER_ENTRY, FEATURE_TIMERS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "hrtimer", [SLOT_FUNCTION] = "function" },
	  /* The second is from libtraceevent's plug-in. */
	  .printed = { "hrtimer=%K function=%F", "hrtimer=%K now=%d function=%F" } },
	{ "timer", "hrtimer_expire_exit", EVENT_CALLBACK_EXIT, FEATURE_TIMERS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "hrtimer" }, .printed = { "hrtimer=%K" } },
	{ "timer", "timer_start", EVENT_CALLBACK_ARM, FEATURE_TIMERS, SCOPE_NOISE, .optional = true,
	  .field = { [SLOT_TOKEN] = "timer", [SLOT_FUNCTION] = "function" }, .printed = { "timer=%K function=%F" } },
	{ "timer", "timer_expire_entry", EVENT_WHEEL_TIMER_ENTRY, FEATURE_TIMERS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "timer", [SLOT_FUNCTION] = "function" }, .printed = { "timer=%K function=%F" } },
	{ "timer", "timer_expire_exit", EVENT_CALLBACK_EXIT, FEATURE_TIMERS, SCOPE_NOISE,
	  .field = { [SLOT_TOKEN] = "timer" }, .printed = { "timer=%K" } },
	/* A kernel that never stops its tick has none. */
	{ "timer", "tick_stop", EVENT_TICK_STOP, FEATURE_TIMERS, SCOPE_NOISE, .optional = true,
	  .field = { [SLOT_FLAGS] = "dependency" }, .adjust = read_dependency, .printed = { "success=%d dependency=%N" } },
	/* x86. The entry is switched on first, as hits wait for it once they have seen an exit. */
	{ "kvm", "kvm_entry", EVENT_GUEST_ENTRY, FEATURE_VM_EXITS, SCOPE_GUESTS, .optional = true,
	  .field = { [SLOT_TOKEN] = "vcpu_id" }, .printed = { "vcpu %k", "vcpu_id=%k" } },
	{ "kvm", "kvm_vcpu_wakeup", EVENT_GUEST_WAIT, FEATURE_VM_EXITS, SCOPE_GUESTS, .optional = true },
	{ "kvm", "kvm_userspace_exit", EVENT_GUEST_WAIT, FEATURE_VM_EXITS, SCOPE_GUESTS, .optional = true },
	{ "kvm", "kvm_exit", EVENT_GUEST_EXIT, FEATURE_VM_EXITS, SCOPE_GUESTS, .optional = true,
	  .field = { [SLOT_TOKEN] = "vcpu_id", [SLOT_FLAGS] = "exit_reason", [SLOT_DETAIL] = "isa" }, .adjust = classify_exit,
	  /* The second is from libtraceevent's plug-in, and the third is raw. */
	  .printed = { "vcpu %k reason %N rip ", "reason %N rip ", "exit_reason=%N guest_rip=%w isa=%V" } },
	/* On arm64 an NMI is a numbered interrupt. */
	{ "nmi", "nmi_handler", EVENT_NMI, FEATURE_NMIS, SCOPE_NOISE, .optional = true,
	  .field = { [SLOT_FUNCTION] = "handler", [SLOT_FLAGS] = "delta_ns", [SLOT_DETAIL] = "handled" },
	  .printed = { "%F() delta_ns: %D handled: %V" } },
};

/* clang-format on */

const size_t n_event_specs = ARRAY_SIZE(event_specs);
