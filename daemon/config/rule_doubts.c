// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/rule_doubts.h"

#include "common/model/suspect.h"

/* "FILE:LINE: " for a glob from a file. To be freed. */
static char *place_of(const struct rule *rule, const char *key, const char *glob)
{
	AUTO(string) line = xasprintf("%s=%s", key, glob);
	const char *place = json_text(rule->places, line);

	return xasprintf("%s%s", place ?: "", place ? ": " : "");
}

static void judge_globs(const struct rule *rule, struct suspect of_filter, json_object *doubts)
{
	const struct globs *globs =
		&(of_filter.is_ignore ? rule->filter.ignore : rule->filter.only)[of_filter.field];
	const char *key = rule_filter_key(of_filter.field, of_filter.is_ignore);

	for (size_t i = 0; i < globs->count; i++) {
		struct suspect suspect = of_filter;

		suspect.glob = globs->patterns[i];
		(void)suspect_judge(&suspect);

		AUTO(string) meant = suspect.meant;
		AUTO(string) place = suspect.reason ? place_of(rule, key, suspect.glob) : NULL;

		if (suspect.reason)
			json_push_text(doubts, "%sIn the rule %s, %s='%s' can match nothing, as %s%s%s%s",
				       place, rule->name, key, suspect.glob, suspect.reason,
				       meant ? "; did you mean " : "", meant ?: "", meant ? "?" : ".");
	}
}

json_object *rule_find_doubts(const struct rule *rule, const struct causes *causes)
{
	json_object *doubts = json_new_array();
	bool has_cause = rule->filter.only[FIELD_CAUSE].count || rule->filter.ignore[FIELD_CAUSE].count;
	AUTO(json) catalogue =
		causes && has_cause && rule->source != RULE_BUILT_IN ? causes_describe(causes) : NULL;
	struct suspect suspect = { .catalogue = catalogue,
				   .with_local = rule_wants_local_hits(rule, causes),
				   .is_of_rule = true };

	for (suspect.field = 0; suspect.field < N_FIELDS; suspect.field++) {
		const struct globs *ignored = &rule->filter.ignore[suspect.field];
		const char *key = rule_filter_key(suspect.field, true);

		suspect.is_ignore = false;
		judge_globs(rule, suspect, doubts);
		suspect.is_ignore = true;
		judge_globs(rule, suspect, doubts);
		if (filter_ignores_all(&rule->filter, suspect.field, suspect.with_local)) {
			AUTO(string) place = place_of(rule, key, ignored->patterns[ignored->count - 1]);

			json_push_text(doubts, "%sIn the rule %s, %s= leaves out every hit that could match.",
				       place, rule->name, key);
		}
	}
	return doubts;
}
