// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/internal.h"

static void pin_constants(struct analysis *analysis, struct names *names)
{
	for (size_t i = 0; i < N_KINDS; i++)
		analysis->kind_names[i] = names_pin(names, kinds[i].name);
	for (size_t i = 0; i < N_CONTEXTS; i++) {
		AUTO(string) comm = xasprintf("[%s]", context_names[i]);

		analysis->context_names[i] = names_pin(names, context_names[i]);
		analysis->interrupt_comms[i] = names_pin(names, comm);
	}
	analysis->reschedule = names_pin(names, "reschedule");
	analysis->wakeup = names_pin(names, "sched_ttwu_pending");
	analysis->tick_kick = names_pin(names, "nohz_full_kick_func");
}

struct analysis *analysis_new(struct names *names, struct host host, enum send_meaning send_meaning,
			      unsigned int n_cpus, struct hit_sink sink)
{
	struct analysis *analysis = NEW(struct analysis, 1);

	analysis->host = host;
	analysis->sink = sink;
	analysis->send_meaning = send_meaning;
	analysis->functions = functions_new(names, &analysis->host);
	analysis->tasks = tasks_new(names, &analysis->host);
	analysis->stacks = stacks_new(names, analysis->functions, host.address_size ?: sizeof(uint64_t));
	analysis->names = names;
	blame_init(analysis);
	cause_init(analysis);
	analysis->n_cpus = n_cpus;
	analysis->cpus = NEW(struct cpu_state, n_cpus);
	pin_constants(analysis, names);
	TAILQ_INIT(&analysis->uncounted);
	TAILQ_INIT(&analysis->lingering);
	TAILQ_INIT(&analysis->overdue_work);
	TAILQ_INIT(&analysis->spare);
	for (struct cpu_state *cpu = analysis->cpus; cpu < analysis->cpus + n_cpus; cpu++) {
		FOREACH (open, cpu->open)
			TAILQ_INIT(open);
		TAILQ_INIT(&cpu->queued_work);
		TAILQ_INIT(&cpu->running_work);
		TAILQ_INIT(&cpu->waiting);
		TAILQ_INIT(&cpu->serving);
		TAILQ_INIT(&cpu->owing);
		TAILQ_INIT(&cpu->measured);
	}
	return analysis;
}

static void free_list(struct pending_list *list)
{
	for (struct pending *pending = TAILQ_FIRST(list), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, by_age);
		free(pending);
	}
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	free_list(&analysis->uncounted);
	free_list(&analysis->lingering);
	free_list(&analysis->overdue_work);
	free_list(&analysis->spare);
	blame_destroy(analysis);
	table_free(analysis->verdicts);
	stacks_free(analysis->stacks);
	functions_free(analysis->functions);
	tasks_free(analysis->tasks);
	free(analysis->cpus);
	free(analysis);
}

void analysis_set_cpus(struct analysis *analysis, const struct cpuset *watched, const struct cpuset *isolated)
{
	analysis->watched = *watched;
	analysis->isolated = *isolated;
}

void analysis_expect(struct analysis *analysis, bool switches, bool osnoise)
{
	analysis->has_switch_events = analysis->has_work_starts = switches;
	analysis->has_osnoise_events = osnoise;
}

void analysis_set_causes(struct analysis *analysis, const struct causes *causes)
{
	analysis->causes = causes;
	table_clear(analysis->verdicts);
}

void analysis_list_tasks(struct analysis *analysis, task_visitor *visit, void *context)
{
	tasks_list(analysis->tasks, visit, context);
}

void analysis_add_task(struct analysis *analysis, uint32_t tid, const struct task_facts *facts)
{
	tasks_add(analysis->tasks, tid, facts);
}

void analysis_meet_task(struct analysis *analysis, uint32_t tid)
{
	(void)tasks_find(analysis->tasks, tid);
}

/* Nothing that this CPU did before the gap may be joined to what it does after it. */
static void start_afresh(struct analysis *analysis, const struct event *loss)
{
	struct cpu_state *cpu = &analysis->cpus[loss->cpu];

	match_forget(cpu);
	arrival_forget(cpu);
	work_forget(cpu);
	cpu->expired.known = false;
	memset(cpu->latest_hit_ns, 0, sizeof(cpu->latest_hit_ns));
	blame_forget(analysis);
	tasks_forget(analysis->tasks);
}

static void note_new_module(struct analysis *analysis)
{
	if (analysis->host.note_new_module)
		analysis->host.note_new_module(analysis->host.context);
	functions_forget(analysis->functions);
	stacks_forget(analysis->stacks);
}

static void dispatch(struct analysis *analysis, const struct event *event)
{
	switch (event->type) {
	case EVENT_QUEUE:
		match_queue(analysis, event);
		break;
	case EVENT_BROADCAST:
		match_broadcast(analysis, event);
		break;
	case EVENT_SEND:
		match_send(analysis, event);
		break;
	case EVENT_STACK:
		cause_take_stack(analysis, event);
		break;
	case EVENT_INTERRUPT_ENTRY:
		work_note_interrupt(analysis, event);
		arrival_handle(analysis, event);
		break;
	case EVENT_INTERRUPT_EXIT:
	case EVENT_FUNCTION_ENTRY:
	case EVENT_FUNCTION_EXIT:
	case EVENT_OSNOISE:
		arrival_handle(analysis, event);
		break;
	case EVENT_WORK_QUEUE:
		work_queue(analysis, event);
		break;
	case EVENT_WORK_START:
		blame_handle(analysis, event);
		work_start(analysis, event);
		break;
	case EVENT_WORK_END:
		blame_handle(analysis, event);
		work_end(analysis, event);
		break;
	case EVENT_TIMER_START:
	case EVENT_TIMER_EXPIRE:
		blame_handle(analysis, event);
		break;
	case EVENT_SWITCH:
		tasks_handle(analysis->tasks, event);
		work_note_switch(analysis, event);
		break;
	case EVENT_MODULE:
		note_new_module(analysis);
		break;
	case EVENT_LOSS:
		start_afresh(analysis, event);
		break;
	default:
		tasks_handle(analysis->tasks, event);
		break;
	}
}

void analysis_handle(struct analysis *analysis, const struct event *event)
{
	if (event->cpu >= analysis->n_cpus)
		return;
	/* A stack follows its event at once, or not at all. */
	if (event->type != EVENT_STACK)
		analysis->cpus[event->cpu].latest_hit_ns[event->context] = 0;
	dispatch(analysis, event);
	pending_report(analysis, event->time_ns);
}

uint64_t analysis_advance(struct analysis *analysis, uint64_t now_ns)
{
	pending_report(analysis, now_ns);
	pending_report_late(analysis, now_ns);

	const struct pending *oldest = TAILQ_FIRST(&analysis->uncounted);

	return oldest ? MIN(oldest->hit.time_ns, now_ns) : now_ns;
}

void analysis_flush(struct analysis *analysis)
{
	pending_report(analysis, UINT64_MAX);
}

uint64_t analysis_sends_to(const struct analysis *analysis, unsigned int cpu)
{
	return analysis->cpus[cpu].sends;
}

uint64_t analysis_hits(const struct analysis *analysis)
{
	return analysis->n_hits;
}

static void mark_list(const struct pending_list *list)
{
	const struct pending *pending;

	TAILQ_FOREACH (pending, list, by_age) {
		sender_mark_names(&pending->hit.sender);
		names_mark(pending->hit.stack);
	}
}

void analysis_mark_names(struct analysis *analysis)
{
	mark_list(&analysis->uncounted);
	mark_list(&analysis->lingering);
	mark_list(&analysis->overdue_work);
	tasks_mark_names(analysis->tasks);
	blame_mark_names(analysis);
	stacks_mark_names(analysis->stacks);
	table_clear(analysis->verdicts);
}
