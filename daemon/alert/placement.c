// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/placement.h"

/* A program starts and ends with few sleeps of its own choosing, but can wait long for its files. */
#define FEW_SLEEPS 20
#define LOADING_NS (60 * NSEC_PER_SEC)

static bool is_recent(uint64_t since_ns, uint64_t span_ns, const struct hit *hit)
{
	return since_ns && hit->time_ns < since_ns + span_ns;
}

static bool is_soon(uint64_t then_ns, const struct hit *hit)
{
	return then_ns && then_ns <= hit->time_ns + PLACEMENT_NS;
}

static enum placement yes_if(bool has_happened)
{
	return has_happened ? PLACEMENT_YES : PLACEMENT_UNDECIDED;
}

/* The first cgroup with AllowedCPUs= and the last to go flip a static key, which interrupts every CPU. */
static bool is_for_cpuset(const struct hit *hit)
{
	return hit->stack && streq(hit->sender.field[FIELD_CAUSE], "static-key") &&
	       strstr(hit->stack, "cpuset_css_");
}

/* perf interrupts any running task that changes its cgroup, as a service's first process does. */
static bool is_for_cgroup_move(const struct hit *hit)
{
	return hit->stack && strstr(hit->stack, "perf_cgroup_attach");
}

/* A disk answers on the CPU that asked, as when a program is loaded there. */
static bool is_for_disk(const struct hit *hit)
{
	return hit->kind == KIND_IRQ && streq(hit->sender.field[FIELD_CAUSE], "managed-irq");
}

static bool is_early_tlb_flush(const struct hit *hit)
{
	return is_recent(hit->resident.arrived_ns, PLACEMENT_NS, hit) &&
	       streq(hit->sender.field[FIELD_FUNCTION], "flush_tlb_func");
}

bool placement_can_bring(const struct hit *hit)
{
	return hit->kind == KIND_CALL
		       ? is_early_tlb_flush(hit) || is_for_cpuset(hit) || is_for_cgroup_move(hit)
		       : is_for_disk(hit);
}

/* Threads that start together on several CPUs map their stacks and heaps. */
static enum placement judge_tlb_flush(const struct hit *hit, const struct task_fate *fate,
				      const struct task_fate *sender)
{
	return hit->pid == fate->pid && is_recent(sender->arrived_ns, PLACEMENT_NS, hit) ? PLACEMENT_YES
											 : PLACEMENT_NO;
}

/* A cyclic task is soon past its first sleeps, however short its life. */
static enum placement judge_wakeup_from_idle(const struct hit *hit, const struct task_fate *fate)
{
	const struct resident *woken = &hit->resident;

	if (woken->was_blocked && is_recent(woken->arrived_ns, LOADING_NS, hit))
		return PLACEMENT_YES;
	if (woken->sleeps <= FEW_SLEEPS && is_recent(woken->arrived_ns, PLACEMENT_NS, hit))
		return PLACEMENT_YES;
	if (fate->sleeps > woken->sleeps + FEW_SLEEPS)
		return PLACEMENT_NO;
	return yes_if(is_soon(fate->ended_ns, hit));
}

/*
 * Services that start or stop together take turns, and so do the tasks of one. But a task that wants its CPU
 * for good is robbed of it from its first moment to its last.
 */
static enum placement judge_turn(const struct hit *hit, const struct task_fate *fate,
				 const struct task_fate *intruder)
{
	const struct resident *victim = &hit->resident;
	const char *const *field = hit->sender.field;
	bool is_new = is_recent(victim->arrived_ns, PLACEMENT_NS, hit);
	bool is_own_unit = field[FIELD_UNIT] && field[FIELD_UNIT] == field[FIELD_VICTIM_UNIT];
	bool is_launcher = is_own_unit && intruder->arrived_ns < victim->arrived_ns &&
			   is_recent(intruder->arrived_ns, PLACEMENT_NS, hit);

	if (is_new && (is_launcher || (hit->pid && hit->pid == fate->pid)))
		return PLACEMENT_YES;
	if (is_new && fate->slept_ns > hit->time_ns && is_soon(fate->slept_ns, hit))
		return PLACEMENT_YES;
	if (is_own_unit || is_recent(victim->awake_ns, PLACEMENT_NS, hit))
		return yes_if(is_soon(fate->ended_ns, hit));
	return PLACEMENT_NO;
}

static enum placement judge(const struct hit *hit, const struct fates *fates)
{
	if (is_for_cpuset(hit))
		return PLACEMENT_YES;
	if (!hit->resident.tid)
		return PLACEMENT_NO;
	/* Such as the thread that moves a task, or a kworker that tidies up after one. */
	if (hit->resident.is_kernel_helper)
		return PLACEMENT_YES;

	struct task_fate fate = fates->find(fates->context, hit->resident.tid);
	struct task_fate sender = fates->find(fates->context, hit->tid);

	if (hit->kind == KIND_PREEMPT)
		return judge_turn(hit, &fate, &sender);
	if (is_early_tlb_flush(hit))
		return judge_tlb_flush(hit, &fate, &sender);
	if (!hit->victim_tid)
		return judge_wakeup_from_idle(hit, &fate);
	return yes_if(is_recent(hit->resident.arrived_ns, PLACEMENT_NS, hit) || is_soon(fate.ended_ns, hit));
}

enum placement placement_judge(const struct hit *hit, const struct fates *fates, uint64_t now_ns)
{
	enum placement verdict = judge(hit, fates);

	return verdict == PLACEMENT_UNDECIDED && now_ns > hit->time_ns + PLACEMENT_NS ? PLACEMENT_NO
										      : verdict;
}
