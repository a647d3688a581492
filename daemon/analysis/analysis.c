// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the parts of the analysis, and gives each event to those that it concerns. pending.h has the model.
 */
#include "daemon/analysis/analysis.h"

#include "daemon/analysis/guest_exits.h"
#include "daemon/analysis/local.h"
#include "daemon/analysis/match.h"
#include "daemon/analysis/readiness.h"
#include "daemon/analysis/report.h"
#include "daemon/analysis/stays.h"

struct analysis {
	struct basics basics;
	struct blame *blame;
	struct cause_finder *causes;
	struct new_hits *new_hits;
	struct wakeups *wakeups;
	struct unsent *unsent;
	struct arrivals *arrivals;
	struct matcher *matcher;
	struct work_items *work;
	struct reporter *reporter;
	struct local *local;
	struct guest_exits *guest_exits;
	uint64_t modules_loaded;
	/* The latest time that it was told of. */
	uint64_t now_ns;
	/* Not 0 while an EVENT_ORIGIN awaits its event. */
	bool has_told_origins;
};

struct analysis *analysis_new(struct names *names, struct host host, enum send_meaning send_meaning,
			      unsigned int n_cpus, struct hit_sink sink)
{
	struct analysis *analysis = NEW(struct analysis, 1);
	struct basics *basics = &analysis->basics;

	basics->host = host;
	basics->names = names;
	basics->n_cpus = n_cpus;
	basics->functions = functions_new(names, &basics->host);
	basics->stacks = stacks_new(names, basics->functions, host.address_size ?: sizeof(uint64_t));
	basics->tasks = tasks_new(names, &basics->host);

	basics->nesting = nesting_new(n_cpus);
	analysis->guest_exits = guest_exits_new(basics, sink);
	sink = guest_exits_sink(analysis->guest_exits);
	analysis->blame = blame_new(basics);
	analysis->causes = cause_finder_new(basics);
	analysis->new_hits = new_hits_new(basics, analysis->causes);
	analysis->wakeups = wakeups_new(basics);
	analysis->unsent = unsent_new(basics, analysis->new_hits, analysis->wakeups);
	analysis->arrivals = arrivals_new(basics, analysis->wakeups, analysis->unsent);
	analysis->matcher =
		matcher_new(basics, send_meaning, analysis->blame, analysis->new_hits, analysis->arrivals);
	analysis->work = work_items_new(basics, analysis->blame, analysis->new_hits, analysis->causes);
	analysis->reporter = reporter_new(&(struct report_parts){ basics, analysis->new_hits,
								  analysis->causes, analysis->arrivals,
								  analysis->work, analysis->wakeups, sink });
	analysis->local = local_new(basics, analysis->blame, analysis->causes, sink);
	return analysis;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	local_free(analysis->local);
	reporter_free(analysis->reporter);
	work_items_free(analysis->work);
	matcher_free(analysis->matcher);
	arrivals_free(analysis->arrivals);
	unsent_free(analysis->unsent);
	wakeups_free(analysis->wakeups);
	new_hits_free(analysis->new_hits);
	cause_finder_free(analysis->causes);
	blame_free(analysis->blame);
	guest_exits_free(analysis->guest_exits);
	nesting_free(analysis->basics.nesting);
	tasks_free(analysis->basics.tasks);
	stacks_free(analysis->basics.stacks);
	functions_free(analysis->basics.functions);
	free(analysis);
}

void analysis_set_cpus(struct analysis *analysis, const struct cpuset *watched, const struct cpuset *isolated)
{
	/* Its switches may not have been traced meanwhile. */
	CPUSET_FOREACH (cpu, watched)
		if (cpu < analysis->basics.n_cpus && !is_watched(&analysis->basics, cpu)) {
			work_forget(analysis->work, cpu);
			nesting_forget(analysis->basics.nesting, cpu);
		}
	analysis->basics.watched = *watched;
	analysis->basics.isolated = *isolated;
}

void analysis_set_noise(struct analysis *analysis, const struct cpuset *noise,
			const struct cpuset *always_ticking)
{
	CPUSET_FOREACH (cpu, &analysis->basics.noise)
		if (!cpuset_has(noise, cpu))
			local_end(analysis->local, cpu, analysis->now_ns);
	analysis->basics.noise = *noise;
	analysis->basics.always_ticking = *always_ticking;
}

void analysis_expect_local_events(struct analysis *analysis)
{
	local_expect_all(analysis->local);
}

void analysis_expect_capture(struct analysis *analysis)
{
	work_time_without_switches(analysis->work);
}

void analysis_expect(struct analysis *analysis, bool switches, bool osnoise)
{
	work_expect_switches(analysis->work, switches);
	arrivals_expect_osnoise(analysis->arrivals, osnoise);
}

void analysis_set_causes(struct analysis *analysis, const struct causes *causes)
{
	cause_set_catalogue(analysis->causes, causes);
}

void analysis_list_tasks(struct analysis *analysis, task_visitor *visit, void *context)
{
	tasks_list(analysis->basics.tasks, visit, context);
}

void analysis_add_task(void *analysis, uint32_t tid, const struct task_facts *facts)
{
	tasks_add(((struct analysis *)analysis)->basics.tasks, tid, facts);
}

const struct contention *analysis_contention(const struct analysis *analysis, unsigned int cpu)
{
	return local_contention(analysis->local, cpu);
}

void analysis_resume_contention(struct analysis *analysis, unsigned int cpu,
				const struct contention *contention, uint64_t time_ns)
{
	local_resume(analysis->local, cpu, contention, time_ns);
}

void analysis_follow_other_daemon(struct analysis *analysis, uint64_t time_ns)
{
	unsent_excuse_all(analysis->unsent, time_ns + HOLD_NS);
}

struct hit analysis_own_hit(struct analysis *analysis)
{
	const struct basics *basics = &analysis->basics;
	struct origin origin = blame_event(analysis->blame, &(struct event){ .tid = basics->host.own_pid });
	struct hit hit = { .ipi = true };

	hit_set_origin(&hit, &origin);
	hit.sender.field[FIELD_KIND] = names_pin(basics->names, kinds[KIND_CALL].name);
	hit.sender.field[FIELD_CAUSE] = names_pin(basics->names, CAUSE_OWN);
	return hit;
}

struct hit analysis_unrecorded_hit(struct analysis *analysis, const struct event *event)
{
	const struct basics *basics = &analysis->basics;
	struct hit hit = { .time_ns = event->time_ns,
			   .cpu = event->cpu,
			   .kind = (enum kind)event->token,
			   .isolated = cpuset_has(&basics->isolated, event->cpu) };

	hit.sender.field[FIELD_KIND] = names_pin(basics->names, kinds[hit.kind].name);
	sender_fold(&hit.sender, names_pin(basics->names, NAME_OTHER));
	if (hit_class(&hit) == CLASS_SENT)
		arrivals_add_sent(analysis->arrivals, event->cpu, event->detail);
	else
		local_add_interrupts(analysis->local, event->cpu, event->detail);
	return hit;
}

enum lookup analysis_readiness_for(struct analysis *analysis, const struct event *event)
{
	return readiness_for(&analysis->basics, analysis->work, event);
}

/* Timers are all that one CPU's local events tell about another: one may arm what the other runs. */
bool analysis_can_take_early(struct analysis *analysis, const struct event *event)
{
	bool names_timer = event->type == EVENT_CALLBACK_ARM || event->type == EVENT_HRTIMER_ENTRY ||
			   event->type == EVENT_WHEEL_TIMER_ENTRY;

	if (!event_type_is_local(event->type) || analysis_readiness_for(analysis, event) != LOOKUP_DONE)
		return false;
	return !names_timer || functions_find(analysis->basics.functions, event->function).role == ROLE_TICK;
}

void analysis_get_ready_for(struct analysis *analysis, const struct event *event)
{
	get_ready_for(&analysis->basics, event);
}

/* Nothing that this CPU did before the gap may be joined to what it does after it. */
static void start_afresh(struct analysis *analysis, unsigned int cpu)
{
	local_end(analysis->local, cpu, 0);
	match_forget(analysis->matcher, cpu);
	arrival_forget(analysis->arrivals, cpu);
	wakeups_forget(analysis->wakeups, cpu);
	work_forget(analysis->work, cpu);
	cause_forget(analysis->causes, cpu);
	blame_forget(analysis->blame, cpu);
	if (!analysis->basics.host.source_tells_tasks)
		tasks_forget(analysis->basics.tasks);
}

void analysis_doubt_symbols(struct analysis *analysis, uint64_t time_ns)
{
	const struct basics *basics = &analysis->basics;

	functions_start_afresh(basics->functions,
			       basics->host.prepare_symbols
				       ? MAX(time_ns, functions_unread_module_ns(basics->functions))
				       : 0);
	stacks_forget(basics->stacks);
}

static void dispatch(struct analysis *analysis, const struct event *event)
{
	switch (event->type) {
	case EVENT_QUEUE:
		match_queue(analysis->matcher, event);
		break;
	case EVENT_BROADCAST:
		match_broadcast(analysis->matcher, event);
		break;
	case EVENT_SEND:
		match_send(analysis->matcher, event);
		break;
	case EVENT_STACK:
		cause_take_stack(analysis->causes, new_hits_queue(analysis->new_hits), event);
		break;
	case EVENT_INTERRUPT_ENTRY:
		work_note_interrupt(analysis->work, event);
		arrival_handle(analysis->arrivals, event);
		break;
	case EVENT_INTERRUPT_EXIT:
	case EVENT_FUNCTION_ENTRY:
	case EVENT_FUNCTION_EXIT:
		arrival_handle(analysis->arrivals, event);
		break;
	case EVENT_OSNOISE:
		if (vector_is_ipi(event->vector))
			arrival_handle(analysis->arrivals, event);
		break;
	case EVENT_WORK_QUEUE:
		work_queue(analysis->work, event);
		break;
	case EVENT_WORK_START:
		blame_handle(analysis->blame, event);
		work_start(analysis->work, event);
		break;
	case EVENT_WORK_END:
		blame_handle(analysis->blame, event);
		work_end(analysis->work, event);
		break;
	case EVENT_KTHREAD_WORK_QUEUE:
	case EVENT_KTHREAD_WORK_START:
	case EVENT_KTHREAD_WORK_END:
	case EVENT_TIMER_START:
	case EVENT_TIMER_EXPIRE:
		blame_handle(analysis->blame, event);
		break;
	case EVENT_SWITCH:
		tasks_handle(analysis->basics.tasks, event);
		wakeups_note_switch(analysis->wakeups, event, stays_switch(analysis->basics.tasks, event));
		work_note_switch(analysis->work, event);
		nesting_switch(analysis->basics.nesting, event);
		break;
	case EVENT_MIGRATE:
		stays_migrate(analysis->basics.tasks, event);
		local_migrate(analysis->local, event);
		guest_exits_handle(analysis->guest_exits, event);
		break;
	case EVENT_MODULE:
		analysis->modules_loaded++;
		analysis_doubt_symbols(analysis, event->time_ns);
		break;
	case EVENT_LOSS:
		guest_exits_forget(analysis->guest_exits, event->cpu);
		if (event->detail == CLASS_LOCAL) {
			local_forget_interrupts(analysis->local, event->cpu);
			break;
		}
		start_afresh(analysis, event->cpu);
		local_doubt_migrations(analysis->local, event->time_ns);
		if (analysis->basics.host.prepare_symbols)
			analysis_doubt_symbols(analysis, event->time_ns);
		break;
	default:
		tasks_handle(analysis->basics.tasks, event);
		break;
	}
}

void analysis_handle(struct analysis *analysis, const struct event *event)
{
	bool has_local_hits = records_local_hits(&analysis->basics, event->cpu);

	if (event->cpu >= analysis->basics.n_cpus)
		return;
	analysis->now_ns = MAX(analysis->now_ns, event->time_ns);
	if (event->type == EVENT_ORIGIN) {
		blame_tell(analysis->blame, event);
		analysis->has_told_origins = true;
		return;
	}
	if (has_local_hits)
		local_prepare(analysis->local, event);
	if (!event_type_is_local(event->type)) {
		if (event->type != EVENT_STACK && event->type != EVENT_MIGRATE)
			cause_expect_no_stack(analysis->causes, event);
		dispatch(analysis, event);
		report_due(analysis->reporter, event->time_ns);
	} else if (event_type_is_of_guest(event->type)) {
		guest_exits_handle(analysis->guest_exits, event);
	} else {
		wakeups_note_local(analysis->wakeups, event);
	}
	if (has_local_hits)
		local_handle(analysis->local, event);
	if (analysis->has_told_origins && event->type != EVENT_TASK)
		analysis->has_told_origins = blame_end_told(analysis->blame, event);
}

uint64_t analysis_advance(struct analysis *analysis, uint64_t now_ns)
{
	report_due(analysis->reporter, now_ns);
	report_late_news(analysis->reporter, now_ns);

	const struct pending *oldest = TAILQ_FIRST(&new_hits_queue(analysis->new_hits)->hits);

	uint64_t settled_ns = local_advance(analysis->local, now_ns);

	settled_ns = MIN(settled_ns, guest_exits_advance(analysis->guest_exits, now_ns));
	analysis->now_ns = MAX(analysis->now_ns, now_ns);
	return oldest ? MIN(oldest->hit.time_ns, settled_ns) : settled_ns;
}

void analysis_flush(struct analysis *analysis)
{
	report_due(analysis->reporter, UINT64_MAX);
	CPUSET_FOREACH (cpu, &analysis->basics.noise)
		local_flush(analysis->local, cpu, analysis->now_ns);
	(void)guest_exits_advance(analysis->guest_exits, UINT64_MAX);
}

void analysis_list_waiting_work(const struct analysis *analysis, hit_visitor *visit, void *context)
{
	work_list_waiting(analysis->work, analysis->now_ns, visit, context);
}

static struct task_fate find_fate(void *tasks, uint32_t tid)
{
	const struct task *task = tasks_find_known(tasks, tid);

	if (!task)
		return (struct task_fate){ 0 };
	return (struct task_fate){ task->pid, task->stay.sleeps, task->stay.arrived_ns, task->stay.slept_ns,
				   task->ended_ns };
}

struct fates analysis_fates(struct analysis *analysis)
{
	return (struct fates){ find_fate, analysis->basics.tasks };
}

uint64_t analysis_sends_to(const struct analysis *analysis, unsigned int cpu)
{
	return arrivals_sent_to(analysis->arrivals, cpu);
}

uint64_t analysis_local_interrupts(const struct analysis *analysis, unsigned int cpu)
{
	return local_interrupts(analysis->local, cpu);
}

bool analysis_has_arrivals(const struct analysis *analysis)
{
	return arrivals_are_traced(analysis->arrivals);
}

uint64_t analysis_modules_loaded(const struct analysis *analysis)
{
	return analysis->modules_loaded;
}

uint64_t analysis_unsent_hits(const struct analysis *analysis)
{
	return unsent_total(analysis->unsent);
}

uint64_t analysis_hits(const struct analysis *analysis)
{
	return new_hits_total(analysis->new_hits);
}

void analysis_mark_names(struct analysis *analysis)
{
	local_mark_names(analysis->local);
	guest_exits_mark_names(analysis->guest_exits);
	reporter_mark_names(analysis->reporter);
	tasks_mark_names(analysis->basics.tasks);
	blame_mark_names(analysis->blame);
	stacks_mark_names(analysis->basics.stacks);
	cause_expect_sweep(analysis->causes);
}
