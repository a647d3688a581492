// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/stall_state.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/coverage.h"
#include "common/query/kept.h"
#include "common/query/local_coverage.h"
#include "common/query/missing_features.h"
#include "common/query/window.h"

/* A preemption is cut into hits of a second, so one that reaches a stall began no earlier than this. */
#define LOOK_BACK_USEC (2 * USEC_PER_SEC)

struct counted_window {
	struct {
		uint64_t cpu, since_usec, until_usec;
	} key;
	bool is_counted, is_whole;
};

struct stall_judge {
	struct query *query;
	struct table *counted;
};

struct stall_judge *stall_judge_new(struct query *query)
{
	struct stall_judge *judge = NEW(struct stall_judge, 1);

	judge->query = query;
	judge->counted =
		table_new(sizeof((struct counted_window){ 0 }.key), sizeof(struct counted_window), SIZE_MAX);
	return judge;
}

void stall_judge_free(struct stall_judge *judge)
{
	table_free(judge->counted);
	free(judge);
}

static uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

/* 1 if the seconds around the stall have as many single hits as were counted. */
static int is_all_stored(struct stall_judge *judge, struct query part, unsigned int cpu)
{
	uint64_t since_usec = part.window.since_usec - MIN(part.window.since_usec, LOOK_BACK_USEC);
	int r = window_resolve_period(&part,
				      (struct period){ since_usec - since_usec % USEC_PER_SEC,
						       round_up(part.window.until_usec, USEC_PER_SEC) });

	if (r < 0)
		return r;

	struct counted_window *window = table_put(
		judge->counted,
		&(struct counted_window){ .key = { cpu, part.window.since_usec, part.window.until_usec } });
	struct kept kept;

	if (window->is_counted)
		return window->is_whole;
	/* Hits after the latest commit are recorded but not yet counted, and would stand in for missing ones.
	 */
	if (part.live_usec)
		part.window.until_usec = MIN(part.window.until_usec, part.live_usec);
	if ((r = kept_count(&part, &kept)) < 0)
		return r;
	window->is_counted = true;
	return window->is_whole = !kept.missing;
}

/* The coverage of any answer has the words for it. Those about the source come last. */
static int describe_coverage(struct query *part, const char *defect, struct stall_state *ret)
{
	AUTO(json) answer = part->answer = json_new_object();
	int r = coverage_add(part);
	json_object *coverage = json_get(answer, "coverage"), *notes = json_get(coverage, "notes");

	if (r == 0 && json_flag(coverage, "complete")) {
		json_object_array_del_idx(notes, 0, json_length(notes));
		r = local_coverage_add(part);
	}
	if (r == 0)
		*ret = (struct stall_state){
			defect, names_intern(part->names,
					     json_length(notes) ? json_object_get_string(
									  json_object_array_get_idx(notes, 0))
								: "Hits may be missing.")
		};
	return r;
}

static int judge_coverage(struct query *part, struct stall_state *ret)
{
	const struct window *window = &part->window;
	struct part_coverage coverage;
	struct local_coverage local;
	bool has_sends;
	int r;

	if ((r = coverage_of_part(part, window->since_usec, window->until_usec, &coverage)) < 0 ||
	    (r = local_coverage_read(part, &local)) < 0 ||
	    (r = feature_was_on(part, FEATURE_SENDS, &has_sends)) < 0)
		return r;
	/* Live, the kernel's counts vouch for the interrupts of a kind that has no events. */
	if (coverage.observed_usec < window->until_usec - window->since_usec ||
	    !cpuset_is_empty(&local.unrecorded) || !cpuset_is_empty(&local.unchecked) ||
	    (part->from_capture && local.features_off))
		return describe_coverage(part, "not-watched", ret);
	if (!coverage.complete)
		return describe_coverage(part, "lost", ret);
	if (part->from_capture && !has_sends)
		*ret = (struct stall_state){ "not-watched", "The capture has no events of IPIs being sent." };
	return 0;
}

/* A capture does not say which CPUs it was asked to record. */
static bool lacks_cpu(const struct query *query, unsigned int cpu)
{
	struct cpuset cpus = coverage_cpus_of_capture(query, "cpus_with_events");

	return !cpuset_is_empty(&cpus) && !cpuset_has(&cpus, cpu);
}

/* A preemption whose end is lost has no length, and so cannot be found from a stall in its middle. */
static int judge_later_losses(struct query part, struct stall_state *ret)
{
	struct local_coverage local;

	part.window.until_usec += USEC_PER_SEC;

	int r = local_coverage_read(&part, &local);

	if (r == 0 && local.lost_events)
		*ret = (struct stall_state){ "lost", "Events were lost on this CPU within a second after it, "
						     "so another task's turn may be missing." };
	return r;
}

int stall_judge_state(struct stall_judge *judge, const struct asked_stall *stall, struct stall_state *ret)
{
	struct request request = { .has_cpus = true };
	struct query part = *judge->query;
	int r;

	cpuset_add(&request.cpus, stall->cpu);
	part.request = &request;
	part.window =
		(struct window){ .since_usec = stall->times.from_ns / NSEC_PER_USEC,
				 .until_usec = round_up(stall->times.to_ns, NSEC_PER_USEC) / NSEC_PER_USEC };
	*ret = (struct stall_state){ 0 };
	if (part.live_usec && part.window.since_usec > part.live_usec &&
	    part.window.since_usec > db_query_number(part.db, "SELECT max(end_usec) FROM coverage")) {
		*ret = (struct stall_state){ "not-watched",
					     "That time is yet to come; check its clock and its time zone." };
		return 0;
	}
	if ((r = judge_coverage(&part, ret)) < 0 || ret->defect)
		return r;
	if (lacks_cpu(&part, stall->cpu)) {
		*ret = (struct stall_state){
			"not-watched",
			"The capture has no event from this CPU, so it may not have been recorded."
		};
		return 0;
	}
	if ((r = judge_later_losses(part, ret)) < 0 || ret->defect)
		return r;
	r = kept_is_whole(&part, &(struct cpu_period){ stall->cpu, stall->times.from_ns, stall->times.to_ns })
		    ?: is_all_stored(judge, part, stall->cpu);
	if (r == 0)
		*ret = (struct stall_state){
			"not-kept", part.from_capture ? "Only some of the capture's hits were stored singly; "
							"replay it with ipid --keep-all."
						      : "Only some hits of that moment were kept singly; ask "
							"sooner after a stall, or raise FlightRecorderSize=."
		};
	return MIN(r, 0);
}
