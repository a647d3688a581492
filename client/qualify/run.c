// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The service holds every hit only for a while, so it is asked in rounds while the spinners run. A round
 * takes the longest gaps, and leaves the rest for a later one or for the end. A private daemon takes no
 * questions: its database is asked at the end.
 */
#include "client/qualify/run.h"

#include "client/backend/child.h"
#include "client/qualify/tally.h"
#include "client/stalls/ask.h"
#include "common/base/times.h"

/* For the tick and the work that the spinners' arrival brings to stop. vmstat's takes two turns, a second
 * apart. */
#define SETTLE_NS (3 * NSEC_PER_SEC)
#define SETTLE_PER_CPU_NS (20 * NSEC_PER_MSEC)
#define ROUND_NS NSEC_PER_SEC
#define GAPS_IN_A_ROUND 2000
#define GAPS_WAITING_MAX 50000
/* So that only so many rows, with their stacks, are in memory. */
#define GAPS_AT_A_TIME 500

struct lane {
	unsigned int cpu;
	struct spinner *spinner;
	/* Yet to be explained. */
	struct stall *gaps;
	size_t n_gaps;
};

struct run {
	const struct qualify_setup *setup;
	struct spin_plan plan;
	struct lane *lanes, *lanes_end;
	/* Each CPU has an equal part, so that a noisy one cannot crowd out the others' longest gaps. */
	size_t gaps_per_lane;
	struct gap_tally *tally;
	bool cut_short;
	/* Why some gaps could not be asked about; or empty. */
	struct error failure;
};

static int longest_first(const void *a, const void *b)
{
	return COMPARE(((const struct stall *)b)->took_ns, ((const struct stall *)a)->took_ns);
}

static int earliest_first(const void *a, const void *b)
{
	return COMPARE(((const struct stall *)a)->at_ns, ((const struct stall *)b)->at_ns);
}

static void keep_longest(const struct run *run, struct lane *lane)
{
	qsort(lane->gaps, lane->n_gaps, sizeof(*lane->gaps), longest_first);
	lane->n_gaps = MIN(lane->n_gaps, run->gaps_per_lane);
}

static void collect_gaps(const struct run *run)
{
	for (struct lane *lane = run->lanes; lane < run->lanes_end; lane++)
		while (spinner_take_gap(lane->spinner, &lane->gaps[lane->n_gaps]))
			if (++lane->n_gaps == 2 * run->gaps_per_lane)
				keep_longest(run, lane);
}

static int explain_some(struct run *run, const struct stall *gaps, size_t count)
{
	AUTO(json) request = json_new_object();
	AUTO(json) answer = NULL;

	json_set_text(request, "clock", "monotonic");
	/* The spinner's times are exact. With slack, a gap could be given its neighbour's hit. */
	json_set_number(request, "within_ns", 0);

	int r = stalls_ask(run->setup->backend, request, gaps, count, &answer, &run->failure);

	gap_tally_add_rows(run->tally, json_get(answer, "rows"));
	return r;
}

/* A failure costs only this round's gaps, as the service may just be restarting. */
static void explain_gaps(struct run *run, size_t at_most)
{
	size_t n_lanes = cpuset_count(&run->setup->topology.watched), per_lane = howmany(at_most, n_lanes),
	       count = 0;
	struct stall *gaps = NEW(struct stall, per_lane * n_lanes);

	for (struct lane *lane = run->lanes; lane < run->lanes_end; lane++) {
		keep_longest(run, lane);

		size_t taken = MIN(lane->n_gaps, per_lane);

		memcpy(gaps + count, lane->gaps, taken * sizeof(*gaps));
		count += taken;
		lane->n_gaps -= taken;
		memmove(lane->gaps, lane->gaps + taken, lane->n_gaps * sizeof(*gaps));
	}
	/* Then each call reads only its own part of the run. */
	qsort(gaps, count, sizeof(*gaps), earliest_first);
	for (size_t done = 0; done < count; done += GAPS_AT_A_TIME)
		if (explain_some(run, gaps + done, MIN(count - done, GAPS_AT_A_TIME)) < 0)
			break;
	free(gaps);
}

/* Returns whether the run goes on. */
static bool wait_a_round(struct run *run, const struct held_signals *signals)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t pause_ns = MIN(ROUND_NS, run->plan.end_ns - MIN(now_ns, run->plan.end_ns));
	struct timespec pause = { (time_t)(pause_ns / NSEC_PER_SEC), (long)(pause_ns % NSEC_PER_SEC) };
	int number = sigtimedwait(&signals->held, NULL, &pause);

	now_ns = clock_ns(CLOCK_MONOTONIC);
	if (now_ns >= run->plan.end_ns)
		return false;
	if (number < 0 || number == SIGCHLD)
		return true;
	run->cut_short = true;
	run->plan.end_ns = MAX(now_ns, run->plan.start_ns);
	for (struct lane *lane = run->lanes; lane < run->lanes_end; lane++)
		spinner_end_at(lane->spinner, run->plan.end_ns);
	return false;
}

static int start_spinners(struct run *run, struct error *error)
{
	CPUSET_FOREACH (cpu, &run->setup->topology.watched) {
		struct lane *lane = run->lanes_end++;

		lane->cpu = cpu;
		lane->gaps = NEW(struct stall, 2 * run->gaps_per_lane);

		int r = spinner_start(cpu, &run->plan, &lane->spinner, error);

		if (r < 0)
			return r;
	}
	if (clock_ns(CLOCK_MONOTONIC) > run->plan.start_ns)
		return fail(error, -EIO,
			    "the spinners took too long to start; try again, or with fewer CPUs");
	return 0;
}

static int spin(struct run *run, const struct held_signals *signals, struct error *error)
{
	int r = start_spinners(run, error);

	while (r == 0 && wait_a_round(run, signals)) {
		collect_gaps(run);
		if (!run->setup->daemon)
			explain_gaps(run, GAPS_IN_A_ROUND);
	}
	for (struct lane *lane = run->lanes; r == 0 && lane < run->lanes_end; lane++) {
		struct gap_counts counts;

		if ((r = spinner_finish(lane->spinner, &counts, error)) == 0)
			gap_tally_set_counts(run->tally, lane->cpu, &counts);
	}
	return r;
}

static int explain_the_rest(struct run *run, struct error *error)
{
	sqlite3 *db = NULL;
	int r = run->setup->daemon ? private_daemon_finish(run->setup->daemon, &db, error) : 0;

	if (r < 0)
		return r;
	if (db)
		backend_take_database(run->setup->backend, db);
	collect_gaps(run);
	explain_gaps(run, GAPS_WAITING_MAX);
	return 0;
}

static void record(const struct run *run, json_object *answer)
{
	uint64_t offset_ns = (uint64_t)wall_clock_offset_ns();

	json_set_number(answer, "since_usec", (run->plan.start_ns + offset_ns) / NSEC_PER_USEC);
	json_set_number(answer, "until_usec", (run->plan.end_ns + offset_ns) / NSEC_PER_USEC);
	json_set_number(answer, "duration_ns", run->plan.end_ns - run->plan.start_ns);
	json_set_number(answer, "threshold_ns", run->plan.threshold_ns);
	json_set_bool(answer, "cut_short", run->cut_short);
	json_set_text(answer, "failure", *run->failure.text ? run->failure.text : NULL);
	gap_tally_record(run->tally, answer);
}

int qualify_run(const struct qualify_setup *setup, json_object *answer, struct error *error)
{
	static const int ending_signals[] = { SIGINT, SIGTERM, SIGHUP };
	unsigned int n_cpus = cpuset_count(&setup->topology.watched);
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC) + SETTLE_NS + SETTLE_PER_CPU_NS * n_cpus;
	AUTO(gap_tally) tally = gap_tally_new(&setup->topology.watched);
	AUTO(memory) lanes = NEW(struct lane, n_cpus);
	struct run run = {
		.setup = setup,
		.plan = { start_ns, start_ns + setup->duration_ns, setup->threshold_ns },
		.lanes = lanes,
		.lanes_end = lanes,
		.gaps_per_lane = howmany(GAPS_WAITING_MAX, n_cpus),
		.tally = tally,
	};
	struct held_signals signals;

	/* The spinners inherit the mask, so Ctrl-C leaves them to end in good order. */
	signals_hold(&signals, ending_signals, ARRAY_SIZE(ending_signals));

	int r = spin(&run, &signals, error);

	signals_release(&signals);
	if (r == 0 && (r = explain_the_rest(&run, error)) == 0)
		record(&run, answer);
	for (struct lane *lane = run.lanes; lane < run.lanes_end; lane++) {
		spinner_free(lane->spinner);
		free(lane->gaps);
	}
	return r;
}
