// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/local_coverage.h"

#include "common/base/text.h"
#include "common/query/kept.h"
#include "common/query/kernel_counts.h"
#include "common/query/phases.h"

unsigned int local_uncounted_features(const struct query *query)
{
	static const enum kind uncounted[] = { KIND_SOFTIRQ, KIND_PREEMPT };
	const struct globs *asked = &query->request->filter.only[FIELD_KIND];
	unsigned int features = 0;

	FOREACH (kind, uncounted)
		if (!asked->count || globs_match(asked, kinds[*kind].name))
			features |= FEATURE_BIT(kinds[*kind].feature);
	return features;
}

static struct cpuset unrecorded_in(const struct phase *phase)
{
	struct cpuset cpus = phase->watched;

	cpuset_subtract(&cpus, &phase->recorded);
	return cpus;
}

static int add_phase(void *context, const struct phase *phase)
{
	struct local_coverage *coverage = context;
	struct cpuset unrecorded = unrecorded_in(phase);

	cpuset_join(&coverage->unrecorded, &unrecorded);
	if (!cpuset_is_empty(&unrecorded))
		coverage->unrecorded_cause = phase->features_off == LOCAL_FEATURES ? phase->cause : NULL;
	if (cpuset_is_empty(&phase->recorded))
		return 0;
	cpuset_join(&coverage->recorded, &phase->recorded);
	coverage->features_on |= LOCAL_FEATURES & ~phase->features_off;
	coverage->features_off |= phase->features_off;
	coverage->off_cause = phase->cause ?: coverage->off_cause;
	/* A capture holds the events that its maker chose. */
	if (phase->has_kernel_counts && (phase->features_off & coverage->uncounted_features))
		cpuset_join(&coverage->unchecked, &phase->recorded);
	return 0;
}

/* A local hit is recorded by its own CPU, so a loss elsewhere hides none. */
void local_coverage_add_losses(struct local_coverage *coverage, unsigned int cpu, uint64_t lost_events,
			       uint64_t unexplained_interrupts)
{
	if (!cpuset_has(&coverage->recorded, cpu))
		return;
	coverage->lost_events += lost_events;
	coverage->unexplained_interrupts += unexplained_interrupts;
	if (lost_events)
		cpuset_add(&coverage->lossy, cpu);
	if (unexplained_interrupts)
		cpuset_add(&coverage->unexplained, cpu);
}

static int read_losses(const struct query *query, struct local_coverage *coverage)
{
	AUTO(statement) losses =
		db_prepare(query->db, "SELECT cpu, lost_events, untraced_interrupts FROM local_losses"
				      " WHERE end_usec > ? AND start_usec < ?");
	int r;

	db_bind(losses, "nn", query->window.since_usec, query->window.until_usec);
	while ((r = db_step(query->db, losses, query->error)) > 0)
		local_coverage_add_losses(coverage, (unsigned int)db_number(losses, 0), db_number(losses, 1),
					  db_number(losses, 2));
	return r;
}

int local_coverage_read(const struct query *query, struct local_coverage *ret)
{
	*ret = (struct local_coverage){ .uncounted_features = local_uncounted_features(query) };
	return phases_visit(query, add_phase, ret) ?: read_losses(query, ret);
}

struct cpuset local_coverage_lacking(const struct local_coverage *coverage)
{
	struct cpuset cpus = coverage->unrecorded;

	cpuset_join(&cpus, &coverage->unchecked);
	cpuset_join(&cpus, &coverage->lossy);
	cpuset_join(&cpus, &coverage->unexplained);
	return cpus;
}

/* What the kernel counted on CPUs while their local hits were not recorded. */
struct unrecorded {
	const struct query *query;
	/* Of the phase at hand. */
	struct cpuset cpus;
	uint64_t interrupts;
	bool some_counted, some_uncounted;
};

static void add_kernel_count(void *context, unsigned int cpu, uint64_t count)
{
	struct unrecorded *unrecorded = context;

	if (cpuset_has(&unrecorded->cpus, cpu))
		unrecorded->interrupts += count;
}

static int count_unrecorded(void *context, const struct phase *phase)
{
	struct unrecorded *unrecorded = context;

	if (cpuset_is_empty(&phase->watched))
		return 0;
	unrecorded->some_counted |= phase->has_kernel_counts;
	unrecorded->some_uncounted |= !phase->has_kernel_counts;
	unrecorded->cpus = unrecorded_in(phase);
	if (cpuset_is_empty(&unrecorded->cpus))
		return 0;
	return kernel_counts_visit(unrecorded->query, CLASS_LOCAL, phase->from_usec, phase->to_usec,
				   add_kernel_count, unrecorded);
}

static char *describe_unrecorded(const struct query *query, const struct local_coverage *coverage,
				 uint64_t interrupts)
{
	AUTO(string) cpus = cpuset_describe(&coverage->unrecorded);
	struct cpuset partly = coverage->unrecorded;

	if (query->from_capture && cpuset_is_empty(&coverage->recorded) && coverage->unrecorded_cause &&
	    !strchr(coverage->unrecorded_cause, '='))
		return xstrdup("The capture has no events of ticks, timers, IRQs, softirqs, NMIs or "
			       "preemptions; docs/captures.md says which to record.");
	cpuset_intersect(&partly, &coverage->recorded);

	char *note = xasprintf("Local hits were not recorded on %s%s", cpus,
			       cpuset_is_empty(&partly) ? "" : " for part of this window");

	/* A follower reports each note that has changed, so for it a lasting state must not have a count. */
	if (interrupts && !query->request->n_resume)
		append(&note, ", where the kernel counted %" PRIu64 " more interrupt%s", interrupts,
		       plural(interrupts));
	if (coverage->unrecorded_cause)
		append(&note, ": %s.", coverage->unrecorded_cause);
	else if (!query->request->only_isolated && !query->request->has_cpus)
		append(&note, "; use --isolated, or see Noise= in ipid.conf.");
	else
		append(&note, "; see Noise= in ipid.conf.");
	return note;
}

static void add_unseen_kinds(struct query *query, const struct local_coverage *coverage)
{
	json_object *result = json_get(query->answer, "coverage"), *notes = json_get(result, "notes");
	json_object *unseen = json_set(result, "unseen_kinds", json_new_array());
	AUTO(string) names = NULL;

	FOREACH (kind, kinds)
		if (coverage->features_off & FEATURE_BIT(kind->feature)) {
			append(&names, "%s%s", names ? ", " : "", kind->name);
			json_push_text(unseen, "%s", kind->name);
		}
	if (query->from_capture)
		json_push_text(notes, "The capture has no events of these kinds: %s.", names ?: "");
	else
		json_push_text(notes, "ipid could not see these kinds: %s (%s).", names ?: "",
			       coverage->off_cause ?: "see ipictl status");
}

static void add_notes(struct query *query, const struct local_coverage *coverage,
		      uint64_t unrecorded_interrupts)
{
	json_object *result = json_get(query->answer, "coverage"), *notes = json_get(result, "notes");
	struct cpuset lacking = local_coverage_lacking(coverage);
	AUTO(string) lossy = cpuset_describe(&coverage->lossy);
	AUTO(string) unexplained = cpuset_describe(&coverage->unexplained);

	if (!cpuset_is_empty(&lacking))
		json_set_bool(result, "complete", false);
	if (!cpuset_is_empty(&coverage->unrecorded)) {
		AUTO(string) note = describe_unrecorded(query, coverage, unrecorded_interrupts);

		json_push_text(notes, "%s", note);
	}
	if (coverage->lost_events)
		json_push_text(notes,
			       "At least %" PRIu64
			       " events of local hits were lost on %s, so counts may be too low%s.",
			       coverage->lost_events, lossy,
			       query->from_capture ? ""
						   : "; with Source=tracefs, see BufferSize= in ipid.conf");
	if (coverage->unexplained_interrupts)
		json_push_text(notes,
			       "The kernel counted %" PRIu64 " interrupt%s on %s that no event explains; "
			       "/proc/interrupts shows which.",
			       coverage->unexplained_interrupts, plural(coverage->unexplained_interrupts),
			       unexplained);
	if (coverage->features_off)
		add_unseen_kinds(query, coverage);
	json_set_number(result, "lost_events", json_number(result, "lost_events") + coverage->lost_events);
}

void local_coverage_describe(struct query *query, const struct local_coverage *coverage,
			     const struct local_amounts *amounts)
{
	json_object *result = json_get(query->answer, "coverage");
	AUTO(string) recorded = cpuset_format(&coverage->recorded);
	struct cpuset lacking = local_coverage_lacking(coverage);
	bool saw_all = !cpuset_is_empty(&coverage->recorded) && cpuset_is_empty(&lacking);
	uint64_t untraced = coverage->unexplained_interrupts + amounts->unrecorded_interrupts;

	json_set_bool(result, "all", query->with_local);
	json_set_text(result, "noise_cpus", recorded);
	/* Each count may be too low, but a 0 is given only where it is certain. */
	json_set_known(result, "other_interruptions", amounts->left_out_hits || saw_all,
		       amounts->left_out_hits);
	json_set_known(result, "untraced_interrupts", untraced || amounts->has_kernel_counts, untraced);
	if (query->with_local)
		add_notes(query, coverage, amounts->unrecorded_interrupts);
}

int local_coverage_add(struct query *query)
{
	struct unrecorded unrecorded = { .query = query };
	struct local_coverage coverage;
	uint64_t left_out = 0;
	int r = local_coverage_read(query, &coverage) ?: phases_visit(query, count_unrecorded, &unrecorded);

	if (r == 0 && !query->with_local)
		r = kept_count_local(query, &left_out);
	if (r == 0)
		local_coverage_describe(
			query, &coverage,
			&(struct local_amounts){ left_out, unrecorded.interrupts,
						 unrecorded.some_counted && !unrecorded.some_uncounted });
	return r;
}
