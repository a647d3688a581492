// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/nesting.h"

/* On each CPU. Past it the oldest is abandoned. */
#define PARKED_FRAMES_MAX 256

struct parked {
	uint32_t tid;
	struct frame frame;
};

struct cpu_state {
	uint64_t latest_ns;
	struct task_time task;
	/* Of the tasks that do not have the CPU, each one's outermost first. */
	struct parked *parked;
	size_t n_parked;
	/* Invariant: their levels rise. */
	size_t depth;
	struct frame open[N_LEVELS];
};

struct nesting {
	unsigned int n_cpus;
	struct frame_visitor abandoned;
	struct cpu_state *cpus;
};

struct nesting *nesting_new(unsigned int n_cpus)
{
	struct nesting *nesting = NEW(struct nesting, 1);

	nesting->n_cpus = n_cpus;
	nesting->cpus = NEW(struct cpu_state, n_cpus);
	return nesting;
}

void nesting_free(struct nesting *nesting)
{
	for (unsigned int cpu = 0; cpu < nesting->n_cpus; cpu++)
		free(nesting->cpus[cpu].parked);
	free(nesting->cpus);
	free(nesting);
}

void nesting_on_abandon(struct nesting *nesting, struct frame_visitor visitor)
{
	nesting->abandoned = visitor;
}

static void give_up(struct nesting *nesting, struct frame *frame)
{
	if (frame->has_hit)
		nesting->abandoned.visit(nesting->abandoned.context, frame);
}

static void doubt_all(struct cpu_state *cpu)
{
	cpu->task.doubts++;
	for (size_t i = 0; i < cpu->depth; i++)
		cpu->open[i].is_unsure = true;
}

/* They ended at some unknown time, and all that was around them lacks what came after it. */
static inline void abandon_from(struct nesting *nesting, struct cpu_state *cpu, enum level level)
{
	while (cpu->depth > 0 && cpu->open[cpu->depth - 1].level >= level) {
		give_up(nesting, &cpu->open[--cpu->depth]);
		doubt_all(cpu);
	}
}

static inline void charge(struct nesting *nesting, struct cpu_state *cpu, uint64_t time_ns)
{
	if (time_ns < cpu->latest_ns) {
		abandon_from(nesting, cpu, LEVEL_WORK);
		doubt_all(cpu);
		return;
	}
	if (cpu->depth > 0)
		cpu->open[cpu->depth - 1].own_ns += time_ns - cpu->latest_ns;
	else
		cpu->task.ns += time_ns - cpu->latest_ns;
	cpu->latest_ns = time_ns;
}

uint64_t nesting_latest_ns(const struct nesting *nesting, unsigned int cpu)
{
	return nesting->cpus[cpu].latest_ns;
}

void nesting_advance(struct nesting *nesting, unsigned int cpu, uint64_t time_ns)
{
	charge(nesting, &nesting->cpus[cpu], time_ns);
}

struct frame *nesting_open(struct nesting *nesting, const struct event *event, enum frame_type type,
			   enum level level, uint64_t token)
{
	struct cpu_state *cpu = &nesting->cpus[event->cpu];

	charge(nesting, cpu, event->time_ns);
	abandon_from(nesting, cpu, level);
	struct frame *frame = &cpu->open[cpu->depth++];
	/* Its hit is large, and most frames have none. */
	memset(frame, 0, offsetof(struct frame, hit));
	frame->type = type;
	frame->level = level;
	frame->token = token;
	frame->start_ns = event->time_ns;
	frame->is_unsure = event->time_ns < cpu->latest_ns;
	return frame;
}

struct frame *nesting_close(struct nesting *nesting, const struct event *event, enum frame_type type,
			    uint64_t token)
{
	struct cpu_state *cpu = &nesting->cpus[event->cpu];

	charge(nesting, cpu, event->time_ns);
	for (size_t i = cpu->depth; i-- > 0;) {
		struct frame *frame = &cpu->open[i];

		if (frame->type != type || frame->token != token)
			continue;
		abandon_from(nesting, cpu, frame->level + 1);
		cpu->depth--;
		return frame;
	}
	return NULL;
}

struct frame *nesting_top(const struct nesting *nesting, unsigned int cpu)
{
	struct cpu_state *state = &nesting->cpus[cpu];

	return state->depth > 0 ? &state->open[state->depth - 1] : NULL;
}

uint64_t nesting_take(struct nesting *nesting, unsigned int cpu, uint64_t end_ns, uint64_t ns)
{
	struct cpu_state *state = &nesting->cpus[cpu];
	uint64_t taken_ns = MIN(ns, elapsed(state->latest_ns, end_ns));

	charge(nesting, state, end_ns - taken_ns);
	state->latest_ns += taken_ns;
	return taken_ns;
}

static void remove_parked(struct cpu_state *cpu, size_t index)
{
	memmove(&cpu->parked[index], &cpu->parked[index + 1],
		(--cpu->n_parked - index) * sizeof(*cpu->parked));
}

static void park(struct nesting *nesting, struct cpu_state *cpu, uint32_t tid, const struct frame *frame)
{
	if (cpu->n_parked == PARKED_FRAMES_MAX) {
		give_up(nesting, &cpu->parked[0].frame);
		remove_parked(cpu, 0);
	}
	cpu->parked = grow(cpu->parked, cpu->n_parked, sizeof(*cpu->parked));
	cpu->parked[cpu->n_parked++] = (struct parked){ tid, *frame };
}

void nesting_switch(struct nesting *nesting, const struct event *event)
{
	struct cpu_state *cpu = &nesting->cpus[event->cpu];

	charge(nesting, cpu, event->time_ns);
	abandon_from(nesting, cpu, LEVEL_AROUND_IPI);
	for (size_t i = 0; i < cpu->depth; i++)
		park(nesting, cpu, event->tid, &cpu->open[i]);
	cpu->depth = 0;
	for (size_t i = 0; i < cpu->n_parked;) {
		if (cpu->parked[i].tid != event->task) {
			i++;
			continue;
		}
		/* It was parked twice if a switch to it is missing. */
		abandon_from(nesting, cpu, cpu->parked[i].frame.level);
		cpu->open[cpu->depth++] = cpu->parked[i].frame;
		remove_parked(cpu, i);
	}
}

struct task_time nesting_task_time(const struct nesting *nesting, unsigned int cpu)
{
	return nesting->cpus[cpu].task;
}

void nesting_visit(struct nesting *nesting, unsigned int cpu, struct frame_visitor visitor)
{
	struct cpu_state *state = &nesting->cpus[cpu];

	for (size_t i = 0; i < state->n_parked + state->depth; i++) {
		struct frame *frame =
			i < state->n_parked ? &state->parked[i].frame : &state->open[i - state->n_parked];

		if (frame->has_hit)
			visitor.visit(visitor.context, frame);
	}
}

void nesting_forget(struct nesting *nesting, unsigned int cpu)
{
	struct cpu_state *state = &nesting->cpus[cpu];

	abandon_from(nesting, state, LEVEL_WORK);
	while (state->n_parked > 0)
		give_up(nesting, &state->parked[--state->n_parked].frame);
}

static void mark_frame(UNUSED void *context, struct frame *frame)
{
	sender_mark_names(&frame->hit.sender);
}

void nesting_mark_names(struct nesting *nesting)
{
	for (unsigned int cpu = 0; cpu < nesting->n_cpus; cpu++)
		nesting_visit(nesting, cpu, (struct frame_visitor){ mark_frame, NULL });
}
