// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A made-up machine that emits events. Each event happens at `now_ns` and moves that clock on by STEP_NS,
 * so a test can work out every time by counting events.
 */
#pragma once

#include "common/base/table.h"
#include "common/base/times.h"
#include "daemon/analysis/analysis.h"
#include "tests/unit/support/support.h"

#define STEP_NS NSEC_PER_USEC
#define SCENE_CPUS 72
#define QUEUE_HANDLER "generic_smp_call_function_single_interrupt"

/* A hit as of its latest report. */
struct seen {
	struct hit hit;
	unsigned int first_news, news;
};

struct scene {
	uint64_t now_ns;
	/* Where the next event happens. */
	unsigned int cpu;
	uint32_t tid;
	enum context context;
	/* Of the next queue or send event. */
	const char *callsite;
	struct event_sink sink;

	const char *symbols[128];
	size_t n_symbols;
	struct table *tasks;

	/* Only after scene_new(). The hits are in the order in which they were counted. */
	struct names *names;
	struct analysis *analysis;
	struct seen *hits;
	size_t n_hits;
	/* After scene_record_local_hits(), in the order in which they were counted. */
	struct seen *local;
	size_t n_local;
	/* Those that only an arrival told of, which `hits` leaves out. */
	struct hit *unsent;
	size_t n_unsent;
};

/* Feeds an analysis that watches every CPU, with 2-3 isolated. Every report is held to hit.h's promises. */
struct scene *scene_new(enum send_meaning send_meaning);
/* For CPUs 2-3, of which only 3 lacks nohz_full, as on a live machine. */
void scene_record_local_hits(struct scene *scene);
/* Feeds nothing until the caller sets `sink`. */
struct scene *scene_new_bare(void);
void scene_free(struct scene *scene);
DEFINE_AUTO(scene, scene_free);

struct host scene_host(struct scene *scene);
/* What the host says of a task from now on. */
void scene_describe(struct scene *scene, uint32_t tid, uint32_t pid, const char *comm);
/* Gives a symbol, which must outlive the scene, an address. NULL has the address 0. */
uint64_t scene_address(struct scene *scene, const char *symbol);

void scene_on(struct scene *scene, unsigned int cpu, uint32_t tid, enum context context);
/* Fills in the time, CPU, task and context. */
void scene_emit(struct scene *scene, struct event event);

void scene_queue(struct scene *scene, unsigned int target, const char *function, uint64_t token);
/* A NULL callback is a reschedule. */
void scene_send(struct scene *scene, unsigned int target, const char *callback);
void scene_send_mask(struct scene *scene, const char *targets, const char *callback);
/* A queue event and its send. */
void scene_call(struct scene *scene, unsigned int target, const char *function, uint64_t token);

void scene_enter(struct scene *scene, enum vector vector);
void scene_leave(struct scene *scene, enum vector vector);
/* A function's entry and, `ns` later, its exit. */
void scene_run(struct scene *scene, const char *function, uint64_t token, uint64_t ns);

void scene_fork(struct scene *scene, uint32_t child, const char *comm, uint64_t clone_flags);
void scene_rename(struct scene *scene, uint32_t tid, const char *comm);
void scene_switch(struct scene *scene, const char *old_comm, uint32_t next, const char *next_comm);
void scene_exit(struct scene *scene);
void scene_lose(struct scene *scene, uint64_t events);

/* Lets time pass, and tells the analysis so. Returns what analysis_advance() does. */
uint64_t scene_wait(struct scene *scene, uint64_t ns);
/* Flushes the analysis, and checks how many hits there were in all. */
#define scene_finish(scene, count)                                                                           \
	do {                                                                                                 \
		analysis_flush((scene)->analysis);                                                           \
		assert_int_equal((scene)->n_hits, (count));                                                  \
	} while (0)

/* An unknown value is "-". */
#define assert_field(seen, name, value)                                                                      \
	assert_string_equal((seen).hit.sender.field[FIELD_##name] ?: "-", (value))
#define assert_hit(seen, target, kind, function, was_ipi)                                                    \
	do {                                                                                                 \
		assert_int_equal((seen).hit.cpu, (target));                                                  \
		assert_field((seen), KIND, (kind));                                                          \
		assert_field((seen), FUNCTION, (function));                                                  \
		assert_int_equal((seen).hit.ipi, (was_ipi));                                                 \
	} while (0)
#define assert_sender(seen, comm, process, thread)                                                           \
	do {                                                                                                 \
		assert_field((seen), COMM, (comm));                                                          \
		assert_int_equal((seen).hit.pid, (process));                                                 \
		assert_int_equal((seen).hit.tid, (thread));                                                  \
	} while (0)
