// SPDX-License-Identifier: GPL-2.0-or-later
/* Events in, hits out. It does no I/O and reads no clock, so a capture runs the code that the daemon runs. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/names.h"
#include "daemon/analysis/contention.h"
#include "daemon/config/causes.h"
#include "daemon/core/event.h"
#include "daemon/core/hit.h"
#include "daemon/core/host.h"

struct analysis;

struct analysis *analysis_new(struct names *names, struct host host, enum send_meaning send_meaning,
			      unsigned int n_cpus, struct hit_sink sink);
void analysis_free(struct analysis *analysis);

void analysis_set_cpus(struct analysis *analysis, const struct cpuset *watched,
		       const struct cpuset *isolated);
/* Both are as in struct basics. Until this is called, no local hit is made. */
void analysis_set_noise(struct analysis *analysis, const struct cpuset *noise,
			const struct cpuset *always_ticking);
/* Says that those CPUs have every event for local hits. Otherwise that is learnt from the first of each. */
void analysis_expect_local_events(struct analysis *analysis);
/* Or: it is to make what it can of whatever events there are. */
void analysis_expect_capture(struct analysis *analysis);
/*
 * Says which events will come from the watched CPUs. Otherwise that is learnt from the first of them,
 * which on a CPU that one task holds may never come.
 */
void analysis_expect(struct analysis *analysis, bool switches, bool osnoise);
/* The catalogue stays the caller's, until the next call. Without one every cause is unknown. */
void analysis_set_causes(struct analysis *analysis, const struct causes *causes);
/* For a start: what this analysis knows of living tasks, and a task_visitor that introduces one. */
void analysis_list_tasks(struct analysis *analysis, task_visitor *visit, void *context);
void analysis_add_task(void *analysis, uint32_t tid, const struct task_facts *facts);
/* Likewise, who runs and who waits on a CPU whose local hits are recorded. No switch may be missing between.
 */
const struct contention *analysis_contention(const struct analysis *analysis, unsigned int cpu);
void analysis_resume_contention(struct analysis *analysis, unsigned int cpu,
				const struct contention *contention, uint64_t time_ns);

/* Another daemon has counted the sends before `time_ns`, so the arrivals of the last ones are no new hits. */
void analysis_follow_other_daemon(struct analysis *analysis, uint64_t time_ns);
/* Up to `time_ns` a module may have been loaded with no event to tell. */
void analysis_doubt_symbols(struct analysis *analysis, uint64_t time_ns);

/*
 * With a host that looks things up on other threads: whether the next event can be handled with all that it
 * needs, and a hint of one that waits behind it. An event that is handled regardless may lack names.
 */
enum lookup analysis_readiness_for(struct analysis *analysis, const struct event *event);
void analysis_get_ready_for(struct analysis *analysis, const struct event *event);
/* Whether the event is ready, and gives the same hits if it comes before earlier local events of other CPUs.
 */
bool analysis_can_take_early(struct analysis *analysis, const struct event *event);
/* Events come in time order. */
void analysis_handle(struct analysis *analysis, const struct event *event);
/* Says that all events before `now_ns` are in. Returns the time before which every hit is reported. */
uint64_t analysis_advance(struct analysis *analysis, uint64_t now_ns);
/* Reports all that is still waiting. */
void analysis_flush(struct analysis *analysis);

/* The work items that have waited WORK_WAITING_NS for a watched CPU, and still do. */
void analysis_list_waiting_work(const struct analysis *analysis, hit_visitor *visit, void *context);
struct fates analysis_fates(struct analysis *analysis);

/* The IPIs sent to a CPU so far, of the kinds that /proc/interrupts counts. */
uint64_t analysis_sends_to(const struct analysis *analysis, unsigned int cpu);
/* All other hardware interrupts that it has begun, while its local hits were recorded. */
uint64_t analysis_local_interrupts(const struct analysis *analysis, unsigned int cpu);
/* What is known of an IPI that the daemon sent with no event. It has no time and no CPU. */
struct hit analysis_own_hit(struct analysis *analysis);
/* What stands for the hits of an EVENT_UNRECORDED. Their interrupts count as seen from now on. */
struct hit analysis_unrecorded_hit(struct analysis *analysis, const struct event *event);
/* The sent hits made so far, reported or not. */
uint64_t analysis_hits(const struct analysis *analysis);
/* Of those, the ones that only an arrival told of. */
uint64_t analysis_unsent_hits(const struct analysis *analysis);
/* As far as events have told. */
uint64_t analysis_modules_loaded(const struct analysis *analysis);
/* Whether any event of the receiving side has come. */
bool analysis_has_arrivals(const struct analysis *analysis);
/* Also forgets what it had worked out about names that may now be swept. */
void analysis_mark_names(struct analysis *analysis);
