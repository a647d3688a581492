// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/nmis.h"

/* From the handler that took an NMI to a further one of it; and the longest that any handler is waited for.
 */
#define HANDLER_GAP_MAX_NS (100 * NSEC_PER_USEC)
#define HANDLER_MAX_NS (10 * NSEC_PER_MSEC)

struct open_nmi {
	/* 0 if there is none. */
	uint64_t first_handler;
	uint64_t own_ns, end_ns;
	bool is_handled;
	struct hit hit;
};

struct nmis {
	struct local_hits *local;
	struct open_nmi *cpus;
};

struct nmis *nmis_new(struct local_hits *local)
{
	struct nmis *nmis = NEW(struct nmis, 1);

	*nmis = (struct nmis){ local, NEW(struct open_nmi, local->basics->n_cpus) };
	return nmis;
}

void nmis_free(struct nmis *nmis)
{
	free(nmis->cpus);
	free(nmis);
}

static void report(struct nmis *nmis, struct open_nmi *nmi)
{
	if (!nmi->first_handler)
		return;
	nmi->first_handler = 0;
	local_hit_find_cause(nmis->local, &nmi->hit, nmi->is_handled ? "handled" : "unhandled");
	local_hit_set_times(&nmi->hit, nmi->own_ns, nmi->end_ns);
	local_hit_report(nmis->local, &nmi->hit);
}

void nmis_handle(struct nmis *nmis, const struct event *event)
{
	struct local_hits *local = nmis->local;
	struct open_nmi *nmi = &nmis->cpus[event->cpu];
	uint64_t own_ns = nesting_take(local->basics->nesting, event->cpu, event->time_ns, event->flags);
	uint64_t start_ns = event->time_ns - own_ns;

	if (nmi->first_handler == event->function ||
	    (nmi->is_handled && start_ns > nmi->end_ns + HANDLER_GAP_MAX_NS))
		report(nmis, nmi);
	if (!nmi->first_handler) {
		*nmi = (struct open_nmi){ .first_handler = event->function ?: UINT64_MAX };
		local_hit_begin(local, &nmi->hit, event, KIND_NMI, NULL);
		local_hit_blame_interrupt(local, &nmi->hit, CONTEXT_NMI);
		local_hit_count_interrupt(local, &nmi->hit);
		nmi->hit.time_ns = start_ns;
	}
	nmi->own_ns += own_ns;
	nmi->end_ns = MAX(nmi->end_ns, event->time_ns);
	if (event->detail && !nmi->is_handled) {
		nmi->is_handled = true;
		nmi->hit.sender.field[FIELD_FUNCTION] =
			functions_find(local->basics->functions, event->function).name;
	}
}

uint64_t nmis_advance(struct nmis *nmis, unsigned int cpu, uint64_t now_ns)
{
	struct open_nmi *nmi = &nmis->cpus[cpu];

	if (elapsed(nmi->end_ns, now_ns) > HANDLER_MAX_NS)
		report(nmis, nmi);
	return nmi->first_handler ? nmi->hit.time_ns : UINT64_MAX;
}

void nmis_mark_names(const struct nmis *nmis)
{
	for (unsigned int cpu = 0; cpu < nmis->local->basics->n_cpus; cpu++)
		if (nmis->cpus[cpu].first_handler)
			sender_mark_names(&nmis->cpus[cpu].hit.sender);
}
