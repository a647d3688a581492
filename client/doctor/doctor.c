// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/doctor.h"

#include <unistd.h>

#include "client/doctor/checks.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/answer.h"

#define WATCH_SECONDS 1

/* Scripts select rows by these names. */
static const struct check {
	const char *name;
	check_function *run;
	bool needs_cpus;
} checks[] = {
	{ "isolation", check_isolation, false },
	{ "rcu-callbacks", check_rcu_callbacks, true },
	{ "workqueues", check_workqueues, true },
	{ "irqs", check_irqs, true },
	{ "rps", check_rps, true },
	{ "watchdog", check_watchdog, true },
	{ "tasks", check_tasks, true },
	{ "fair-server", check_fair_server, true },
	{ "numa-balancing", check_numa_balancing, false },
	{ "thp", check_thp, false },
	{ "ksm", check_ksm, false },
	{ "tick", check_tick, true },
	{ "quiet", check_quiet, true },
	{ "rcu-expedited", check_rcu_expedited, true },
	{ "pressure", check_pressure, true },
};

/* Checks quote the names of tasks and devices as they are. All of it is escaped here, once. */
static void set_escaped(json_object *row, const char *key, const char *text)
{
	size_t length = text ? strlen(text) : 0;
	AUTO(string) safe = NEW(char, 4 * length + 1);

	text_escape(safe, 4 * length + 1, text, length);
	json_set_text(row, key, text ? safe : NULL);
}

static json_object *run_check(const struct host_state *host, const struct check *check, json_object *fixes)
{
	json_object *row = json_new_object();
	struct finding finding = { 0 };

	if (check->needs_cpus && cpuset_is_empty(&host->cpus))
		found_unknown(&finding, "No CPU to examine; name online ones with --cpu.");
	else
		check->run(host, &finding);
	json_set_text(row, "check", check->name);
	if (finding.verdict == FINDING_UNKNOWN)
		json_set(row, "ok", NULL);
	else
		json_set_bool(row, "ok", finding.verdict == FINDING_OK);
	set_escaped(row, "detail", finding.detail);
	set_escaped(row, "remedy", finding.remedy);
	json_set_bool(row, "risky", finding.is_risky);

	bool saves = finding.verdict == FINDING_PROBLEM && finding.has_savings;

	json_set_known(row, "saved_hits", saves, finding.saved.hits);
	json_set_known(row, "saved_ns", saves && (finding.saved.stolen_ns || !finding.saved.lacks_time),
		       finding.saved.stolen_ns);
	json_set(row, "rank", NULL);
	if (fixes)
		json_set(fixes, check->name, TAKE(finding.fixes));
	finding_clear(&finding);
	return row;
}

/* Rows keep their places, since scripts have long had them in this order. */
static void rank_fixes(json_object *rows)
{
	for (uint64_t rank = 1;; rank++) {
		json_object *best = NULL;

		JSON_FOREACH (row, rows)
			if (json_number(row, "saved_hits") && !json_get(row, "rank") &&
			    (COMPARE(json_number(row, "saved_ns"), json_number(best, "saved_ns"))
				     ?: COMPARE(json_number(row, "saved_hits"),
						json_number(best, "saved_hits"))) > 0)
				best = row;
		if (!best)
			return;
		json_set_number(best, "rank", rank);
	}
}

json_object *doctor_problems(json_object *answer)
{
	json_object *rows = json_get(answer, "rows"), *problems = json_new_array();

	for (uint64_t rank = 1; rank <= json_length(rows); rank++)
		JSON_FOREACH (row, rows)
			if (json_number(row, "rank") == rank)
				json_push(problems, json_object_get(row));
	JSON_FOREACH (row, rows)
		if (json_get(row, "ok") && !json_flag(row, "ok") && !json_get(row, "rank"))
			json_push(problems, json_object_get(row));
	return problems;
}

static json_object *describe_history(json_object *history)
{
	static const char *const keys[] = { "since_usec", "until_usec", "coverage" };
	json_object *summary = history ? json_new_object() : NULL;

	FOREACH (key, keys)
		if (summary)
			json_set(summary, *key, json_object_get(json_get(history, *key)));
	return summary;
}

static json_object *coverage_of(const struct host_state *host, json_object *rows)
{
	json_object *coverage = json_new_object();
	json_object *notes = json_new_array();
	struct cpuset offline = host->topology.watched;
	AUTO(string) cpus = cpuset_format(&host->cpus);
	AUTO(string) undecided = NULL;

	JSON_FOREACH (row, rows)
		if (!json_get(row, "ok"))
			append(&undecided, "%s%s", undecided ? ", " : "", json_text(row, "check"));
	if (undecided)
		json_push_text(notes, "Could not tell: %s.", undecided);
	cpuset_subtract(&offline, &host->cpus);
	if (!cpuset_is_empty(&offline))
		json_push_text(notes, "Offline, so not examined: %s.", cpus_phrase(&offline).text);
	json_set_bool(coverage, "complete", json_length(notes) == 0);
	json_set_number(coverage, "observed_usec", *cpus ? host->watched_ns / NSEC_PER_USEC : 0);
	json_set_number(coverage, "lost_events", 0);
	json_set_number(coverage, "untraced_ipis", 0);
	json_set_text(coverage, "cpus", cpus);
	json_set(coverage, "notes", notes);
	return coverage;
}

static void add_own_watch(const struct host_state *host, json_object *answer)
{
	struct cpuset own;

	json_set_number(answer, "since_usec", host->since_usec);
	json_set_number(answer, "until_usec", host->since_usec + host->watched_ns / NSEC_PER_USEC);
	topology_read_affinity(&own);
	if (host_state_overlaps(host, &own))
		answer_mark_incomplete(answer,
				       "ipictl had no other CPU to run on, so some noise is its own.");
}

json_object *doctor_answer(const struct host_state *host, json_object *fixes)
{
	static const char *const keys[] = { "check", "ok",         "detail",   "remedy",
					    "risky", "saved_hits", "saved_ns", "rank" };
	json_object *answer = json_new_object();
	json_object *columns = json_set(answer, "columns", json_new_array());
	json_object *rows = json_set(answer, "rows", json_new_array());

	FOREACH (key, keys)
		json_push_text(columns, "%s", *key);
	FOREACH (check, checks)
		json_push(rows, run_check(host, check, fixes));
	rank_fixes(rows);
	json_set_bool(answer, "truncated", false);
	json_set(answer, "coverage", coverage_of(host, rows));
	json_set(answer, "history", describe_history(host->history));
	if (host->since_usec)
		add_own_watch(host, answer);
	return answer;
}

struct host_state *doctor_watch(const struct topology *topology)
{
	struct host_state *host = host_state_begin("", topology);
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	host->since_usec = wall_clock_usec();
	if (!cpuset_is_empty(&host->cpus))
		sleep(WATCH_SECONDS);
	host_state_end_watch(host, MAX(clock_ns(CLOCK_MONOTONIC) - start_ns, 1));
	return host;
}

json_object *doctor_examine(const struct topology *topology)
{
	AUTO(host_state) host = doctor_watch(topology);

	return doctor_answer(host, NULL);
}
