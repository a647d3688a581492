// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/capture_doubts.h"

/* A whole trace has a few arrivals whose sends were just before its start. */
#define UNSENT_SHARE_MAX 10

static void set_cpus(json_object *facts, const char *name, const struct cpuset *cpus)
{
	AUTO(string) list = cpuset_format(cpus);

	json_set_text(facts, name, list);
}

void capture_doubts_record(json_object *facts, const struct analysis *analysis, struct capture_traits traits,
			   const struct cpuset *possible, const uint64_t *latest_ns)
{
	struct cpuset with_events = { 0 }, silent = { 0 };
	bool lacks_some = analysis_unsent_hits(analysis) * UNSENT_SHARE_MAX > analysis_hits(analysis);

	CPUSET_FOREACH (cpu, possible) {
		cpuset_add(latest_ns[cpu] ? &with_events : &silent, cpu);
		lacks_some |= !latest_ns[cpu] && analysis_sends_to(analysis, cpu);
	}
	set_cpus(facts, "cpus_with_events", &with_events);
	/* Arrivals vouch for their own CPU, whoever sent them. Without those, each sender has to be there. */
	if (analysis_has_arrivals(analysis) && lacks_some)
		set_cpus(facts, "doubtful_cpus", &silent);
	else if (!analysis_has_arrivals(analysis) && traits.may_be_of_one_cpu &&
		 cpuset_count(&with_events) == 1 && !cpuset_is_empty(&silent))
		set_cpus(facts, "doubtful_cpus", possible);
	if (traits.cuts_names)
		json_set_text(facts, "cuts_names", "yes");
	if (traits.lacks_cpu_count)
		json_set_text(facts, "lacks_cpu_count", "yes");
}

unsigned int capture_doubts_mend_hit(struct hit *hit, unsigned int news, struct capture_traits traits,
				     uint64_t start_ns)
{
	/* An event at a hit's end can be the capture's first. */
	hit->time_ns = MAX(hit->time_ns, start_ns);
	if (!traits.lacks_times)
		return news;
	hit->measured = 0;
	memset(hit->ns, 0, sizeof(hit->ns));
	return news & (NEWS_HIT | NEWS_IPI | NEWS_INTERRUPT);
}
