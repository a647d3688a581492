// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/contention.h"

#define NOT_REAL_TIME 100

static size_t find_waiting(const struct contention *contention, uint32_t tid)
{
	size_t i = 0;

	while (i < contention->n_waiting && contention->waiting[i].tid != tid)
		i++;
	return i;
}

bool contention_remove(struct contention *contention, uint32_t tid)
{
	size_t i = find_waiting(contention, tid);

	if (i == contention->n_waiting)
		return false;
	memmove(&contention->waiting[i], &contention->waiting[i + 1],
		(--contention->n_waiting - i) * sizeof(*contention->waiting));
	return true;
}

static void add_waiting(struct contention *contention, struct contender task)
{
	if (contention->n_waiting == WAITING_TASKS_MAX)
		contention_remove(contention,
				  contention->waiting[contention->waiting[0].tid == contention->holder].tid);
	contention->waiting[contention->n_waiting++] = task;
}

static void note_time_alone(struct contention *contention, uint32_t tid, uint64_t ran_ns)
{
	contention->alone_ns = (contention->settling == tid ? contention->alone_ns : 0) + ran_ns;
	contention->settling = tid;
	if (contention->alone_ns < SETTLE_NS)
		return;
	contention->settled = tid;
	contention->knows_all = true;
}

static uint32_t choose_holder(const struct contention *contention, uint32_t previous, uint32_t next)
{
	if (next && next == contention->settled)
		return next;
	return contention->knows_all ? previous : 0;
}

void contention_switch(struct contention *contention, struct contender previous, bool stays_runnable,
		       uint64_t ran_ns, struct contender next)
{
	/* It is there if the switch to it is missing. */
	contention_remove(contention, previous.tid);
	bool was_alone = contention->n_waiting == 0;

	contention->knows_all |= previous.tid == 0;
	if (was_alone && !previous.only_serves)
		note_time_alone(contention, previous.tid, ran_ns);
	if (was_alone)
		contention->holder = choose_holder(contention, previous.tid, next.tid);
	if (stays_runnable && !previous.only_serves)
		add_waiting(contention, previous);
	contention->has_returned = contention_remove(contention, next.tid);
	contention->running = next;
}

static int32_t rank(const struct contender *task)
{
	return MIN(task->priority, NOT_REAL_TIME);
}

void contention_doubt(struct contention *contention, uint64_t now_ns)
{
	for (size_t i = 0; i < contention->n_waiting; i++)
		contention->waiting[i].doubted_ns = contention->waiting[i].doubted_ns ?: now_ns;
}

void contention_drop_gone(struct contention *contention, uint64_t now_ns)
{
	int32_t running = rank(&contention->running);

	for (size_t i = contention->n_waiting; i-- > 0;) {
		const struct contender *task = &contention->waiting[i];
		bool is_kept_off = running < NOT_REAL_TIME && running <= rank(task);

		if (task->doubted_ns && now_ns > task->doubted_ns + SETTLE_NS && !is_kept_off)
			contention_remove(contention, task->tid);
	}
}

uint32_t contention_victim(const struct contention *contention)
{
	const struct contender *running = &contention->running, *strongest = NULL;

	for (const struct contender *task = contention->waiting;
	     task < contention->waiting + contention->n_waiting; task++) {
		if (task->tid == contention->holder)
			return task->tid;
		if (!strongest || rank(task) < rank(strongest))
			strongest = task;
	}
	if (!strongest)
		return 0;
	if (running->only_serves)
		return strongest->tid;
	if (running->tid == contention->holder)
		return rank(strongest) < rank(running) ? strongest->tid : 0;
	return contention->has_returned && rank(running) < rank(strongest) ? 0 : strongest->tid;
}
