// SPDX-License-Identifier: GPL-2.0-or-later
/* What the source cannot see must not read as a zero that can be trusted. */
#include "common/query/internal.h"

/* Why a feature is off, or NULL. */
static const char *lacks(json_object *status, const char *name)
{
	json_object *feature = json_get(json_get(status, "features"), name);

	return feature && !json_flag(feature, "available") ? json_text(feature, "reason") ?: "" : NULL;
}

/* A capture without send events cannot tell which hits were IPIs. */
static void own_up_to_missing_sends(struct query *query)
{
	static const char *const keys[] = { "ipi", "ipis" };

	answer_mark_incomplete(query->answer,
			       "Reschedules, and irq_work that a CPU sent itself, are missing.");
	JSON_FOREACH (row, json_get(query->answer, "rows"))
		FOREACH (key, keys)
			if (json_get(row, *key))
				json_set(row, *key, NULL);
}

static void own_up_to_blind_filters(struct query *query, json_object *status)
{
	static const struct {
		enum field field;
		const char *feature;
		/* The one value that needs it; NULL if all do. */
		const char *value;
	} needs[] = {
		{ FIELD_VICTIM, "cost", NULL },       { FIELD_CGROUP, "owners", NULL },
		{ FIELD_UNIT, "owners", NULL },       { FIELD_POD, "owners", NULL },
		{ FIELD_CONTAINER, "owners", NULL },  { FIELD_VIA, "work_items", NULL },
		{ FIELD_KIND, "work_items", "work" },
	};

	FOREACH (need, needs) {
		const struct globs *globs = &query->filter.only[need->field];
		const char *reason = lacks(status, need->feature);

		/* A filter that takes unknown values misses nothing. */
		if (!reason || !globs->count || globs_match(globs, NULL) ||
		    (need->value && !globs_match(globs, need->value)))
			continue;

		AUTO(string) note =
			xasprintf("The filter on %s can miss hits, as %s.", fields[need->field].key, reason);

		answer_mark_incomplete(query->answer, note);
	}
}

int blind_own_up(struct query *query)
{
	AUTO(string) text = db_fact(query->db, "status");
	AUTO(json) status = json_tokener_parse(text ?: "{}");

	if (query->from_capture && lacks(status, "sends"))
		own_up_to_missing_sends(query);
	own_up_to_blind_filters(query, status);
	return 0;
}
