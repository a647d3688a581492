// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The model. A hit is made by its first event on the sending CPU, and is then pending on two sides:
 *
 *   the sender's, while it is `open`: a send event may still mark it as an IPI (match.c);
 *   the target's, while it has a `place`: it waits for, or is in, the interrupt that serves it (arrival.c).
 *
 * Hits are counted in the order of their sends (pending.c): each when both sides are done, and at the
 * latest HOLD_NS after its send. One that is not done by then lingers, and what it learns is reported as
 * late news. Invariant: each pending hit is in exactly one of `uncounted`, `lingering` and,
 * for a work item, which may start much later, `overdue_work`.
 */
#pragma once

#include <sys/queue.h>

#include "common/base/table.h"
#include "common/base/times.h"
#include "daemon/analysis/analysis.h"
#include "daemon/analysis/functions.h"
#include "daemon/analysis/stacks.h"
#include "daemon/analysis/tasks.h"

#define HOLD_NS (100 * NSEC_PER_MSEC)
#define LINGER_NS (10 * NSEC_PER_SEC)
#define WORK_WAIT_MAX_NS (3600 * NSEC_PER_SEC)
/* For each of those lists. Past it the oldest hit moves on early: it is counted, but may lack its cost. */
#define PENDING_MAX 8192

/* Whom to blame. */
struct origin {
	bool known;
	/* How many work items it has been carried through, and the last one's function. */
	unsigned int hops;
	const char *via;
	const char *comm;
	struct owner owner;
	uint32_t pid, tid;
};

TAILQ_HEAD(pending_list, pending);

struct pending {
	struct hit hit;
	TAILQ_ENTRY(pending) by_age, by_sender, by_target;
	/* The lists that by_sender and by_target are in, or NULL. */
	struct pending_list *open, *place;

	enum vector vector;
	/* Whether its handler shows as a function event, where the kernel has those. */
	bool is_traced_call;
	uint64_t function, token;
	uint64_t send_ns;
	/* For a work item that runs: its kworker, and since when that has had the CPU. */
	uint32_t worker;
	uint64_t resumed_ns;
	/* It has the cause of a work item; on trust, unless its stack says otherwise. */
	bool is_escort, escorts_on_trust;
	bool is_stuck;
	/* NEWS_ flags. */
	unsigned int reported;
};

/* The hits that a work item can bring with it. */
enum {
	ESCORT_WAKEUP = 1,
	ESCORT_RESCHEDULE = 2,
	ESCORT_TICK_KICK = 4,
};

struct latest_work {
	const char *cause, *function;
	uint64_t time_ns;
	/* Where it was queued from. */
	unsigned int sender_cpu;
	enum context context;
	uint32_t tid;
	/* Those seen so far. */
	unsigned int escorts;
	/* 0 until it starts. */
	uint32_t worker;
};

struct cpu_state {
	/* As a sender: the queued calls of the latest request, for each level that can interrupt another. */
	struct pending_list open[N_CONTEXTS];
	/* Or, where the calls have no events of their own, the request. */
	struct broadcast {
		uint64_t function, callsite;
	} broadcast[N_CONTEXTS];

	/* When the latest event made a hit, if that may still get a stack; else 0. */
	uint64_t latest_hit_ns[N_CONTEXTS];
	/* Whoever armed the timer that is running. */
	struct origin expired;

	/* As a target. */
	struct pending_list queued_work, running_work;
	struct latest_work latest_work;
	/* The running task, known from the first switch or interrupt on, if switches are traced. */
	bool has_current;
	uint32_t current_tid;
	/* When it last went idle, or a kworker last left it. */
	uint64_t free_ns;
	struct pending_list waiting;
	/* Served by the interrupt or function that is running. */
	struct pending_list serving;
	/* Served before their own IPI arrived, which is still to be paid for. */
	struct pending_list owing;
	/* Served by the interrupt that ended last, and waiting for the osnoise tracer to report it. */
	struct pending_list measured;
	uint64_t sends;
	uint64_t latest_arrival_ns;

	/* The running interrupt; VECTOR_NONE outside one. */
	enum vector vector;
	uint64_t entry_ns;
	uint32_t entry_tid;
	/* The osnoise tracer's figure for it, if that came before its exit; else 0. */
	uint64_t osnoise_ns;
	/* Its handlers that belong to no known hit: their share is nobody's. */
	uint64_t strangers, strangers_ns;
	/* The running function, and the first of the hits in `serving` that it is for. */
	bool in_function;
	uint64_t function_entry_ns;
	struct pending *function_first;
};

struct analysis {
	struct host host;
	struct hit_sink sink;
	enum send_meaning send_meaning;
	struct functions *functions;
	struct tasks *tasks;
	struct stacks *stacks;
	struct names *names;
	const struct causes *causes;
	/* cause.c's cache, and blame.c's origins. */
	struct table *verdicts, *armed, *queued, *running;
	const char *kind_names[N_KINDS], *context_names[N_CONTEXTS], *interrupt_comms[N_CONTEXTS];
	const char *reschedule, *wakeup, *tick_kick;

	struct cpuset watched, isolated;
	unsigned int n_cpus;
	struct cpu_state *cpus;
	/* Learnt from the events, as a capture does not say what was enabled. */
	bool has_arrival_events, has_function_events, has_switch_events, has_work_starts, has_osnoise_events;

	struct pending_list uncounted, lingering, overdue_work, spare;
	size_t n_uncounted, n_lingering, n_overdue_work;
	uint64_t n_hits;
};

static inline bool analysis_watches(const struct analysis *analysis, uint64_t cpu)
{
	return cpu < analysis->n_cpus && cpuset_has(&analysis->watched, (unsigned int)cpu);
}

static inline uint64_t elapsed(uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

struct pending *pending_new(struct analysis *analysis, const struct event *event, const struct origin *origin,
			    unsigned int cpu, enum kind kind, const char *function);
/* Too late once the hit is counted. */
void pending_set_victim(struct analysis *analysis, struct pending *pending, uint32_t tid);
/* Ends the target's side of every hit in the list. */
void pending_end_all(struct pending_list *place);
/* Moves the hit to the end of another list of its side, or with NULL ends that side. */
void pending_set_open(struct pending *pending, struct pending_list *list);
void pending_set_place(struct pending *pending, struct pending_list *list);
/* Reports the hits that are done or, at `now_ns`, overdue. */
void pending_report(struct analysis *analysis, uint64_t now_ns);
/* Reports what lingering hits have learnt. It walks all of them, so it is not for every event. */
void pending_report_late(struct analysis *analysis, uint64_t now_ns);

void match_queue(struct analysis *analysis, const struct event *event);
void match_broadcast(struct analysis *analysis, const struct event *event);
void match_send(struct analysis *analysis, const struct event *event);
void match_forget(struct cpu_state *cpu);

void arrival_expect(struct analysis *analysis, struct pending *pending, enum vector vector);
void arrival_note_send(struct analysis *analysis, struct pending *pending, uint64_t send_ns);
void arrival_handle(struct analysis *analysis, const struct event *event);
/* The hit is no longer waited for; it keeps a cost only if that was measured. */
void arrival_give_up(struct analysis *analysis, struct pending *pending);
void arrival_forget(struct cpu_state *cpu);

void blame_init(struct analysis *analysis);
void blame_destroy(struct analysis *analysis);
struct origin blame_event(struct analysis *analysis, const struct event *event);
/* The same for an EVENT_WORK_QUEUE, whose origin is also kept for the kworker. */
struct origin blame_queue_work(struct analysis *analysis, const struct event *event);
/* The CPU on which an item was queued and has not started; UINT64_MAX if there is none. */
uint64_t blame_queued_on(const struct analysis *analysis, uint64_t token);
/* For timers, and a work item's start and end. */
void blame_handle(struct analysis *analysis, const struct event *event);
void blame_forget(struct analysis *analysis);
void blame_mark_names(const struct analysis *analysis);

void work_queue(struct analysis *analysis, const struct event *event);
void work_start(struct analysis *analysis, const struct event *event);
void work_end(struct analysis *analysis, const struct event *event);
void work_note_switch(struct analysis *analysis, const struct event *event);
void work_note_interrupt(struct analysis *analysis, const struct event *event);
bool work_is_stuck(const struct analysis *analysis, const struct pending *pending, uint64_t now_ns);
void work_forget(struct cpu_state *cpu);

void cause_init(struct analysis *analysis);
void cause_assign(struct analysis *analysis, struct pending *pending, const struct event *event);
void cause_take_stack(struct analysis *analysis, const struct event *event);
void cause_note_work_start(struct analysis *analysis, const struct pending *pending, uint32_t worker);
