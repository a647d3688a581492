// SPDX-License-Identifier: GPL-2.0-or-later
/* What was dropped to save room must not read as a zero that can be trusted. */
#include "common/query/internal.h"
#include "common/times.h"

int dropped_own_up(struct query *query, const char *method)
{
	AUTO(string) fact = streq(method, "Alerts") ? db_fact(query->db, FACT_ALERTS_DROPPED) : NULL;
	uint64_t dropped_until_usec = fact ? strtoull(fact, NULL, 10) : 0;
	AUTO(string) note = NULL;

	if (dropped_until_usec > query->window.since_usec)
		note = xasprintf(
			"Some alerts up to %s were removed to stay within MaxDatabaseSize=; see the journal.",
			format_time(dropped_until_usec, false).text);
	else if (query->undecided_hits)
		note = xasprintf("%" PRIu64 " hits are counted as " NAME_OTHER
				 ", and some of them may match the filter.",
				 query->undecided_hits);
	if (note)
		answer_mark_incomplete(query->answer, note);
	return 0;
}
