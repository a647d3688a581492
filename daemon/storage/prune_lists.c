// SPDX-License-Identifier: GPL-2.0-or-later
/* Holds the tables that are no counts to their shares of the cap. */
#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/storage/prune.h"

static void bound_alerts(struct pruning *pruning)
{
	uint64_t last = PRUNE_SQL(pruning, "SELECT max(max(id) - ?, 0) FROM alerts", pruning->budget.alerts);
	uint64_t until = PRUNE_SQL(pruning, "SELECT max(time_usec) + 1 FROM alerts WHERE id <= ?", last);

	if (!until)
		return;
	(void)PRUNE_SQL(pruning, SQL_DROP_ALERTS_UNTIL, until);
	(void)prune_in_steps(pruning,
			     "DELETE FROM alerts WHERE id IN (SELECT id FROM alerts WHERE id <= ?1 LIMIT ?4)",
			     last, 0, 0);
}

/* Loss is never forgotten: older rows of a CPU are joined, so that more windows count as touched by it. */
static void bound_losses(struct pruning *pruning)
{
#define LAST_OF_EACH_PERIOD " FROM @losses WHERE end_usec <= ?1 GROUP BY cpu, end_usec / ?2"
	uint64_t limit = class_budget(pruning)->losses;

	if (PRUNE_SQL(pruning, "SELECT count(*) FROM @losses", 0) <= limit)
		return;

	uint64_t until = PRUNE_SQL(pruning, "SELECT end_usec FROM @losses ORDER BY 1 DESC LIMIT 1 OFFSET ?",
				   limit / 4);
	uint64_t period = USEC_PER_MINUTE;

	while (period < NEVER && PRUNE_SQL(pruning, "SELECT count(*) FROM (SELECT 1" LAST_OF_EACH_PERIOD ")",
					   until, period) > limit / 2)
		period *= 4;
	prune_begin(pruning);
	(void)PRUNE_SQL(pruning,
			"REPLACE INTO @losses SELECT max(end_usec), cpu, min(start_usec), sum(lost_events),"
			" sum(untraced_#)" LAST_OF_EACH_PERIOD,
			until, period);
	(void)PRUNE_SQL(pruning,
			"DELETE FROM @losses WHERE end_usec <= ?1 AND (end_usec, cpu) NOT IN"
			" (SELECT max(end_usec), cpu" LAST_OF_EACH_PERIOD ")",
			until, period);
	prune_commit(pruning);
}

/* The counts of that time stay, and read as not watched. */
static void bound_coverage(struct pruning *pruning)
{
#define SPAN_BYTES "32 + length(watched) + length(isolated) + ifnull(length(noise), 0)"
	uint64_t limit = pruning->budget.coverage_bytes;

	if (PRUNE_SQL(pruning, "SELECT sum(" SPAN_BYTES ") FROM coverage", 0) > limit)
		(void)PRUNE_SQL(pruning,
				"DELETE FROM coverage WHERE start_usec < (SELECT max(start_usec) FROM"
				" (SELECT start_usec, sum(" SPAN_BYTES
				") OVER (ORDER BY start_usec DESC) AS bytes"
				" FROM coverage) WHERE bytes > ?)",
				limit / 8 * 7);
}

static void bound_seen(struct pruning *pruning)
{
	(void)prune_in_steps(pruning,
			     "DELETE FROM @seen WHERE id IN"
			     " (SELECT id FROM @seen WHERE id <= (SELECT max(id) FROM @seen) - ?1 LIMIT ?4)",
			     class_budget(pruning)->seen, 0, 0);
}

static void bound_whole_periods(struct pruning *pruning)
{
	uint64_t last_ns =
		PRUNE_SQL(pruning, "SELECT start_ns FROM whole_periods ORDER BY 1 DESC LIMIT 1 OFFSET ?",
			  pruning->budget.whole_periods);

	(void)prune_in_steps(pruning,
			     "DELETE FROM whole_periods WHERE (start_ns, cpu, end_ns) IN (SELECT start_ns, "
			     "cpu, end_ns FROM whole_periods WHERE start_ns <= ?1 LIMIT ?4)",
			     last_ns, 0, 0);
}

static void bound_clocks(struct pruning *pruning)
{
	(void)prune_in_steps(pruning,
			     "DELETE FROM clocks WHERE id IN (SELECT id FROM clocks WHERE id <= (SELECT "
			     "max(id) FROM clocks) - ?1 LIMIT ?4)",
			     pruning->budget.clocks, 0, 0);
}

void prune_lists(struct pruning *pruning)
{
	bound_alerts(pruning);
	bound_coverage(pruning);
	bound_whole_periods(pruning);
	bound_clocks(pruning);
	for (enum hit_class which = 0; which < N_CLASSES; which++) {
		pruning->class = which;
		bound_losses(pruning);
		bound_seen(pruning);
	}
}
