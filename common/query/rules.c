// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/rules.h"

#include "common/query/listing.h"
#include "common/query/mutes.h"

int query_rules(struct query *query)
{
	static const char *const keys[] = {
		"rule", "source",   "cpus",      "hits",        "stolen_ns", "single_ns",  "osnoise_ns",
		"new",  "stuck",    "window_ns", "cooldown_ns", "priority",  "ipis_only",  "filters",
		"all",  "grace_ns", "active",    "routine",     "waiting",   "unmatchable"
	};
	AUTO(string) text = db_fact(query->db, "rules");
	AUTO(json) rules = json_tokener_parse(text ?: "[]");
	struct listing listing = { .default_sort = "rule", .cell = object_cell };
	AUTO(memory) rows = listing.rows = NEW(void *, json_length(rules));

	if (!json_object_is_type(rules, json_type_array))
		return fail(query->error, -EBADMSG, "%s: the recorded rules are damaged",
			    sqlite3_db_filename(query->db, "main"));
	if (query->request->n_by)
		return fail(query->error, -EINVAL, "by: rules are not grouped");
	FOREACH (key, keys)
		listing_add_column(&listing, *key);
	JSON_FOREACH (rule, rules)
		if (request_wants_rule(query->request, json_text(rule, "rule")))
			listing.rows[listing.n_rows++] = rule;
	mutes_add_in_force(query);
	return listing_answer(query, &listing);
}
