// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/coverage.h"

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/local_coverage.h"

static void add_absence(struct coverage *coverage, uint64_t from, uint64_t to)
{
	if (from >= to)
		return;
	if (coverage->absent_usec == 0)
		coverage->first_absence_usec = from;
	coverage->absent_usec += to - from;
}

/* Returns whether every CPU that the query asks about was watched in this span. */
static int add_span(struct query *query, struct coverage *coverage, sqlite3_stmt *span)
{
	struct cpuset watched, isolated;

	if (cpuset_parse(db_text(span, 2) ?: "", CPUS_MAX, &watched, query->error) < 0 ||
	    cpuset_parse(db_text(span, 3) ?: "", CPUS_MAX, &isolated, query->error) < 0)
		return fail_within(query->error, -EBADMSG, "the coverage table is damaged");

	struct cpuset asked = request_asked_cpus(query->request, &watched, &isolated);

	cpuset_join(&coverage->asked, &asked);

	cpuset_intersect(&watched, &asked);
	cpuset_join(&coverage->sometimes, &watched);
	cpuset_intersect(&coverage->always, &watched);
	cpuset_subtract(&asked, &watched);
	cpuset_join(&coverage->unwatched, &asked);
	return cpuset_is_empty(&asked);
}

static struct cpuset watched_only_at_times(const struct coverage *coverage)
{
	struct cpuset cpus = coverage->sometimes;

	cpuset_subtract(&cpus, &coverage->always);
	return cpus;
}

static int read_spans(struct query *query, struct coverage *coverage)
{
	AUTO(statement) spans =
		db_prepare(query->db, "SELECT start_usec, end_usec, watched, isolated FROM coverage"
				      " WHERE end_usec > ? AND start_usec < ? ORDER BY start_usec");
	uint64_t reached = query->window.since_usec;
	uint64_t until = query->window.until_usec;
	int r;

	memset(&coverage->always, 0xff, sizeof(coverage->always));
	/* An empty window still is about the CPUs of its moment. */
	db_bind(spans, "nn", reached - (reached == until && reached > 0), until);
	while ((r = db_step(query->db, spans, query->error)) > 0) {
		/* Spans overlap after the clock was set back. */
		uint64_t start = MIN(until, MAX(reached, db_number(spans, 0)));
		uint64_t end = MAX(start, MIN(until, db_number(spans, 1)));
		uint64_t own_start = MAX(query->window.since_usec, db_number(spans, 0));

		if ((r = add_span(query, coverage, spans)) < 0)
			return r;
		coverage->repeated_usec +=
			MIN(start, db_number(spans, 1)) - MIN(MIN(start, db_number(spans, 1)), own_start);
		add_absence(coverage, reached, start);
		coverage->observed_usec += r ? end - start : 0;
		reached = end;
	}
	add_absence(coverage, reached, until);
	if (query->request->has_cpus && !query->request->only_isolated)
		coverage->asked = query->request->cpus;
	/* A virtual CPU's CPU is watched only from a moment after it was pinned there. */
	if (request_names_vcpus(query->request) && !query->request->only_isolated) {
		struct cpuset at_times = watched_only_at_times(coverage);

		cpuset_join(&coverage->unwatched, &at_times);
	}
	return r;
}

void coverage_add_losses(struct coverage *coverage, unsigned int cpu, uint64_t lost_events,
			 uint64_t untraced_ipis)
{
	/* A send is recorded on the sender's CPU, so loss on any CPU can hide hits on any other. */
	if (lost_events) {
		coverage->lost_events += lost_events;
		cpuset_add(&coverage->lossy, cpu);
	}
	if (untraced_ipis && cpuset_has(&coverage->asked, cpu)) {
		coverage->untraced_ipis += untraced_ipis;
		cpuset_add(&coverage->unexplained, cpu);
	}
}

static int read_losses(struct query *query, struct coverage *coverage)
{
	AUTO(statement) losses = db_prepare(query->db, "SELECT cpu, lost_events, untraced_ipis FROM losses"
						       " WHERE end_usec > ? AND start_usec < ?");
	int r;

	db_bind(losses, "nn", query->window.since_usec, query->window.until_usec);
	while ((r = db_step(query->db, losses, query->error)) > 0)
		coverage_add_losses(coverage, (unsigned int)db_number(losses, 0), db_number(losses, 1),
				    db_number(losses, 2));
	return r;
}

struct cpuset coverage_cpus_of_capture(const struct query *query, const char *fact)
{
	AUTO(string) list = query->from_capture ? db_fact(query->db, fact) : NULL;
	struct cpuset cpus = { 0 };

	(void)cpuset_parse(list ?: "", CPUS_MAX, &cpus, &(struct error){ "" });
	return cpus;
}

/* Of those that were asked for, the CPUs on which a capture of only some CPUs can lack hits. */
static struct cpuset doubtful_cpus(const struct query *query, const struct coverage *coverage)
{
	struct cpuset cpus = coverage_cpus_of_capture(query, "doubtful_cpus");

	cpuset_intersect(&cpus, &coverage->asked);
	return cpus;
}

static void mention_doubtful_cpus(const struct query *query, const struct coverage *coverage,
				  json_object *notes)
{
	struct cpuset doubtful = doubtful_cpus(query, coverage);

	if (cpuset_is_empty(&doubtful))
		return;

	struct cpuset recorded = coverage_cpus_of_capture(query, "cpus_with_events");
	AUTO(string) lacking = cpuset_describe(&doubtful);
	AUTO(string) present = cpuset_describe(&recorded);

	json_push_text(notes, "The capture has events only of %s, and so can lack hits on %s, and senders.",
		       present, lacking);
}

static const char *why_no_cpu(const struct request *request)
{
	if (!request->only_isolated)
		return "Nothing has been watched yet.";
	if (request->has_cpus)
		return "None of these CPUs was isolated; leave out --isolated.";
	return "No CPU was isolated; leave out --isolated, or set Isolated= in ipid.conf.";
}

static void add_notes(const struct query *query, const struct coverage *coverage, json_object *notes)
{
	AUTO(string) unwatched = cpuset_describe(&coverage->unwatched);
	AUTO(string) lossy = cpuset_describe(&coverage->lossy);
	AUTO(string) unexplained = cpuset_describe(&coverage->unexplained);

	if (coverage->absent_usec)
		json_push_text(notes, "%s for %s of this window, first at %s.",
			       query->from_capture ? "The capture has nothing" : "Nothing was watched",
			       format_duration(coverage->absent_usec * NSEC_PER_USEC).text,
			       format_time(coverage->first_absence_usec, false).text);
	else if (cpuset_is_empty(&coverage->asked))
		json_push_text(notes, "%s", why_no_cpu(query->request));
	if (!cpuset_is_empty(&coverage->unwatched))
		json_push_text(notes, "ipid did not watch %s for %s of this window; see CPUs= in ipid.conf.",
			       unwatched, coverage->observed_usec ? "part" : "any");
	mention_doubtful_cpus(query, coverage, notes);
	/* Less than a bucket is no more than the rounding of an edge. */
	if (coverage->repeated_usec >= USEC_PER_SEC)
		json_push_text(notes,
			       "The clock was set back, so %s of this window came twice, and the hits of "
			       "both count.",
			       format_duration(coverage->repeated_usec * NSEC_PER_USEC).text);
	if (coverage->lost_events)
		json_push_text(notes, "At least %" PRIu64 " %s lost on %s, so counts may be too low.",
			       coverage->lost_events,
			       coverage->lost_events == 1 ? "event was" : "events were", lossy);
	if (coverage->untraced_ipis)
		json_push_text(notes, "The kernel counted %" PRIu64 " IPI%s on %s that no event explains.",
			       coverage->untraced_ipis, plural(coverage->untraced_ipis), unexplained);
}

/* What the source could not tell, such as the events that a capture lacks. */
static void add_source_notes(struct query *query, json_object *notes)
{
	AUTO(string) text = db_fact(query->db, "notes");
	AUTO(json) recorded = json_tokener_parse(text ?: "[]");

	JSON_FOREACH (note, recorded)
		json_push_text(notes, "%s", names_intern(query->names, json_object_get_string(note) ?: ""));
}

/* With no CPUs named, an answer is about those that were watched at each moment. */
static void remark_on_cpus(const struct query *query, const struct coverage *coverage, json_object *notes)
{
	const struct request *request = query->request;
	struct cpuset at_times = watched_only_at_times(coverage);
	AUTO(string) cpus = cpuset_describe(&at_times);

	if (request->has_cpus || query->from_capture)
		return;
	if (!request->only_isolated && !cpuset_is_empty(&at_times) && cpuset_is_empty(&coverage->unwatched))
		json_push_text(notes, "ipid watched %s for only a part of this window.", cpus);
	if (request_names_vcpus(request) &&
	    cpuset_count(&coverage->always) < db_query_number(query->db, "SELECT count(*) FROM cpus")) {
		json_push_text(notes, "A virtual CPU counts only while it is on %s CPU.",
			       request->only_isolated ? "an isolated" : "a watched");
		json_set_bool(json_get(query->answer, "coverage"), "vcpus_may_be_elsewhere", true);
	}
}

json_object *coverage_describe(const struct query *query, const struct coverage *coverage)
{
	json_object *result = json_set(query->answer, "coverage", json_new_object());
	json_object *notes = json_new_array();
	AUTO(string) cpus = cpuset_format(&coverage->asked);

	add_notes(query, coverage, notes);
	json_set_bool(result, "complete", json_length(notes) == 0);
	json_set_number(result, "observed_usec", coverage->observed_usec);
	json_set_number(result, "lost_events", coverage->lost_events);
	json_set_number(result, "untraced_ipis", coverage->untraced_ipis);
	if (request_ignores_any(query->request))
		json_set_number(result, "ignored_hits", query->ignored_hits);
	json_set_text(result, "cpus", cpus);
	return json_set(result, "notes", notes);
}

int coverage_add(struct query *query)
{
	struct coverage coverage = { 0 };
	int r = read_spans(query, &coverage) ?: read_losses(query, &coverage);

	if (r < 0)
		return r;
	if (query->from_capture && query->request->only_isolated &&
	    !db_query_number(query->db, "SELECT max(isolated) FROM cpus"))
		return fail(query->error, -ENODATA,
			    "a capture does not tell which CPUs were isolated; use --cpu LIST,"
			    " or --config with a file that sets Isolated=");

	json_object *notes = coverage_describe(query, &coverage);

	remark_on_cpus(query, &coverage, notes);
	add_source_notes(query, notes);
	JSON_FOREACH (remark, query->remarks)
		json_push(notes, json_object_get(remark));
	return 0;
}

static int limit_to_local(const struct query *part, struct part_coverage *coverage)
{
	struct local_coverage local;
	int r = local_coverage_read(part, &local);

	if (r < 0)
		return r;

	struct cpuset lacking = local_coverage_lacking(&local);

	coverage->complete &= cpuset_is_empty(&lacking);
	cpuset_subtract(&coverage->complete_cpus, &lacking);
	return 0;
}

int coverage_of_part(const struct query *query, uint64_t since_usec, uint64_t until_usec,
		     struct part_coverage *ret)
{
	struct query part = *query;
	struct coverage coverage = { 0 };

	part.window = (struct window){ .since_usec = since_usec, .until_usec = until_usec };

	int r = read_spans(&part, &coverage) ?: read_losses(&part, &coverage);

	if (r < 0)
		return r;

	bool any = !cpuset_is_empty(&coverage.sometimes);
	struct cpuset doubtful = doubtful_cpus(query, &coverage);

	*ret = (struct part_coverage){
		.any = any,
		.complete = any && coverage.observed_usec == until_usec - since_usec &&
			    cpuset_is_empty(&coverage.unwatched) && !coverage.lost_events &&
			    !coverage.untraced_ipis && cpuset_is_empty(&doubtful),
		.observed_usec = any ? coverage.observed_usec : 0,
		.asked_cpus = coverage.asked,
		.any_cpus = coverage.sometimes,
	};
	if (any && !coverage.absent_usec && !coverage.lost_events) {
		ret->complete_cpus = coverage.always;
		cpuset_subtract(&ret->complete_cpus, &coverage.unexplained);
		cpuset_subtract(&ret->complete_cpus, &doubtful);
	}
	return query->with_local ? limit_to_local(&part, ret) : 0;
}
