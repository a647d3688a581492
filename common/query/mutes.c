// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/mutes.h"

#include "common/base/text.h"
#include "common/base/times.h"

static json_object *read_mutes(const struct query *query)
{
	AUTO(string) text = db_fact(query->db, "mutes");

	return json_tokener_parse(text ?: "[]");
}

char *mute_scope_text(json_object *mute)
{
	const char *cpus = json_text(mute, "cpus");
	char *text = xstrdup(json_text(mute, "rule") ?: "all rules");

	if (cpus)
		append(&text, " on CPU%s %s", plural_of_list(cpus), cpus);
	return text;
}

void mutes_add_in_force(struct query *query)
{
	AUTO(json) mutes = read_mutes(query);
	json_object *list = json_set(query->answer, "mutes", json_new_array());

	JSON_FOREACH (mute, mutes)
		if (json_number(mute, "until_usec") > (query->live_usec ?: query->window.until_usec))
			json_push(list, json_object_get(mute));
}

void mutes_add_remarks(struct query *query)
{
	AUTO(json) mutes = read_mutes(query);

	JSON_FOREACH (mute, mutes) {
		uint64_t since_usec = json_number(mute, "since_usec");
		uint64_t until_usec = json_number(mute, "until_usec");
		AUTO(string) scope = mute_scope_text(mute);

		if (since_usec < query->window.until_usec && until_usec > query->window.since_usec)
			json_push_text(query->remarks, "Muted from %s to %s: %s.",
				       format_time(since_usec, false).text,
				       format_time(until_usec, false).text, scope);
	}
}
