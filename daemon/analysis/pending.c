// SPDX-License-Identifier: GPL-2.0-or-later
/* The life of a hit from its first event to its last report. */
#include "daemon/analysis/internal.h"

static void blame(struct hit *hit, const struct origin *origin)
{
	const char **field = hit->sender.field;

	field[FIELD_COMM] = origin->comm;
	field[FIELD_CGROUP] = origin->owner.cgroup;
	field[FIELD_UNIT] = origin->owner.unit;
	field[FIELD_POD] = origin->owner.pod;
	field[FIELD_CONTAINER] = origin->owner.container;
	field[FIELD_VIA] = origin->via;
	hit->pid = origin->pid;
	hit->tid = origin->tid;
}

struct pending *pending_new(struct analysis *analysis, const struct event *event, const struct origin *origin,
			    unsigned int cpu, enum kind kind, const char *function)
{
	struct pending *pending = TAILQ_FIRST(&analysis->spare);

	if (pending)
		TAILQ_REMOVE(&analysis->spare, pending, by_age);
	else
		pending = must(malloc(sizeof(*pending)));
	*pending = (struct pending){
		.hit = { .time_ns = event->time_ns,
			 .cpu = cpu,
			 .sender_cpu = event->cpu,
			 .isolated = cpuset_has(&analysis->isolated, cpu) },
	};
	pending->hit.sender.field[FIELD_KIND] = analysis->kind_names[kind];
	pending->hit.sender.field[FIELD_FUNCTION] = function;
	pending->hit.sender.field[FIELD_CONTEXT] =
		event->context_basis == CONTEXT_NOT_KNOWN ? NULL : analysis->context_names[event->context];
	pending->hit.sender.field[FIELD_CALLSITE] =
		functions_find_caller(analysis->functions, event->callsite).name;
	blame(&pending->hit, origin);
	cause_assign(analysis, pending, event);
	analysis->n_hits++;
	TAILQ_INSERT_TAIL(&analysis->uncounted, pending, by_age);
	analysis->n_uncounted++;
	return pending;
}

void pending_set_open(struct pending *pending, struct pending_list *list)
{
	if (pending->open)
		TAILQ_REMOVE(pending->open, pending, by_sender);
	if ((pending->open = list))
		TAILQ_INSERT_TAIL(list, pending, by_sender);
}

void pending_set_place(struct pending *pending, struct pending_list *list)
{
	if (pending->place)
		TAILQ_REMOVE(pending->place, pending, by_target);
	if ((pending->place = list))
		TAILQ_INSERT_TAIL(list, pending, by_target);
}

void pending_end_all(struct pending_list *place)
{
	while (!TAILQ_EMPTY(place))
		pending_set_place(TAILQ_FIRST(place), NULL);
}

void pending_set_victim(struct analysis *analysis, struct pending *pending, uint32_t tid)
{
	if (!pending->reported)
		pending->hit.sender.field[FIELD_VICTIM] = tasks_find(analysis->tasks, tid)->comm;
}

static bool is_done(const struct pending *pending)
{
	return !pending->open && !pending->place;
}

static bool is_older(const struct pending *pending, uint64_t age_ns, uint64_t now_ns)
{
	return now_ns >= age_ns && pending->hit.time_ns <= now_ns - age_ns;
}

static void report_news(struct analysis *analysis, struct pending *pending)
{
	const struct hit *hit = &pending->hit;
	unsigned int known = NEWS_HIT | (hit->ipi ? NEWS_IPI : 0) | NEWS_MEASURED(hit->measured) |
			     (pending->is_stuck ? NEWS_STUCK : 0);
	unsigned int news = known & ~pending->reported;

	pending->reported = known;
	if (news)
		analysis->sink.report(analysis->sink.context, hit, news);
}

static bool is_work(const struct analysis *analysis, const struct pending *pending)
{
	return pending->hit.sender.field[FIELD_KIND] == analysis->kind_names[KIND_WORK];
}

static void count(struct analysis *analysis, struct pending *pending)
{
	TAILQ_REMOVE(&analysis->uncounted, pending, by_age);
	analysis->n_uncounted--;

	const struct cpu_state *cpu = &analysis->cpus[pending->hit.cpu];

	/* Its interrupt is late, as on a virtual CPU that is not running: the victim is whoever waits for it.
	 */
	if (pending->place == &cpu->waiting && cpu->has_current)
		pending_set_victim(analysis, pending, cpu->current_tid);
	/* A cost that is reported is final. */
	if (pending->place && (hit_has(&pending->hit, MEASURE_STOLEN) ||
			       (!analysis->has_arrival_events && pending->vector != VECTOR_NONE)))
		arrival_give_up(analysis, pending);
	report_news(analysis, pending);
	if (is_done(pending)) {
		TAILQ_INSERT_HEAD(&analysis->spare, pending, by_age);
	} else if (is_work(analysis, pending)) {
		TAILQ_INSERT_TAIL(&analysis->overdue_work, pending, by_age);
		analysis->n_overdue_work++;
	} else {
		TAILQ_INSERT_TAIL(&analysis->lingering, pending, by_age);
		analysis->n_lingering++;
	}
}

static void retire(struct analysis *analysis, struct pending *pending)
{
	pending_set_open(pending, NULL);
	arrival_give_up(analysis, pending);
	report_news(analysis, pending);
	if (is_work(analysis, pending)) {
		TAILQ_REMOVE(&analysis->overdue_work, pending, by_age);
		analysis->n_overdue_work--;
	} else {
		TAILQ_REMOVE(&analysis->lingering, pending, by_age);
		analysis->n_lingering--;
	}
	TAILQ_INSERT_HEAD(&analysis->spare, pending, by_age);
}

/* A hit with no arrival to wait for is done at once, before the event that brings its stack. */
static bool awaits_stack(const struct analysis *analysis, const struct pending *pending)
{
	if (pending->hit.sender.field[FIELD_KIND] == analysis->kind_names[KIND_OTHER])
		FOREACH (made_ns, analysis->cpus[pending->hit.sender_cpu].latest_hit_ns)
			if (*made_ns == pending->hit.time_ns)
				return true;
	return false;
}

void pending_report(struct analysis *analysis, uint64_t now_ns)
{
	struct pending *pending;

	while ((pending = TAILQ_FIRST(&analysis->uncounted)) &&
	       ((is_done(pending) && !awaits_stack(analysis, pending)) ||
		is_older(pending, HOLD_NS, now_ns) || analysis->n_uncounted > PENDING_MAX))
		count(analysis, pending);
	while ((pending = TAILQ_FIRST(&analysis->lingering)) &&
	       (is_done(pending) || is_older(pending, LINGER_NS, now_ns) ||
		analysis->n_lingering > PENDING_MAX))
		retire(analysis, pending);
	while ((pending = TAILQ_FIRST(&analysis->overdue_work)) &&
	       (is_done(pending) || is_older(pending, WORK_WAIT_MAX_NS, now_ns) ||
		analysis->n_overdue_work > PENDING_MAX))
		retire(analysis, pending);
}

static void report_late(struct analysis *analysis, struct pending_list *list, uint64_t now_ns)
{
	for (struct pending *pending = TAILQ_FIRST(list), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, by_age);
		pending->is_stuck |= work_is_stuck(analysis, pending, now_ns);
		if (pending->place && hit_has(&pending->hit, MEASURE_STOLEN))
			arrival_give_up(analysis, pending);
		if (is_done(pending))
			retire(analysis, pending);
		else
			report_news(analysis, pending);
	}
}

void pending_report_late(struct analysis *analysis, uint64_t now_ns)
{
	report_late(analysis, &analysis->lingering, now_ns);
	report_late(analysis, &analysis->overdue_work, now_ns);
}
