// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/dropped.h"

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/answer.h"

/* A default window starts with the records, and so would not show what went before them. */
static void mention_lost_history(struct query *query)
{
	AUTO(string) fact =
		query->live_usec && !query->request->has_since ? db_fact(query->db, FACT_HISTORY_LOST) : NULL;
	uint64_t lost_usec = fact ? strtoull(fact, NULL, 10) : 0;

	if (fact && lost_usec + USEC_PER_HOUR > query->window.until_usec)
		json_push_text(json_get(json_get(query->answer, "coverage"), "notes"),
			       "The records before %s are gone, with a database that was damaged or removed.",
			       format_time(lost_usec, false).text);
}

static void mention_unkept_hits(struct query *query)
{
	bool is_by_key = request_has_single_keys(query->request);
	AUTO(string) unkept =
		xasprintf("%s %" PRIu64 " more hit%s may %s, but %s not kept singly.",
			  is_by_key ? "This is a sample: up to" : "Up to", query->unkept_hits,
			  plural(query->unkept_hits), is_by_key ? "belong here" : "be that long",
			  query->unkept_hits == 1 ? "was" : "were");
	AUTO(string) untimed =
		xasprintf("%" PRIu64 " hit%s left out as %s not known; see Cost= in ipid.conf.",
			  query->untimed_hits, query->untimed_hits == 1 ? " is" : "s are",
			  query->untimed_hits == 1 ? "its stolen time is" : "their stolen times are");
	AUTO(string) processless = xasprintf("The filter on pid can miss %" PRIu64
					     " hit%s of which only the thread is known; filter on tid.",
					     query->processless_hits, plural(query->processless_hits));

	if (query->unkept_hits)
		answer_mark_incomplete(query->answer, unkept);
	if (query->untimed_hits)
		answer_mark_incomplete(query->answer, untimed);
	if (query->processless_hits)
		answer_mark_incomplete(query->answer, processless);
}

void dropped_add_notes(struct query *query, const char *method)
{
	AUTO(string) fact = streq(method, "Alerts") ? db_fact(query->db, FACT_ALERTS_DROPPED) : NULL;
	uint64_t dropped_until_usec = fact ? strtoull(fact, NULL, 10) : 0;
	AUTO(string) note = NULL;

	if (dropped_until_usec > query->window.since_usec)
		note = xasprintf(
			"Some alerts up to %s were removed to stay within MaxDatabaseSize=; see the journal.",
			format_time(dropped_until_usec, false).text);
	else if (query->undecided_hits > query->senderless_hits)
		note = xasprintf("%" PRIu64 " hits are counted as " NAME_OTHER
				 " for lack of room, and may match the filter; see MaxDatabaseSize= or, if "
				 "events were lost, BufferSize=.",
				 query->undecided_hits - query->senderless_hits);
	else if (query->senderless_hits)
		note = xasprintf("%" PRIu64 " hit%s with no known sender may match the filter.",
				 query->senderless_hits, plural(query->senderless_hits));
	if (note)
		answer_mark_incomplete(query->answer, note);
	mention_unkept_hits(query);
	mention_lost_history(query);
}
