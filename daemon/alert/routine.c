// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/routine.h"

#include "common/base/names.h"
#include "daemon/alert/placement.h"

/* What an action brings with it comes within this time, and is no more than this. */
#define ACTION_NS (100 * NSEC_PER_MSEC)
#define ACTION_HITS_MAX 8
#define INIT_PID 1

enum effect {
	EFFECT_NONE = 0,
	EFFECT_WAKEUP = 1,
	EFFECT_RESCHEDULE = 2,
	EFFECT_TICK_KICK = 4,
};

struct action {
	struct hit first;
	/* Of the hits so far. */
	unsigned int hits, effects;
	bool has_ipi;
};

struct waiting_hit {
	struct hit hit;
	/* None once a stray task's turn stands for it. */
	unsigned int news;
};

struct cpu_state {
	struct action action;
	/* The latest turn of a stray task that a rule wanted, with ACTION_NS on either side. */
	uint64_t turn_from_ns, turn_to_ns;
	/* A ring, oldest first; NULL until a hit has to wait. */
	struct waiting_hit *waiting;
	size_t first, count;
};

struct routine {
	struct fates fates;
	struct hit_sink sink;
	unsigned int n_cpus;
	struct cpu_state *cpus;
};

struct routine *routine_new(unsigned int n_cpus, struct fates fates, struct hit_sink sink)
{
	struct routine *routine = NEW(struct routine, 1);

	*routine = (struct routine){ fates, sink, n_cpus, NEW(struct cpu_state, n_cpus) };
	return routine;
}

void routine_free(struct routine *routine)
{
	for (unsigned int cpu = 0; cpu < routine->n_cpus; cpu++)
		free(routine->cpus[cpu].waiting);
	free(routine->cpus);
	free(routine);
}

static enum effect effect_of(const struct hit *hit)
{
	const char *function = hit->sender.field[FIELD_FUNCTION];

	if (hit->kind == KIND_RESCHED)
		return EFFECT_RESCHEDULE;
	if (hit->kind == KIND_CALL && streq(function, FUNCTION_WAKEUP))
		return EFFECT_WAKEUP;
	return hit->kind == KIND_IRQ_WORK && streq(function, FUNCTION_TICK_KICK) ? EFFECT_TICK_KICK
										 : EFFECT_NONE;
}

bool may_be_routine(const struct hit *hit)
{
	return hit->kind == KIND_PREEMPT || effect_of(hit) != EFFECT_NONE || placement_can_bring(hit);
}

/* The sender causes each effect once, so its next wake-up is another action. */
static bool belongs_to(const struct action *action, const struct hit *hit)
{
	const struct hit *first = &action->first;

	if (!action->hits || action->hits == ACTION_HITS_MAX || hit->kind == KIND_WORK ||
	    hit->time_ns > first->time_ns + ACTION_NS)
		return false;
	if (hit->sender_cpu == hit->cpu)
		return true;
	return hit->sender_cpu == first->sender_cpu && (!hit->tid || hit->tid == first->tid) &&
	       !(action->effects & effect_of(hit));
}

/* Returns whether the hit is the first of its action, or the first with an IPI. */
static bool join_action(struct action *action, const struct hit *hit)
{
	if (!belongs_to(action, hit))
		*action = (struct action){ .first = *hit };

	bool stands_for_it = !action->hits || (hit->ipi && !action->has_ipi);

	action->hits++;
	action->effects |= effect_of(hit);
	action->has_ipi |= hit->ipi;
	return stands_for_it;
}

/* The analysis gives a work item's cause to the hits that it has traced to that item. */
static bool is_for_work(const struct action *action, const struct hit *hit)
{
	return action->first.kind == KIND_WORK &&
	       hit->sender.field[FIELD_CAUSE] == action->first.sender.field[FIELD_CAUSE];
}

/* An interrupt that wakes a kworker does so for whoever is behind the work. */
static void name_after_work(struct hit *hit, const struct hit *work)
{
	static const enum field who[] = { FIELD_COMM,     FIELD_CGROUP,        FIELD_UNIT,
					  FIELD_POD,      FIELD_CONTAINER,     FIELD_NAMESPACE,
					  FIELD_POD_NAME, FIELD_CONTAINER_NAME };

	hit->sender.field[FIELD_VIA] = work->sender.field[FIELD_FUNCTION];
	if (!work->tid)
		return;
	FOREACH (field, who)
		hit->sender.field[*field] = work->sender.field[*field];
	hit->pid = work->pid;
	hit->tid = work->tid;
}

/* Work that a program elsewhere asks of a busy CPU has nothing to do with how long its task has been there.
 */
static bool is_foreign(const struct hit *work)
{
	const char *const *field = work->sender.field;

	return work->victim_tid && !work->resident.is_kernel_helper && work->sender_cpu != work->cpu &&
	       field[FIELD_UNIT] && !field[FIELD_VIA] && work->pid != INIT_PID &&
	       streq(field[FIELD_CONTEXT], context_names[CONTEXT_TASK]);
}

static struct waiting_hit *waiting_at(const struct cpu_state *cpu, size_t index)
{
	return &cpu->waiting[(cpu->first + index) % ROUTINE_WAITING_MAX];
}

/* Returns false if it is too early to tell. */
static bool settle(struct routine *routine, const struct hit *hit, unsigned int news, uint64_t now_ns)
{
	enum placement verdict = placement_judge(hit, &routine->fates, now_ns);

	if (verdict == PLACEMENT_NO)
		routine->sink.report(routine->sink.context, hit, news);
	return verdict != PLACEMENT_UNDECIDED;
}

static bool settle_oldest(struct routine *routine, struct cpu_state *cpu, uint64_t now_ns)
{
	const struct waiting_hit *oldest = waiting_at(cpu, 0);

	if (oldest->news && !settle(routine, &oldest->hit, oldest->news, now_ns))
		return false;
	cpu->first++;
	cpu->count--;
	return true;
}

static void settle_due(struct routine *routine, struct cpu_state *cpu, uint64_t now_ns)
{
	while (cpu->count && settle_oldest(routine, cpu, now_ns))
		continue;
}

static void settle_or_wait(struct routine *routine, struct cpu_state *cpu, const struct hit *hit,
			   unsigned int news)
{
	settle_due(routine, cpu, hit->time_ns);
	if (settle(routine, hit, news, hit->time_ns))
		return;
	if (!cpu->waiting)
		cpu->waiting = NEW(struct waiting_hit, ROUTINE_WAITING_MAX);
	if (cpu->count == ROUTINE_WAITING_MAX)
		(void)settle_oldest(routine, cpu, UINT64_MAX);
	*waiting_at(cpu, cpu->count++) = (struct waiting_hit){ *hit, news };
}

static bool is_for_turn(const struct cpu_state *cpu, const struct hit *hit)
{
	return (effect_of(hit) != EFFECT_NONE || hit->kind == KIND_IRQ) && cpu->turn_from_ns < hit->time_ns &&
	       hit->time_ns <= cpu->turn_to_ns;
}

/* A turn is reported at its end, so what led to it can come before or after it. */
static void note_turn(struct cpu_state *cpu, const struct hit *turn)
{
	cpu->turn_from_ns = turn->time_ns - MIN(turn->time_ns, ACTION_NS);
	cpu->turn_to_ns = turn->time_ns + turn->ns[MEASURE_ELAPSED] + ACTION_NS;
	for (size_t i = 0; i < cpu->count; i++)
		if (is_for_turn(cpu, &waiting_at(cpu, i)->hit))
			waiting_at(cpu, i)->news = 0;
}

void routine_handle(struct routine *routine, const struct hit *hit, unsigned int news,
		    bool (*is_wanted)(void *context, const struct hit *hit, unsigned int news))
{
	struct cpu_state *cpu = &routine->cpus[hit->cpu];
	bool is_in_action = (hit->kind == KIND_WORK || effect_of(hit) != EFFECT_NONE) && (news & NEWS_HIT);

	if ((is_in_action && !join_action(&cpu->action, hit)) || hit->kind == KIND_WORK)
		return;

	bool has_work = is_in_action && is_for_work(&cpu->action, hit);
	struct hit named = *hit;

	if (has_work && !hit->tid)
		name_after_work(&named, &cpu->action.first);
	if (!is_wanted(routine->sink.context, &named, news))
		return;
	if (hit->kind == KIND_PREEMPT)
		note_turn(cpu, hit);
	if (has_work && is_foreign(&cpu->action.first))
		routine->sink.report(routine->sink.context, &named, news);
	else if (!is_for_turn(cpu, hit))
		settle_or_wait(routine, cpu, &named, news);
}

void routine_advance(struct routine *routine, uint64_t now_ns)
{
	for (unsigned int cpu = 0; cpu < routine->n_cpus; cpu++)
		settle_due(routine, &routine->cpus[cpu], now_ns);
}

void routine_mark_names(const struct routine *routine)
{
	for (const struct cpu_state *cpu = routine->cpus; cpu < routine->cpus + routine->n_cpus; cpu++) {
		sender_mark_names(&cpu->action.first.sender);
		for (size_t i = 0; i < cpu->count; i++)
			hit_mark_names(&waiting_at(cpu, i)->hit);
	}
}
