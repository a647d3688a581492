// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/times.h"
#include "common/query/internal.h"

#define QUERY_NAMES_MAX 262144

static const struct {
	const char *method;
	int (*answer)(struct query *query);
} verbs[] = {
	{ "Top", query_top },
	{ "Events", query_events },
	{ "Why", query_why },
	{ "Histogram", query_histogram },
	{ "Cpus", query_cpus },
	{ "Alerts", query_alerts },
	{ "Rules", query_rules },
	{ "Counters", query_counters },
	/* Last, as it has no rows. */
	{ "Status", query_status },
};

const char *query_method_name(size_t index)
{
	return index + 1 < ARRAY_SIZE(verbs) ? verbs[index].method : NULL;
}

static bool is_from_capture(sqlite3 *db)
{
	AUTO(string) source = db_fact(db, "source");

	return streq(source, "capture");
}

uint64_t query_now_usec(sqlite3 *db)
{
	return is_from_capture(db) ? db_query_number(db, "SELECT max(end_usec) FROM coverage")
				   : wall_clock_usec();
}

static int add_caveats(struct query *query, const char *method)
{
	int r = misspelt_remark(query) ?: coverage_add(query);

	return r ?: dropped_own_up(query, method) ?: blind_own_up(query);
}

static int answer_request(struct query *query, const char *method, json_object *request)
{
	int r;

	query->from_capture = is_from_capture(query->db);
	if ((request && (r = request_parse(query, request)) < 0) || (r = window_resolve(query)) < 0)
		return r;
	if (query->rules.count && !streq(method, "Alerts") && !streq(method, "Rules"))
		return fail(query->error, -EINVAL, "rule: only Alerts and Rules take this key");
	json_set_number(query->answer, "since_usec", query->window.since_usec);
	json_set_number(query->answer, "until_usec", query->window.until_usec);
	json_set_bool(query->answer, "truncated", false);
	FOREACH (verb, verbs)
		if (streq(verb->method, method))
			return verb->answer(query) ?: add_caveats(query, method);
	return fail(query->error, -EINVAL, "there is no query named %s", method);
}

/* A name that found no room became [other], and so may have missed its filter. */
static int check_names(const struct query *query)
{
	if (!streq(names_intern(query->names, "a name that no task can have"), NAME_OTHER))
		return 0;
	return fail(query->error, -E2BIG, "the window holds more than %d names; shorten it", QUERY_NAMES_MAX);
}

int query_run(sqlite3 *db, const char *method, json_object *request, uint64_t live_usec, json_object **ret,
	      struct error *error)
{
	/* A file is read in its reader's own memory. */
	AUTO(names) names = names_new(live_usec ? QUERY_NAMES_MAX : SIZE_MAX / 2);
	AUTO(json) answer = json_new_object();
	AUTO(json) remarks = json_new_array();
	struct query query = {
		.db = db,
		.error = error,
		.names = names,
		.live_usec = live_usec,
		.answer = answer,
		.remarks = remarks,
	};
	struct error ignored;
	/* One snapshot, so that rows and coverage agree. */
	int r = db_exec(db, "BEGIN", error) ?: answer_request(&query, method, request) ?: check_names(&query);

	(void)db_exec(db, "ROLLBACK", &ignored);
	filter_clear(&query.filter);
	globs_clear(&query.rules);
	if (r < 0)
		return r;
	*ret = TAKE(answer);
	return 0;
}
