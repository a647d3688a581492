// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Hands hits on, in the order of their sends: each when both of its sides are done, and at the latest HOLD_NS
 * after its send. One that is not done by then is counted all the same, and what it learns later is reported
 * as late news.
 */
#pragma once

#include "daemon/analysis/arrival.h"
#include "daemon/analysis/work.h"

/* How long a counted hit waits for its cost. A work item can start much later than an interrupt. */
#define LATE_MAX_NS (10 * NSEC_PER_SEC)
#define WORK_WAIT_MAX_NS (3600 * NSEC_PER_SEC)
/* For each queue. Past it the oldest hit moves on early: it is counted, but may lack its cost. */
#define PENDING_MAX 8192

/* All stay the caller's. */
struct report_parts {
	const struct basics *basics;
	struct new_hits *new_hits;
	struct cause_finder *causes;
	struct arrivals *arrivals;
	struct work_items *work;
	struct wakeups *wakeups;
	struct hit_sink sink;
};

struct reporter;

struct reporter *reporter_new(const struct report_parts *parts);
void reporter_free(struct reporter *reporter);

/* Reports the hits that are done or, at `now_ns`, overdue. */
void report_due(struct reporter *reporter, uint64_t now_ns);
/* Reports what counted hits have learnt since. It walks all of them, so it is not for every event. */
void report_late_news(struct reporter *reporter, uint64_t now_ns);
void reporter_mark_names(const struct reporter *reporter);
