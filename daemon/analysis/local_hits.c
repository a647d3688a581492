// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/local_hits.h"

#include "daemon/analysis/stays.h"

void local_hits_init(struct local_hits *local)
{
	for (enum kind kind = 0; kind < N_KINDS; kind++)
		local->kind_names[kind] = names_pin(local->basics->names, kinds[kind].name);
	for (enum context context = 0; context < N_CONTEXTS; context++)
		local->context_names[context] = names_pin(local->basics->names, context_names[context]);
	local->cpus = NEW(struct local_cpu, local->basics->n_cpus);
}

void local_hits_clear(struct local_hits *local)
{
	free(TAKE(local->cpus));
}

void local_hit_begin(struct local_hits *local, struct hit *hit, const struct event *event, enum kind kind,
		     const char *function)
{
	const struct basics *basics = local->basics;
	uint32_t victim = local->cpus[event->cpu].waiting_victim ?: event->tid;

	*hit = local->blank;
	hit->time_ns = event->time_ns;
	hit->cpu = hit->sender_cpu = event->cpu;
	hit->kind = kind;
	hit->isolated = cpuset_has(&basics->isolated, event->cpu);
	hit->sender.field[FIELD_KIND] = local->kind_names[kind];
	hit->sender.field[FIELD_FUNCTION] = function;
	hit_set_victim(hit, basics->tasks, victim);
}

void local_hit_blame_interrupt(struct local_hits *local, struct hit *hit, enum context context)
{
	hit->sender.field[FIELD_CONTEXT] = local->context_names[context];
	hit->sender.field[FIELD_COMM] = blame_event(local->blame, &(struct event){ .context = context }).comm;
}

void local_hit_find_cause(struct local_hits *local, struct hit *hit, const char *reason)
{
	hit->sender.field[FIELD_CAUSE] = cause_of_local_hit(local->causes, hit, reason);
}

void local_hit_count_interrupt(struct local_hits *local, struct hit *hit)
{
	hit->interrupt = true;
	local->cpus[hit->cpu].interrupts++;
}

void local_hit_set_times(struct hit *hit, uint64_t own_ns, uint64_t end_ns)
{
	hit->ns[MEASURE_STOLEN] = own_ns;
	hit->ns[MEASURE_ELAPSED] = elapsed(hit->time_ns, end_ns);
	hit->measured = MEASURE_BIT(MEASURE_STOLEN) | MEASURE_BIT(MEASURE_ELAPSED);
}

void local_hit_report(struct local_hits *local, const struct hit *hit)
{
	local->sink.report(local->sink.context, hit,
			   NEWS_HIT | (hit->interrupt ? NEWS_INTERRUPT : 0) | NEWS_MEASURED(hit->measured));
}

void local_hit_report_frame(struct local_hits *local, struct frame *frame, uint64_t end_ns)
{
	struct hit *hit = &frame->hit;

	if (end_ns && !frame->is_unsure)
		local_hit_set_times(hit, frame->own_ns, end_ns);
	if (!frame->is_counted)
		local_hit_report(local, hit);
	else if (hit->measured)
		local->sink.report(local->sink.context, hit, NEWS_MEASURED(hit->measured));
	frame->is_counted = true;
}
