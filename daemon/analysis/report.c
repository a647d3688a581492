// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/report.h"

struct reporter {
	struct report_parts parts;
	struct pending_queue *uncounted;
	/* Counted, but not done. */
	struct pending_queue late, late_work;
};

struct reporter *reporter_new(const struct report_parts *parts)
{
	struct reporter *reporter = NEW(struct reporter, 1);

	reporter->parts = *parts;
	reporter->uncounted = new_hits_queue(parts->new_hits);
	TAILQ_INIT(&reporter->late.hits);
	TAILQ_INIT(&reporter->late_work.hits);
	return reporter;
}

void reporter_free(struct reporter *reporter)
{
	pending_queue_destroy(&reporter->late);
	pending_queue_destroy(&reporter->late_work);
	free(reporter);
}

static bool is_done(const struct pending *pending)
{
	return !pending->open && !pending->place;
}

static bool is_overdue(const struct pending_queue *queue, uint64_t age_ns, uint64_t now_ns)
{
	return queue->count > PENDING_MAX ||
	       (now_ns >= age_ns && TAILQ_FIRST(&queue->hits)->hit.time_ns <= now_ns - age_ns);
}

static void report_news(struct reporter *reporter, struct pending *pending)
{
	const struct hit_sink *sink = &reporter->parts.sink;
	const struct hit *hit = &pending->hit;
	unsigned int known = NEWS_HIT | (hit->ipi ? NEWS_IPI : 0) | (hit->interrupt ? NEWS_INTERRUPT : 0) |
			     NEWS_MEASURED(hit->measured) | (pending->is_stuck ? NEWS_STUCK : 0);
	unsigned int news = known & ~pending->reported;

	pending->reported = known;
	if (news & ~(unsigned int)NEWS_STUCK)
		sink->report(sink->context, hit, news & ~(unsigned int)NEWS_STUCK);
	if (news & NEWS_STUCK) {
		struct hit stuck = work_behind_holder(reporter->parts.work, hit);

		sink->report(sink->context, &stuck, NEWS_STUCK);
	}
}

static void stop_waiting(const struct report_parts *parts, struct pending *pending)
{
	uint32_t tid;

	/* Its interrupt is late, as on a virtual CPU that is not running: the victim is whoever waits for it.
	 */
	if (arrival_is_awaited(parts->arrivals, pending) &&
	    work_running_task(parts->work, pending->hit.cpu, &tid))
		pending_set_victim(pending, parts->basics->tasks, tid);
	/* A cost that is reported is final. */
	if (hit_has(&pending->hit, MEASURE_STOLEN) ||
	    (pending->vector != VECTOR_NONE && !arrivals_are_traced(parts->arrivals)))
		arrival_give_up(parts->arrivals, pending);
}

static void count(struct reporter *reporter, struct pending *pending)
{
	pending_queue_remove(reporter->uncounted, pending);
	wakeups_give_up(reporter->parts.wakeups, pending);
	if (pending->place)
		stop_waiting(&reporter->parts, pending);
	report_news(reporter, pending);
	if (is_done(pending))
		new_hits_recycle(reporter->parts.new_hits, pending);
	else
		pending_queue_add(pending->hit.kind == KIND_WORK ? &reporter->late_work : &reporter->late,
				  pending);
}

static void retire(struct reporter *reporter, struct pending_queue *queue, struct pending *pending)
{
	pending_set_open(pending, NULL);
	arrival_give_up(reporter->parts.arrivals, pending);
	report_news(reporter, pending);
	pending_queue_remove(queue, pending);
	new_hits_recycle(reporter->parts.new_hits, pending);
}

static inline void retire_due(struct reporter *reporter, struct pending_queue *queue, uint64_t age_ns,
			      uint64_t now_ns)
{
	struct pending *oldest;

	while ((oldest = TAILQ_FIRST(&queue->hits)) && (is_done(oldest) || is_overdue(queue, age_ns, now_ns)))
		retire(reporter, queue, oldest);
}

static bool may_get_its_send(const struct pending *pending, uint64_t now_ns)
{
	return (pending->is_unsent || pending->has_arrived_first) &&
	       now_ns <= MAX(pending->hit.time_ns, pending->send_ns) + SKEW_MAX_NS;
}

/* A hit with no arrival to wait for is done at once, before the event that brings its stack. */
static bool is_complete(const struct reporter *reporter, const struct pending *pending, uint64_t now_ns)
{
	return is_done(pending) && now_ns >= pending->switch_due_ns && !may_get_its_send(pending, now_ns) &&
	       !(pending->hit.kind == KIND_OTHER &&
		 cause_awaits_stack(reporter->parts.causes, &pending->hit));
}

__attribute__((noinline)) static void report_all_due(struct reporter *reporter, uint64_t now_ns)
{
	struct pending *oldest;

	while ((oldest = TAILQ_FIRST(&reporter->uncounted->hits)) &&
	       (is_complete(reporter, oldest, now_ns) || is_overdue(reporter->uncounted, HOLD_NS, now_ns)))
		count(reporter, oldest);
	retire_due(reporter, &reporter->late, LATE_MAX_NS, now_ns);

	/* An item stays for as long as its sender hangs, or `why` would cease to list it. */
	oldest = TAILQ_FIRST(&reporter->late_work.hits);
	if (oldest && (oldest->hit.waiter != WAITER_HANGS || now_ns == UINT64_MAX ||
		       reporter->late_work.count > PENDING_MAX))
		retire_due(reporter, &reporter->late_work, WORK_WAIT_MAX_NS, now_ns);
}

/* It runs for each event, and mostly finds nothing to do. */
void report_due(struct reporter *reporter, uint64_t now_ns)
{
	const struct pending *oldest = TAILQ_FIRST(&reporter->uncounted->hits);

	if ((oldest && (is_done(oldest) || is_overdue(reporter->uncounted, HOLD_NS, now_ns))) ||
	    reporter->late.count || reporter->late_work.count)
		report_all_due(reporter, now_ns);
}

static void report_queue(struct reporter *reporter, struct pending_queue *queue, uint64_t now_ns)
{
	for (struct pending *pending = TAILQ_FIRST(&queue->hits), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, by_age);
		work_look_at(reporter->parts.work, pending, now_ns);
		if (pending->place && hit_has(&pending->hit, MEASURE_STOLEN))
			arrival_give_up(reporter->parts.arrivals, pending);
		if (is_done(pending))
			retire(reporter, queue, pending);
		else
			report_news(reporter, pending);
	}
}

void report_late_news(struct reporter *reporter, uint64_t now_ns)
{
	report_queue(reporter, &reporter->late, now_ns);
	report_queue(reporter, &reporter->late_work, now_ns);
}

void reporter_mark_names(const struct reporter *reporter)
{
	pending_queue_mark_names(reporter->uncounted);
	pending_queue_mark_names(&reporter->late);
	pending_queue_mark_names(&reporter->late_work);
}
