// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/counts.h"

#include "common/query/answer.h"
#include "common/query/coverage.h"
#include "common/query/missing_features.h"
#include "common/query/scan.h"
#include "common/query/top.h"

static const enum field labels[] = { FIELD_CPU, FIELD_KIND, FIELD_CAUSE, FIELD_UNIT };

void counts_free(struct counts *counts)
{
	if (!counts)
		return;
	free(counts->series);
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
	int r = 0;

	for (size_t i = 0; r == 0 && i < query->request->n_by; i++)
		r = require_label(query, query->request->by[i]);
	for (enum field field = 0; r == 0 && field < N_FIELDS; field++)
		if (query->request->filter.only[field].count)
			r = require_label(query, field);
	return r;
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

		if (!request_wants_cpu(query->request, series->cpu) ||
		    (query->request->only_isolated && !series->isolated))
			continue;
		if (filter_passes(&query->request->filter, &sender))
			r = visit(context, &(struct bucket){ .cpu = series->cpu,
							     .sender = &sender,
							     .totals = series->totals });
		else if (streq(series->unit, NAME_OTHER) &&
			 (query->request->filter.only[FIELD_UNIT].count || streq(series->cause, NAME_OTHER)))
			query->undecided_hits += series->totals.hits;
	}
	return r;
}

bool status_has_feature(json_object *status, const char *name)
{
	return json_flag(json_get(json_get(status, "features"), name), "available");
}

static void describe_source(const struct query *query, const struct counts *counts)
{
	static const char *const keys[] = { "version", "dialect", "features", "watched_cpus",
					    "isolated_cpus" };
	json_object *answer = query->answer;
	json_object *untraced = json_set(answer, "untraced_by_cpu", json_new_object());
	AUTO(string) possible = cpuset_format(&counts->possible);
	bool timed = counts->timed;

	for (size_t i = 0; i < counts->n_series; i++)
		timed |= counts->series[i].totals.has_cost;
	FOREACH (key, keys)
		json_set(answer, *key, json_object_get(json_get(counts->status, *key)));
	json_set_text(answer, "source", query->from_capture ? "capture" : "live");
	json_set_text(answer, "possible_cpus", possible);
	json_set_bool(answer, "paused", counts->paused);
	json_set_number(answer, "unwatched_usec", counts->shortfall.unwatched_usec);
	json_set_bool(answer, "has_times", timed);
	json_set_bool(answer, "has_ipis",
		      !query->from_capture || status_has_feature(counts->status, "sends"));
	CPUSET_FOREACH (cpu, &counts->possible) {
		AUTO(string) key = xasprintf("%u", cpu);

		if (counts->shortfall.on_cpu[cpu].untraced_ipis)
			json_set_number(untraced, key, counts->shortfall.on_cpu[cpu].untraced_ipis);
	}
}

/* Rows come in the order of their series, so that pages fit together while the counts grow. */
static int list_counts(struct query *query, const struct counts *counts)
{
	int r = check_fields(query);

	if (r < 0)
		return r;
	describe_source(query, counts);
	return top_answer(query,
			  &(struct top_source){ scan_series, counts, labels, ARRAY_SIZE(labels), NULL });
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
	if (query->undecided_hits)
		answer_mark_incomplete(query->answer,
				       "Hits that are counted as [other] may match the filters.");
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
	query->window = (struct window){ .since_usec = counts->since_usec, .until_usec = counts->until_usec };
	json_set_number(query->answer, "since_usec", counts->since_usec);
	json_set_number(query->answer, "until_usec", counts->until_usec);
	json_set_bool(query->answer, "truncated", false);
	if ((r = list_counts(query, counts)) == 0)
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
	struct request_bounds bounds = { cpuset_end(&counts->possible), query.live_usec };
	int r = request_parse(&parsed, request, bounds, error) ?: answer_from_memory(&query, counts, request);

	request_clear(&parsed);
	if (r == 0)
		*ret = TAKE(answer);
	return r;
}

static int read_bucket(void *set, const struct bucket *bucket)
{
	if (bucket->cpu < CPUS_MAX) {
		/* The scan has applied `isolated` already. */
		size_t index = series_place(set, bucket->cpu, true, bucket->sender);

		totals_add(&series_all(set)[index].totals, &bucket->totals);
	}
	return 0;
}

static int read_cpus(struct query *query, struct counts *counts)
{
	AUTO(statement) select = db_prepare(
		query->db, "SELECT cpu, (SELECT sum(untraced_ipis) FROM losses"
			   " WHERE losses.cpu = cpus.cpu AND end_usec > ? AND start_usec < ?) FROM cpus");
	int r;

	db_bind(select, "nn", query->window.since_usec, query->window.until_usec);
	while ((r = db_step(query->db, select, query->error)) > 0)
		if (db_number(select, 0) < CPUS_MAX) {
			cpuset_add(&counts->possible, (unsigned int)db_number(select, 0));
			counts->shortfall.on_cpu[db_number(select, 0)].untraced_ipis = db_number(select, 1);
		}
	return r;
}

int query_counters(struct query *query)
{
	AUTO(series_set) set = series_set_new();
	AUTO(counts) counts = NEW(struct counts, 1);
	AUTO(string) status = db_fact(query->db, "status");
	const struct window *window = &query->window;
	struct request any_sender = *query->request;
	struct query unfiltered = *query;
	struct part_coverage coverage;
	int r;

	any_sender.filter = (struct filter){ 0 };
	unfiltered.request = &any_sender;
	if ((r = scan_buckets(&unfiltered, read_bucket, set)) < 0 || (r = read_cpus(query, counts)) < 0 ||
	    (r = coverage_of_part(query, window->since_usec, window->until_usec, &coverage)) < 0)
		return r;
	counts->series = series_copy(set);
	counts->n_series = series_count(set);
	counts->status = json_tokener_parse(status ?: "{}");
	counts->shortfall.unwatched_usec = window->until_usec - window->since_usec - coverage.observed_usec;
	return feature_was_on(query, FEATURE_COST, &counts->timed) ?: list_counts(query, counts);
}
