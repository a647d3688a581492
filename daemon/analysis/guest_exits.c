// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/guest_exits.h"

#include "daemon/analysis/nesting.h"
#include "daemon/analysis/pending.h"
#include "daemon/analysis/vcpus.h"

/* Both are for each CPU. A hit past the first, or that is older than the second, gets no time. */
#define HELD_MAX 256
#define PAST_EXITS_MAX 1024

struct exit {
	uint64_t from_ns, to_ns;
	uint32_t tid;
};

struct held {
	struct hit hit;
	unsigned int news;
};

struct cpu_state {
	/* The task that last entered or left a guest here, or 0. */
	uint32_t tid;
	/* Its guest halts: the time out is then no hit's doing. */
	bool waits;
	/* The first is 0 unless it is out, since a known time. */
	uint64_t exit_ns, entry_ns;
	/* A ring. A sent hit can be reported long after the exit that it was in. */
	struct exit *past;
	size_t n_past;
	struct held *held;
	size_t n_held;
};

struct guest_exits {
	const struct basics *basics;
	struct hit_sink next;
	struct cpu_state *cpus;
	/* Those that have had a guest. */
	struct cpuset used;
};

struct guest_exits *guest_exits_new(const struct basics *basics, struct hit_sink next)
{
	struct guest_exits *exits = NEW(struct guest_exits, 1);

	exits->basics = basics;
	exits->next = next;
	exits->cpus = NEW(struct cpu_state, basics->n_cpus);
	return exits;
}

void guest_exits_free(struct guest_exits *exits)
{
	CPUSET_FOREACH (cpu, &exits->used) {
		free(exits->cpus[cpu].past);
		free(exits->cpus[cpu].held);
	}
	free(exits->cpus);
	free(exits);
}

static uint64_t start_of(const struct hit *hit)
{
	return hit->time_ns + hit->ns[MEASURE_DELAY];
}

static uint64_t end_of(const struct hit *hit)
{
	return start_of(hit) + MAX(hit->ns[MEASURE_ELAPSED], hit->ns[MEASURE_STOLEN]);
}

static const struct exit *find_exit(const struct cpu_state *cpu, const struct hit *hit)
{
	for (size_t back = 1; hit_has(hit, MEASURE_STOLEN) && back <= MIN(cpu->n_past, PAST_EXITS_MAX);
	     back++) {
		const struct exit *exit = &cpu->past[(cpu->n_past - back) % PAST_EXITS_MAX];

		if (exit->from_ns <= start_of(hit))
			return exit->tid == hit->victim_tid && start_of(hit) < exit->to_ns ? exit : NULL;
	}
	return NULL;
}

static void pass_on(const struct guest_exits *exits, struct hit hit, unsigned int news)
{
	const struct exit *exit = find_exit(&exits->cpus[hit.cpu], &hit);

	if (exit) {
		hit.ns[MEASURE_EXIT] = exit->to_ns - exit->from_ns;
		hit.measured |= MEASURE_BIT(MEASURE_EXIT);
	}
	if (exit && (news & NEWS_MEASURED(MEASURE_BIT(MEASURE_STOLEN))))
		news |= NEWS_MEASURED(MEASURE_BIT(MEASURE_EXIT));
	exits->next.report(exits->next.context, &hit, news);
}

static void release(const struct guest_exits *exits, struct cpu_state *cpu)
{
	for (size_t i = 0; i < cpu->n_held; i++)
		pass_on(exits, cpu->held[i].hit, cpu->held[i].news);
	cpu->n_held = 0;
}

static bool awaits_entry(const struct cpu_state *cpu, const struct hit *hit)
{
	return hit->victim_tid == cpu->tid && !cpu->waits && hit_has(hit, MEASURE_STOLEN) &&
	       start_of(hit) >= cpu->entry_ns;
}

/* Apart, so that report() saves no registers. */
__attribute__((noinline)) static void report_beside_guest(struct guest_exits *exits, const struct hit *hit,
							  unsigned int news)
{
	struct cpu_state *cpu = &exits->cpus[hit->cpu];

	if (cpu->n_held == HELD_MAX)
		release(exits, cpu);
	if (!cpu->n_held && !awaits_entry(cpu, hit)) {
		pass_on(exits, *hit, news);
		return;
	}
	cpu->held = cpu->held ?: must(malloc(HELD_MAX * sizeof(*cpu->held)));
	cpu->held[cpu->n_held++] = (struct held){ *hit, news };
}

static void report(void *context, const struct hit *hit, unsigned int news)
{
	struct guest_exits *exits = context;

	if (exits->cpus[hit->cpu].tid)
		report_beside_guest(exits, hit, news);
	else
		exits->next.report(exits->next.context, hit, news);
}

struct hit_sink guest_exits_sink(struct guest_exits *exits)
{
	return (struct hit_sink){ report, exits };
}

static void enter(struct guest_exits *exits, struct cpu_state *cpu, const struct event *event)
{
	uint64_t exit_ns = cpu->tid == event->tid && !cpu->waits ? cpu->exit_ns : 0;

	if (event->detail == ENTRY_TELLS_EXIT)
		exit_ns = event->flags;
	/* Most exits are the guest's own, with no interruption in them. */
	if (exit_ns && exit_ns < event->time_ns &&
	    nesting_latest_ns(exits->basics->nesting, event->cpu) >= exit_ns) {
		cpu->past = cpu->past ?: NEW(struct exit, PAST_EXITS_MAX);
		cpu->past[cpu->n_past++ % PAST_EXITS_MAX] =
			(struct exit){ exit_ns, event->time_ns, event->tid };
	}
	cpu->entry_ns = event->time_ns;
	release(exits, cpu);
}

static void note_wait(struct guest_exits *exits, uint64_t cpu_number, uint64_t tid)
{
	if (cpu_number >= exits->basics->n_cpus || !tid || exits->cpus[cpu_number].tid != tid)
		return;
	exits->cpus[cpu_number].exit_ns = 0;
	release(exits, &exits->cpus[cpu_number]);
}

void guest_exits_handle(struct guest_exits *exits, const struct event *event)
{
	struct cpu_state *cpu = &exits->cpus[event->cpu];

	/* It may enter its guest on a CPU that is not traced. */
	if (event->type == EVENT_MIGRATE) {
		note_wait(exits, event->target, event->task);
		return;
	}
	if (event->type == EVENT_GUEST_WAIT) {
		note_wait(exits, event->cpu, event->tid);
		return;
	}
	if (!event->tid || event->tid == TID_UNKNOWN)
		return;
	vcpu_note_guest(tasks_find(exits->basics->tasks, event->tid), event);
	if (event->type == EVENT_GUEST_ENTRY)
		enter(exits, cpu, event);
	cpuset_add(&exits->used, event->cpu);
	cpu->tid = event->tid;
	cpu->exit_ns = event->type == EVENT_GUEST_EXIT ? event->time_ns : 0;
	cpu->waits = event->type == EVENT_GUEST_EXIT && event->detail == EXIT_IS_HALT;
}

uint64_t guest_exits_advance(struct guest_exits *exits, uint64_t now_ns)
{
	uint64_t oldest_ns = now_ns;

	CPUSET_FOREACH (number, &exits->used) {
		struct cpu_state *cpu = &exits->cpus[number];

		if (cpu->n_held && elapsed(end_of(&cpu->held[0].hit), now_ns) >= HOLD_NS)
			release(exits, cpu);
		for (size_t i = 0; i < cpu->n_held; i++)
			oldest_ns = MIN(oldest_ns, cpu->held[i].hit.time_ns);
	}
	return oldest_ns;
}

void guest_exits_forget(struct guest_exits *exits, unsigned int cpu)
{
	note_wait(exits, cpu, exits->cpus[cpu].tid);
}

void guest_exits_mark_names(const struct guest_exits *exits)
{
	CPUSET_FOREACH (cpu, &exits->used)
		for (size_t i = 0; i < exits->cpus[cpu].n_held; i++)
			hit_mark_names(&exits->cpus[cpu].held[i].hit);
}
