// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/scope.h"

struct local_causes scope_find_local_causes(const struct query *query)
{
	const struct globs *asked = &query->request->filter.only[FIELD_CAUSE];
	AUTO(string) text = asked->count ? db_fact(query->db, "causes") : NULL;
	AUTO(json) catalogue = text ? json_tokener_parse(text) : NULL;
	struct local_causes found = { 0 };

	for (size_t i = 0; i < asked->count; i++) {
		json_object *cause = json_get(catalogue, asked->patterns[i]);

		if (streq(asked->patterns[i], CAUSE_UNKNOWN) || !json_flag(cause, "local"))
			continue;
		found.count++;
		JSON_FOREACH (name, json_get(cause, "kinds"))
			if (kind_is_local(json_object_get_string(name)))
				found.features |=
					FEATURE_BIT(kinds[kind_find(json_object_get_string(name))].feature);
	}
	return found;
}

bool scope_asks_for_local(const struct query *query)
{
	return query->request->all || filter_names_local_kind(&query->request->filter) ||
	       scope_find_local_causes(query).count > 0;
}

int scope_check_sent_kinds(const struct query *query)
{
	const struct globs *asked = &query->request->filter.only[FIELD_KIND];

	for (size_t i = 0; i < asked->count; i++) {
		const struct globs one = { &asked->patterns[i], 1 };
		bool matches[N_CLASSES] = { 0 };

		for (enum kind kind = 0; kind < N_KINDS; kind++)
			matches[class_of_kind(kind)] |= globs_match(&one, kinds[kind].name);
		if (matches[CLASS_LOCAL] && !matches[CLASS_SENT])
			return fail(
				query->error, -EINVAL,
				"kind: '%.60s' matches only local kinds; add --all, or name the kind exactly",
				asked->patterns[i]);
	}
	return 0;
}
