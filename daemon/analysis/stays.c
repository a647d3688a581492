// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/stays.h"

#include "daemon/analysis/kernel_threads.h"
#include "daemon/analysis/vcpus.h"

static bool is_on(const struct stay *stay, uint64_t cpu)
{
	return stay->state != STAY_NONE && stay->cpu == cpu;
}

static void switch_out(struct stay *stay, const struct event *event)
{
	if (!is_on(stay, event->cpu))
		*stay = (struct stay){ .state = STAY_CAN_RUN, .cpu = event->cpu };
	if (!(event->flags & SWITCH_SLEEPS))
		return;
	stay->state = event->flags & SWITCH_BLOCKS ? STAY_BLOCKS : STAY_SLEEPS;
	stay->slept_ns = event->time_ns;
	stay->sleeps += stay->state == STAY_SLEEPS;
}

static enum stay_state switch_in(struct stay *stay, const struct event *event)
{
	enum stay_state former = is_on(stay, event->cpu) ? stay->state : STAY_NONE;

	if (former == STAY_NONE)
		*stay = (struct stay){ .cpu = event->cpu, .arrived_ns = event->time_ns };
	if (former != STAY_CAN_RUN) {
		stay->awake_ns = event->time_ns;
		stay->was_blocked = former == STAY_BLOCKS;
	}
	stay->state = STAY_CAN_RUN;
	return former;
}

enum stay_state stays_switch(struct tasks *tasks, const struct event *event)
{
	if (event->tid)
		switch_out(&tasks_find(tasks, event->tid)->stay, event);
	return event->task ? switch_in(&tasks_find(tasks, (uint32_t)event->task)->stay, event) : STAY_NONE;
}

void stays_migrate(struct tasks *tasks, const struct event *event)
{
	struct task *task = tasks_find_known(tasks, (uint32_t)event->task);

	if (task && is_on(&task->stay, event->target))
		task->stay.state = STAY_NONE;
}

void hit_set_resident(struct hit *hit, const struct tasks *tasks, const struct task *task)
{
	const struct stay *stay = is_on(&task->stay, hit->cpu) ? &task->stay : &(struct stay){ 0 };

	hit->resident = (struct resident){ .arrived_ns = stay->arrived_ns,
					   .awake_ns = stay->awake_ns,
					   .tid = task->tid,
					   .sleeps = stay->sleeps,
					   .was_blocked = stay->was_blocked,
					   .is_kernel_helper = is_kernel_helper(tasks_host(tasks), task) };
}

void hit_set_victim(struct hit *hit, struct tasks *tasks, uint32_t tid)
{
	struct task *task = tasks_find(tasks, tid);
	struct owner owner = tid ? tasks_owner(tasks, tid) : (struct owner){ 0 };
	const char **field = hit->sender.field;

	(void)vcpu_settle(tasks, task, hit->time_ns);
	hit->victim_tid = tid;
	hit_set_resident(hit, tasks, task);
	field[FIELD_VICTIM] = task->comm;
	field[FIELD_VICTIM_UNIT] = owner.unit;
	field[FIELD_VICTIM_POD] = owner.pod;
	field[FIELD_VICTIM_NAMESPACE] = owner.namespace_name;
	field[FIELD_VICTIM_POD_NAME] = owner.pod_name;
	field[FIELD_VM] = task->vcpu.vm;
	field[FIELD_VCPU] = task->vcpu.number;
}
