// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/query.h"

#include "common/base/times.h"
#include "common/db/formats.h"
#include "common/query/alerts.h"
#include "common/query/coverage.h"
#include "common/query/cpus.h"
#include "common/query/dropped.h"
#include "common/query/events.h"
#include "common/query/explain.h"
#include "common/query/histogram.h"
#include "common/query/local_coverage.h"
#include "common/query/missing_features.h"
#include "common/query/noise.h"
#include "common/query/rules.h"
#include "common/query/scope.h"
#include "common/query/status.h"
#include "common/query/stored_counts.h"
#include "common/query/top.h"
#include "common/query/unmatchable.h"
#include "common/query/why.h"
#include "common/query/window.h"

#define QUERY_NAMES_MAX 262144

enum scope {
	/* Its answer is of sent hits, unless the request asks for local ones. */
	SCOPE_AS_ASKED,
	SCOPE_ALL,
	/* Its rows are no hits, so it leaves none out. A request for local hits only widens its coverage. */
	SCOPE_NO_HITS,
	/* All hits, and the method finds its window and coverage itself. */
	SCOPE_STALLS,
};

static const struct method {
	const char *name;
	int (*answer)(struct query *query);
	enum scope scope;
	bool can_read_singles;
} methods[] = {
	{ "Top", query_top, SCOPE_AS_ASKED, true },
	{ "Noise", query_noise, SCOPE_ALL, false },
	{ "Events", query_events, SCOPE_AS_ASKED, true },
	{ "Why", query_why, SCOPE_AS_ASKED, true },
	{ "Explain", query_explain, SCOPE_STALLS, false },
	{ "Histogram", query_histogram, SCOPE_AS_ASKED, false },
	{ "Cpus", query_cpus, SCOPE_AS_ASKED, false },
	{ "Alerts", query_alerts, SCOPE_NO_HITS, false },
	{ "Rules", query_rules, SCOPE_NO_HITS, false },
	{ "Counters", query_counters, SCOPE_AS_ASKED, false },
	/* Last, as it has no rows. */
	{ "Status", query_status, SCOPE_NO_HITS, false },
};

const char *query_method_name(size_t index)
{
	return index + 1 < ARRAY_SIZE(methods) ? methods[index].name : NULL;
}

bool query_is_of_capture(sqlite3 *db)
{
	AUTO(string) source = db_fact(db, "source");

	return streq(source, "capture");
}

uint64_t query_now_usec(sqlite3 *db)
{
	return query_is_of_capture(db) ? db_query_number(db, "SELECT max(end_usec) FROM coverage")
				       : wall_clock_usec();
}

bool query_is_later_page(json_object *request, uint64_t usec)
{
	uint64_t until_usec;

	return request_cursor_end(request, &until_usec) && until_usec <= usec;
}

/* An empty table would look like an answer. */
static int check_capture_has_sent_hits(struct query *query, const struct method *method)
{
	bool has_sends = false, has_calls = false;

	if (!query->from_capture || query->with_local || method->scope != SCOPE_AS_ASKED ||
	    db_query_number(query->db, "SELECT count(*) FROM (SELECT 1 FROM buckets LIMIT 1)"))
		return 0;

	int r = feature_was_on(query, FEATURE_SENDS, &has_sends)
			?: feature_was_on(query, FEATURE_CALLS_WITHOUT_IPI, &has_calls);

	if (r < 0 || has_sends || has_calls)
		return r;
	return fail(query->error, -ENODATA,
		    "the capture holds no IPI event, but it has ticks, interrupts or other local hits: add "
		    "--all, or run "
		    "`ipictl noise`; for IPIs, record ipi:ipi_send_cpu and ipi:ipi_send_cpumask");
}

static int add_caveats(struct query *query, const struct method *method)
{
	if (streq(method->name, "Alerts") || streq(method->name, "Rules"))
		unmatchable_mention_rules(query);

	int r = check_capture_has_sent_hits(query, method) ?: unmatchable_add_remark(query) ?: coverage_add(query);

	if (r == 0 && (query->with_local || method->scope != SCOPE_NO_HITS))
		r = local_coverage_add(query);
	if (r < 0)
		return r;
	dropped_add_notes(query, method->name);
	return missing_features_add_notes(query);
}

static int parse(const struct query *query, json_object *keys, struct request *request)
{
	struct request_bounds bounds = { CPUS_MAX, query->live_usec, false };

	if (json_get(keys, "cpu")) {
		AUTO(string) lacks_count = db_fact(query->db, "lacks_cpu_count");

		bounds.n_cpus =
			(unsigned int)db_query_number(query->db, "SELECT max(cpu) + 1 FROM cpus") ?: CPUS_MAX;
		bounds.may_have_more_cpus = lacks_count;
	}
	return keys ? request_parse(request, keys, bounds, query->error) : 0;
}

static int check_keys(const struct query *query, const struct method *method)
{
	const struct request *request = query->request;

	if (request->rules.count && !streq(method->name, "Alerts") && !streq(method->name, "Rules"))
		return fail(query->error, -EINVAL, "rule: only Alerts and Rules take this key");
	if (request->min_stolen_ns && !method->can_read_singles)
		return fail(query->error, -EINVAL, "min_stolen_ns: only Top, Events and Why take this key");
	if (request->by_singles && !streq(method->name, "Top"))
		return fail(query->error, -EINVAL, "by: only Top groups by pid, tid or stack");
	if (request_has_single_keys(request) && !method->can_read_singles)
		return fail(query->error, -EINVAL, "only Top, Events and Why filter by pid or tid");
	if (request->stall.any && method->scope != SCOPE_STALLS)
		return fail(query->error, -EINVAL,
			    "only Explain takes at_ns, at_usec, took_ns, within_ns, stalls and clock");
	return 0;
}

static void set_window(const struct query *query)
{
	json_set_number(query->answer, "since_usec", query->window.since_usec);
	json_set_number(query->answer, "until_usec", query->window.until_usec);
}

static int answer_method(struct query *query, const struct method *method)
{
	int r;

	query->from_capture = query_is_of_capture(query->db);
	query->with_local =
		method->scope == SCOPE_ALL || method->scope == SCOPE_STALLS || scope_asks_for_local(query);
	if ((r = check_keys(query, method)) < 0 || method->scope == SCOPE_STALLS)
		return r ?: method->answer(query);
	if (method->scope == SCOPE_AS_ASKED && !query->with_local && (r = scope_check_sent_kinds(query)) < 0)
		return r;
	if ((r = window_resolve(query)) < 0)
		return r;
	set_window(query);
	json_set_bool(query->answer, "truncated", false);
	if ((r = method->answer(query)) < 0)
		return r;
	/* The method may have narrowed it. */
	set_window(query);
	return add_caveats(query, method);
}

static int answer_request(struct query *query, const char *name)
{
	FOREACH (method, methods)
		if (streq(method->name, name))
			return answer_method(query, method);
	return fail(query->error, -EINVAL, "there is no query named %s", name);
}

/* A name that found no room became [other], and so may have missed its filter. */
static int check_names(const struct query *query)
{
	if (!streq(names_intern(query->names, "a name that no task can have"), NAME_OTHER))
		return 0;
	return fail(query->error, -E2BIG, "the window holds more than %d names; shorten it", QUERY_NAMES_MAX);
}

int query_run_paged(sqlite3 *db, const char *method, json_object *request, uint64_t live_usec,
		    struct recording *recording, struct packed_rows *rest, json_object **ret,
		    struct error *error)
{
	/* A file is read in its reader's own memory. */
	AUTO(names) names = names_new(live_usec ? QUERY_NAMES_MAX : SIZE_MAX / 2);
	AUTO(json) answer = json_new_object();
	AUTO(json) remarks = json_new_array();
	struct request parsed = { 0 };
	struct query query = {
		.db = db,
		.request = &parsed,
		.error = error,
		.names = names,
		.live_usec = live_usec,
		.recording = recording,
		.answer = answer,
		.packed = rest,
		.remarks = remarks,
	};
	struct error ignored;
	/* One snapshot, so that rows and coverage agree. */
	int r = db_exec(db, "BEGIN", error) ?: formats_follow_conversion(db, error);

	r = r ?: parse(&query, request, &parsed);
	if (r == 0)
		r = answer_request(&query, method) ?: check_names(&query);
	(void)db_exec(db, "ROLLBACK", &ignored);
	request_clear(&parsed);
	if (r < 0)
		return r;
	*ret = TAKE(answer);
	return 0;
}

int query_run(sqlite3 *db, const char *method, json_object *request, uint64_t live_usec, json_object **ret,
	      struct error *error)
{
	return query_run_paged(db, method, request, live_usec, NULL, NULL, ret, error);
}

int query_run_lazy(sqlite3 *db, const char *method, json_object *request, json_object **ret,
		   struct error *error)
{
	AUTO(packed_rows) rows = packed_rows_new();
	int r = query_run_paged(db, method, request, 0, NULL, rows, ret, error);

	if (r == 0)
		json_set(*ret, "rows", packed_rows_to_list(TAKE(rows)));
	return r;
}
