// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/preemptions.h"

#include "common/base/table.h"
#include "daemon/analysis/kernel_threads.h"
#include "daemon/analysis/vcpus.h"

/* A turn with no event for longer, as in a capture whose clock jumps, is not cut. */
#define CUT_MAX_NS (3600 * NSEC_PER_SEC)
/* Past it a task that has moved is noticed only by an event of its own. */
#define WAITING_PLACES_MAX 16384

struct cpu_state {
	/* The running task has had the CPU at least since then; 0 if that is not known yet. */
	uint64_t since_ns;
	bool has_turn;
	struct task_time at_start;
	struct contention contention;
	struct hit turn;
};

struct place {
	uint64_t tid, cpu;
};

struct preemptions {
	struct local_hits *local;
	const char *function;
	bool has_migrations;
	/* Without those: where each task last began to wait. */
	struct table *places;
	struct cpu_state *cpus;
};

struct preemptions *preemptions_new(struct local_hits *local)
{
	struct preemptions *preemptions = NEW(struct preemptions, 1);

	preemptions->local = local;
	preemptions->function = names_pin(local->basics->names, kinds[KIND_PREEMPT].name);
	preemptions->places = table_new(sizeof(uint64_t), sizeof(struct place), WAITING_PLACES_MAX);
	preemptions->cpus = NEW(struct cpu_state, local->basics->n_cpus);
	return preemptions;
}

void preemptions_free(struct preemptions *preemptions)
{
	table_free(preemptions->places);
	free(preemptions->cpus);
	free(preemptions);
}

void preemptions_expect_migrations(struct preemptions *preemptions)
{
	preemptions->has_migrations = true;
}

static struct contender describe(const struct basics *basics, uint64_t tid, uint64_t priority)
{
	const struct task *task = tasks_find(basics->tasks, (uint32_t)tid);

	return (struct contender){ .tid = (uint32_t)tid,
				   .priority = (int32_t)priority,
				   .only_serves = !tid || is_kernel_helper(&basics->host, task) };
}

/* The thread of interrupt 24 is named irq/24-eth0. */
static const char *irq_of_thread(struct names *names, const char *comm)
{
	const char *number = comm ? after_prefix(comm, "irq/") : NULL;
	size_t length = number ? strspn(number, "0123456789") : 0;

	return length && number[length] == '-' ? names_intern_bytes(names, number, length) : NULL;
}

static void name_turn(struct preemptions *preemptions, struct hit *hit, uint32_t tid)
{
	struct local_hits *local = preemptions->local;
	struct origin origin = blame_task(local->blame, tid);
	bool by_kernel = is_kernel_thread(&local->basics->host, tasks_find(local->basics->tasks, tid));
	const char *reason = by_kernel ? "kernel" : "user";

	hit_set_origin(hit, &origin);
	hit->sender.field[FIELD_CONTEXT] = local->context_names[CONTEXT_TASK];
	hit->sender.field[FIELD_IRQ] = by_kernel ? irq_of_thread(local->basics->names, origin.comm) : NULL;
	local_hit_find_cause(local, hit, tid ? reason : "idle");
}

/* A guest has lost that time whoever came first, and its owner asks about it by name. 0 if none waits. */
static uint32_t find_waiting_vcpu(struct tasks *tasks, const struct contention *contention, uint64_t time_ns)
{
	for (size_t i = 0; i < contention->n_waiting; i++) {
		struct task *task = tasks_find(tasks, contention->waiting[i].tid);

		(void)vcpu_settle(tasks, task, time_ns);
		if (task->vcpu.number || task->vcpu.runs_guest)
			return task->tid;
	}
	return 0;
}

static void begin_turn(struct preemptions *preemptions, unsigned int cpu, uint64_t time_ns)
{
	struct local_hits *local = preemptions->local;
	struct cpu_state *state = &preemptions->cpus[cpu];
	struct contention *contention = &state->contention;

	contention_drop_gone(contention, time_ns);

	uint32_t victim =
		contention_victim(contention) ?: find_waiting_vcpu(local->basics->tasks, contention, time_ns);

	local->cpus[cpu].waiting_victim = victim;
	if (victim)
		local->cpus[cpu].rival = contention->running.tid;
	else
		local->cpus[cpu].rival = contention->n_waiting ? contention->waiting[0].tid : 0;
	if (!(state->has_turn = victim))
		return;
	state->at_start = nesting_task_time(local->basics->nesting, cpu);
	local_hit_begin(local, &state->turn, &(struct event){ .time_ns = time_ns, .cpu = cpu }, KIND_PREEMPT,
			preemptions->function);
	name_turn(preemptions, &state->turn, contention->running.tid);
}

static void end_turn(struct preemptions *preemptions, unsigned int cpu, uint64_t end_ns)
{
	struct cpu_state *state = &preemptions->cpus[cpu];

	if (!state->has_turn)
		return;
	if (end_ns)
		nesting_advance(preemptions->local->basics->nesting, cpu, end_ns);
	struct task_time now = nesting_task_time(preemptions->local->basics->nesting, cpu);
	if (end_ns >= state->turn.time_ns && now.doubts == state->at_start.doubts &&
	    now.ns - state->at_start.ns <= end_ns - state->turn.time_ns)
		local_hit_set_times(&state->turn, now.ns - state->at_start.ns, end_ns);
	local_hit_report(preemptions->local, &state->turn);
	state->has_turn = false;
}

/* Returns the start of the turn that goes on. It stays out of its caller, which runs for each event. */
__attribute__((noinline)) static uint64_t cut_long_turn(struct preemptions *preemptions, unsigned int cpu,
							uint64_t now_ns)
{
	struct cpu_state *state = &preemptions->cpus[cpu];

	while (state->has_turn && elapsed(state->turn.time_ns, now_ns) > TURN_PIECE_NS) {
		uint64_t cut_ns = now_ns - state->turn.time_ns > CUT_MAX_NS
					  ? now_ns
					  : state->turn.time_ns + TURN_PIECE_NS;

		/* It may have been moved here just before its exec. */
		name_turn(preemptions, &state->turn, state->contention.running.tid);
		end_turn(preemptions, cpu, cut_ns);
		begin_turn(preemptions, cpu, cut_ns);
	}
	return state->has_turn ? state->turn.time_ns : UINT64_MAX;
}

uint64_t preemptions_advance(struct preemptions *preemptions, unsigned int cpu, uint64_t now_ns)
{
	struct cpu_state *state = &preemptions->cpus[cpu];

	state->since_ns = state->since_ns ?: now_ns;
	if (!state->has_turn)
		return UINT64_MAX;
	return cut_long_turn(preemptions, cpu, now_ns);
}

static void stop_waiting(struct preemptions *preemptions, unsigned int cpu, uint32_t tid, uint64_t time_ns)
{
	struct local_cpu *shared = &preemptions->local->cpus[cpu];
	struct cpu_state *state = &preemptions->cpus[cpu];

	(void)preemptions_advance(preemptions, cpu, time_ns);
	if (!contention_remove(&state->contention, tid) || (state->has_turn && shared->waiting_victim != tid))
		return;
	end_turn(preemptions, cpu, time_ns);
	begin_turn(preemptions, cpu, time_ns);
}

void preemptions_migrate(struct preemptions *preemptions, const struct event *event)
{
	preemptions->has_migrations = true;
	if (records_local_hits(preemptions->local->basics, event->target))
		stop_waiting(preemptions, (unsigned int)event->target, (uint32_t)event->task, event->time_ns);
}

void preemptions_doubt_migrations(struct preemptions *preemptions, uint64_t now_ns)
{
	CPUSET_FOREACH (cpu, &preemptions->local->basics->noise)
		contention_doubt(&preemptions->cpus[cpu].contention, now_ns);
}

/* With no event for a move: a task that runs elsewhere has left, and so have all if the CPU finds none. */
static void infer_migrations(struct preemptions *preemptions, const struct event *event, bool stays_runnable)
{
	struct contention *contention = &preemptions->cpus[event->cpu].contention;
	struct place *place = table_find(preemptions->places, &event->task);

	if (place && place->cpu != event->cpu)
		stop_waiting(preemptions, (unsigned int)place->cpu, (uint32_t)event->task, event->time_ns);
	if (place)
		table_remove(preemptions->places, place);
	if (event->tid && stays_runnable)
		((struct place *)table_put_evicting(preemptions->places, &(uint64_t){ event->tid }))->cpu =
			event->cpu;
	if (!event->task)
		contention->n_waiting = 0;
}

void preemptions_switch(struct preemptions *preemptions, const struct event *event)
{
	const struct basics *basics = preemptions->local->basics;
	struct cpu_state *state = &preemptions->cpus[event->cpu];
	bool stays_runnable = !(event->flags & SWITCH_SLEEPS);
	/* Otherwise a switch is missing. */
	bool follows_on = !state->has_turn || state->contention.running.tid == event->tid;

	/* By now it has the name and the unit that it spent most of its turn with. */
	if (state->has_turn && follows_on)
		name_turn(preemptions, &state->turn, event->tid);
	end_turn(preemptions, event->cpu, follows_on ? event->time_ns : 0);
	if (!preemptions->has_migrations)
		infer_migrations(preemptions, event, stays_runnable);
	contention_switch(&state->contention, describe(basics, event->tid, event->token), stays_runnable,
			  elapsed(state->since_ns, event->time_ns),
			  describe(basics, event->task, event->detail));
	state->since_ns = event->time_ns;
	begin_turn(preemptions, event->cpu, event->time_ns);
}

void preemptions_end(struct preemptions *preemptions, unsigned int cpu, uint64_t end_ns)
{
	end_turn(preemptions, cpu, end_ns);
}

void preemptions_forget(struct preemptions *preemptions, unsigned int cpu)
{
	struct local_cpu *shared = &preemptions->local->cpus[cpu];

	preemptions->cpus[cpu] = (struct cpu_state){ 0 };
	shared->waiting_victim = shared->rival = 0;
}

const struct contention *preemptions_contention(const struct preemptions *preemptions, unsigned int cpu)
{
	return &preemptions->cpus[cpu].contention;
}

void preemptions_resume(struct preemptions *preemptions, unsigned int cpu,
			const struct contention *contention, uint64_t time_ns)
{
	preemptions->cpus[cpu] = (struct cpu_state){ .since_ns = time_ns, .contention = *contention };
	nesting_advance(preemptions->local->basics->nesting, cpu, time_ns);
	begin_turn(preemptions, cpu, time_ns);
}

void preemptions_mark_names(const struct preemptions *preemptions)
{
	for (unsigned int cpu = 0; cpu < preemptions->local->basics->n_cpus; cpu++)
		if (preemptions->cpus[cpu].has_turn)
			sender_mark_names(&preemptions->cpus[cpu].turn.sender);
}
