// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/counts.h"

#include "common/query/answer.h"
#include "common/query/coverage.h"
#include "common/query/local_coverage.h"
#include "common/query/phases.h"
#include "common/query/scan.h"
#include "common/query/scope.h"
#include "common/query/top.h"

static const enum field labels[] = { FIELD_CPU, FIELD_KIND, FIELD_CAUSE, FIELD_UNIT };

void counts_free(struct counts *counts)
{
	if (!counts)
		return;
	free(counts->series);
	free(counts->workloads);
	free(counts->cpus);
	json_object_put(counts->status);
	free(counts);
}

static int require_label(const struct query *query, enum field field)
{
	FOREACH (label, labels)
		if (*label == field)
			return 0;
	return fail(query->error, -EINVAL, "Counters has only cpu, kind, cause and unit; ask Top about %s",
		    fields[field].key);
}

static int check_fields(const struct query *query)
{
	int r = request_has_single_keys(query->request)
			? fail(query->error, -EINVAL, "Counters has no pid, tid or stack; ask Top")
			: 0;

	for (size_t i = 0; r == 0 && i < query->request->n_by; i++)
		r = require_label(query, query->request->by[i]);
	for (enum field field = 0; r == 0 && field < N_FIELDS; field++)
		if (query->request->filter.only[field].count || query->request->filter.ignore[field].count)
			r = require_label(query, field);
	return r;
}

static bool is_on_asked_cpu(const struct request *request, const struct series *series)
{
	return request_wants_cpu(request, series->cpu) && (series->isolated || !request->only_isolated);
}

static int scan_series(struct query *query, const void *records, bucket_visitor *visit, void *context)
{
	const struct counts *counts = records;
	int r = 0;

	for (size_t i = 0; r == 0 && i < counts->n_series; i++) {
		const struct series *series = &counts->series[i];
		struct sender sender = { { [FIELD_KIND] = series->kind,
					   [FIELD_CAUSE] = series->cause,
					   [FIELD_UNIT] = series->unit } };

		if (!is_on_asked_cpu(query->request, series) ||
		    (series->class == CLASS_LOCAL && !query->with_local))
			continue;

		enum filter_verdict verdict = filter_judge(&query->request->filter, &sender);

		if (verdict == FILTER_PASSES)
			r = visit(context, &(struct bucket){ .cpu = series->cpu,
							     .class = series->class,
							     .sender = &sender,
							     .totals = series->totals });
		else
			query_count_refused(query, verdict, series->totals.hits);
	}
	return r;
}

bool status_has_feature(json_object *status, const char *name)
{
	return json_flag(json_get(json_get(status, "features"), name), "available");
}

/* By FEATURE_BIT(). */
static unsigned int local_features_off(json_object *status)
{
	unsigned int off = 0;

	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (feature_is_local(feature) && !status_has_feature(status, feature_info[feature].name))
			off |= FEATURE_BIT(feature);
	return off & LOCAL_FEATURES;
}

/* The CPUs whose local hits are being recorded. */
static const char *noise_cpus(json_object *status)
{
	return local_features_off(status) == LOCAL_FEATURES ? "" : json_text(status, "noise_cpus") ?: "";
}

static void set_unless_zero(json_object *object, const char *key, uint64_t value)
{
	if (value)
		json_set_number(object, key, value);
}

static void set_durations(json_object *object, const char *key, const struct durations *durations)
{
	static const struct durations none;

	if (memcmp(durations, &none, sizeof(none)) == 0)
		return;

	json_object *list = json_set(object, key, json_new_array());

	FOREACH (count, durations->counts)
		json_push(list, must(json_object_new_uint64(*count)));
}

static void describe_cpus(const struct query *query, const struct counts *counts)
{
	json_object *edges = json_set(query->answer, "duration_edges_ns", json_new_array());
	json_object *durations = json_set(query->answer, "durations_by_cpu", json_new_object());
	json_object *counted = json_set(query->answer, "kernel_interrupts_by_cpu", json_new_object());
	json_object *unseen = json_set(query->answer, "unseen_by_cpu", json_new_object());
	json_object *lost = json_set(query->answer, "lost_local_by_cpu", json_new_object());

	json_set_bool(query->answer, "has_kernel_counts", counts->has_kernel_counts);
	FOREACH (edge, duration_edges_ns)
		json_push(edges, must(json_object_new_uint64(*edge)));
	for (unsigned int cpu = 0; cpu < counts->n_cpus; cpu++) {
		const struct cpu_totals *totals = &counts->cpus[cpu];
		AUTO(string) key = xasprintf("%u", cpu);

		if (!request_wants_cpu(query->request, cpu))
			continue;
		set_durations(durations, key, &totals->durations);
		set_unless_zero(counted, key, totals->kernel_interrupts);
		set_unless_zero(unseen, key,
				counts->shortfall.on_cpu[cpu].untraced_ipis + totals->untraced_interrupts +
					totals->unrecorded_interrupts);
		set_unless_zero(lost, key, totals->lost_local_events);
	}
}

static void describe_workloads(const struct query *query, const struct counts *counts)
{
	json_object *list = json_set(query->answer, "workloads", json_new_array());

	for (const struct series *each = counts->workloads; each < counts->workloads + counts->n_workloads;
	     each++) {
		if (!request_wants_cpu(query->request, each->cpu))
			continue;

		json_object *row = json_push(list, json_new_object());

		json_set_number(row, "cpu", each->cpu);
		json_set_text(row, "namespace", each->namespace_name);
		json_set_text(row, "workload", each->workload);
		json_set_number(row, "hits", each->totals.hits);
		json_set_known(row, "stolen_ns", each->totals.has_cost, each->totals.stolen_ns);
	}
}

static void describe_source(const struct query *query, const struct counts *counts)
{
	static const char *const keys[] = { "version", "dialect", "features", "watched_cpus",
					    "isolated_cpus" };
	json_object *answer = query->answer;
	json_object *untraced = json_set(answer, "untraced_by_cpu", json_new_object());
	AUTO(string) possible = cpuset_format(&counts->possible);
	AUTO(string) vcpus = cpuset_format(&counts->vcpus);
	bool timed = counts->timed;

	for (size_t i = 0; i < counts->n_series; i++)
		if (counts->series[i].class == CLASS_SENT || query->with_local)
			timed |= counts->series[i].totals.has_cost;
	FOREACH (key, keys)
		json_set(answer, *key, json_object_get(json_get(counts->status, *key)));
	json_set_text(answer, "source", query->from_capture ? "capture" : "live");
	json_set_text(answer, "possible_cpus", possible);
	json_set_text(answer, "vcpu_cpus", vcpus);
	json_set_text(answer, "noise_cpus", noise_cpus(counts->status));
	json_set_bool(answer, "paused", counts->paused);
	json_set_number(answer, "unwatched_usec", counts->shortfall.unwatched_usec);
	json_set_bool(answer, "has_times", timed);
	json_set_bool(answer, "has_ipis",
		      !query->from_capture || status_has_feature(counts->status, "sends"));
	CPUSET_FOREACH (cpu, &counts->possible) {
		AUTO(string) key = xasprintf("%u", cpu);

		set_unless_zero(untraced, key, counts->shortfall.on_cpu[cpu].untraced_ipis);
	}
}

/* Rows come in the order of their series, so that pages fit together while the counts grow. */
int counts_list(struct query *query, const struct counts *counts)
{
	int r = check_fields(query);

	if (r < 0)
		return r;
	describe_source(query, counts);
	if (query->with_local) {
		describe_cpus(query, counts);
		describe_workloads(query, counts);
	}
	return top_answer(query,
			  &(struct top_source){ scan_series, counts, labels, ARRAY_SIZE(labels), NULL, 0 });
}

/* Which features were off is known only of the present. What they hid before counts as unexplained. */
static void add_local_coverage(struct query *query, const struct counts *counts, const struct cpuset *asked)
{
	unsigned int off = local_features_off(counts->status);
	struct local_coverage coverage = { 0 };
	struct local_amounts amounts = { .has_kernel_counts = true };
	struct cpuset watched = *asked;

	cpuset_intersect(&watched, &counts->shortfall.ever_watched);
	coverage.unrecorded = watched;
	if (off != LOCAL_FEATURES) {
		coverage.recorded = watched;
		cpuset_intersect(&coverage.recorded, &counts->shortfall.ever_noise);
		cpuset_subtract(&coverage.unrecorded, &counts->shortfall.always_noise);
		coverage.features_off = off;
	}
	if (off & local_uncounted_features(query))
		coverage.unchecked = coverage.recorded;
	for (unsigned int cpu = 0; cpu < counts->n_cpus; cpu++)
		if (cpuset_has(&watched, cpu)) {
			local_coverage_add_losses(&coverage, cpu, counts->cpus[cpu].lost_local_events,
						  counts->cpus[cpu].untraced_interrupts);
			amounts.unrecorded_interrupts += counts->cpus[cpu].unrecorded_interrupts;
		}
	for (const struct series *series = counts->series; series < counts->series + counts->n_series;
	     series++)
		if (series->class == CLASS_LOCAL && !query->with_local &&
		    is_on_asked_cpu(query->request, series))
			amounts.left_out_hits += series->totals.hits;
	local_coverage_describe(query, &coverage, &amounts);
}

static void add_coverage(struct query *query, const struct counts *counts)
{
	const struct shortfall *shortfall = &counts->shortfall;
	struct coverage coverage = {
		.absent_usec = shortfall->unwatched_usec,
		.first_absence_usec = shortfall->first_unwatched_usec,
		.asked = query->request->only_isolated ? shortfall->ever_isolated : shortfall->ever_watched,
	};

	if (query->request->has_cpus)
		coverage.asked = query->request->cpus;
	if (query->request->only_isolated)
		cpuset_intersect(&coverage.asked, &shortfall->ever_isolated);
	if (query->request->has_cpus || query->request->only_isolated)
		coverage.unwatched = coverage.asked;
	cpuset_subtract(&coverage.unwatched, &shortfall->always_watched);
	if (cpuset_is_empty(&coverage.unwatched))
		coverage.observed_usec =
			counts->elapsed_usec - MIN(counts->elapsed_usec, shortfall->unwatched_usec);
	CPUSET_FOREACH (cpu, &counts->possible)
		coverage_add_losses(&coverage, cpu, shortfall->on_cpu[cpu].lost_events,
				    shortfall->on_cpu[cpu].untraced_ipis);
	coverage_describe(query, &coverage);
	add_local_coverage(query, counts, &coverage.asked);
	if (query->undecided_hits)
		answer_mark_incomplete(
			query->answer,
			"Hits that are counted as [other], or have no sender, may match the filters.");
}

/* The catalogue of causes is in the database. Here a cause is local if only local hits have had it. */
static bool is_local_cause(const struct counts *counts, const char *cause)
{
	bool found[N_CLASSES] = { 0 };

	for (size_t i = 0; i < counts->n_series; i++)
		found[counts->series[i].class] |= streq(counts->series[i].cause, cause);
	return found[CLASS_LOCAL] && !found[CLASS_SENT] && !streq(cause, CAUSE_UNKNOWN) &&
	       !streq(cause, NAME_OTHER);
}

static bool asks_for_local(const struct request *request, const struct counts *counts)
{
	const struct globs *causes = &request->filter.only[FIELD_CAUSE];

	for (size_t i = 0; i < causes->count; i++)
		if (is_local_cause(counts, causes->patterns[i]))
			return true;
	return request->all || filter_names_local_kind(&request->filter);
}

static int answer_from_memory(struct query *query, const struct counts *counts, json_object *keys)
{
	static const char *const refused[] = { "since_usec", "until_usec", "rule" };
	int r;

	FOREACH (key, refused)
		if (json_get(keys, *key))
			return fail(query->error, -EINVAL,
				    "%s: Counters has totals since the start, and does not take this key",
				    *key);
	if (query->request->has_since && query->request->since_usec != counts->since_usec)
		return fail(query->error, -ESTALE, "the counters have started again since the first page");
	query->with_local = asks_for_local(query->request, counts);
	if (!query->with_local && (r = scope_check_sent_kinds(query)) < 0)
		return r;
	query->window = (struct window){ .since_usec = counts->since_usec, .until_usec = counts->until_usec };
	json_set_number(query->answer, "since_usec", counts->since_usec);
	json_set_number(query->answer, "until_usec", counts->until_usec);
	json_set_bool(query->answer, "truncated", false);
	if ((r = counts_list(query, counts)) == 0)
		add_coverage(query, counts);
	return r;
}

int counts_answer(const struct counts *counts, json_object *request, json_object **ret, struct error *error)
{
	AUTO(json) answer = json_new_object();
	struct request parsed = { 0 };
	struct query query = {
		.live_usec = UINT64_MAX, .request = &parsed, .error = error, .answer = answer
	};
	struct request_bounds bounds = { cpuset_end(&counts->possible), query.live_usec, false };
	int r = request_parse(&parsed, request, bounds, error) ?: answer_from_memory(&query, counts, request);

	request_clear(&parsed);
	if (r == 0)
		*ret = TAKE(answer);
	return r;
}
