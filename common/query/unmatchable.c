// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A glob is first judged by model/suspect.h. The history has the last word: a glob that matches
 * a recorded value can match, whatever it looks like.
 */
#include "common/query/unmatchable.h"

#include <fnmatch.h>

#include "common/base/text.h"
#include "common/model/suspect.h"

/* Each look for a value in another letter case walks all senders. */
#define CASE_CHECKS_MAX 16
#define RULES_MENTIONED_MAX 8
#define CUT_NAME_BYTES 8
/* With fewer, as in worker-12, the number is more likely a part of the name. */
#define ID_DIGITS_MIN 3

/* Far cheaper than a walk over the field's values, and it clears nearly every glob that is right. */
static int is_stored_name(struct query *query, const struct suspect *suspect)
{
	AUTO(statement) name = db_prepare(query->db, "SELECT 1 FROM names WHERE text = ?");

	return db_step(query->db, db_bind(name, "s", suspect->glob), query->error);
}

static void compare_with_value(struct suspect *suspect, const char *value)
{
	if (suspect_is_literal(suspect)
		    ? strcasecmp(suspect->glob, value) == 0
		    : !strchr(suspect->glob, '[') &&
			      fnmatch(suspect->glob, value, FNM_NOESCAPE | FNM_CASEFOLD) == 0)
		suspect_accuse(suspect, "letter case matters", xstrdup(value));
	else if (suspect->field == FIELD_CONTAINER && after_prefix(value, suspect->glob))
		suspect_accuse(suspect, "it takes the whole ID", xstrdup(value));
}

/* The names in a capture's own columns are not always those that ipid has. */
static void compare_with_task(struct suspect *suspect, const char *name, bool may_be_cut)
{
	const char *rest = after_prefix(suspect->glob, name);

	if (rest && may_be_cut && strlen(name) == CUT_NAME_BYTES)
		suspect_accuse(suspect, "this capture cuts names to 8 bytes", xstrdup(name));
	else if (rest && *rest == '-' && strlen(rest + 1) >= ID_DIGITS_MIN &&
		 !rest[1 + strspn(rest + 1, "0123456789")])
		suspect_accuse(suspect, "the number after a name in a trace is its thread's id",
			       xstrdup(name));
}

static int ask_history(struct query *query, struct suspect *suspect)
{
	AUTO(string) sql = xasprintf("SELECT text FROM names WHERE id IN (SELECT \"%s\" FROM senders)",
				     fields[suspect->field].key);
	AUTO(statement) values = db_prepare(query->db, sql);
	bool is_task_of_capture = query->from_capture && field_is_task_name(suspect->field);
	AUTO(string) cuts_names = is_task_of_capture ? db_fact(query->db, "cuts_names") : NULL;
	int r;

	while ((r = db_step(query->db, values, query->error)) > 0) {
		const char *value = db_text(values, 0) ?: "";

		if (suspect_matches(suspect, value)) {
			suspect->reason = NULL;
			return 0;
		}
		compare_with_value(suspect, value);
		if (is_task_of_capture)
			compare_with_task(suspect, value, cuts_names);
	}
	return r;
}

static int examine(struct query *query, struct suspect *suspect, size_t *walks_left)
{
	enum suspicion suspicion = suspect_judge(suspect);

	if (suspicion != SUSPECT_LOOKS_RIGHT)
		return suspicion == SUSPECT_LOOKS_WRONG ? ask_history(query, suspect) : 0;

	int r = suspect->field == FIELD_CAUSE || *walks_left == 0 ? 1 : is_stored_name(query, suspect);

	if (r != 0)
		return MIN(r, 0);
	--*walks_left;
	return ask_history(query, suspect);
}

static char *describe(const struct suspect *suspect)
{
	AUTO(string) option = text_with_dashes(fields[suspect->field].key);
	char *text = NULL;

	if (suspect->field == FIELD_CAUSE && suspect_is_literal(suspect))
		append(&text, "There is no cause '%.60s'", suspect->glob);
	else
		append(&text, "--%s%s '%.60s' can match nothing, as %s", suspect->is_ignore ? "ignore-" : "",
		       option, suspect->glob, suspect->reason);
	if (suspect->meant)
		append(&text, "; did you mean %.100s?", suspect->meant);
	else
		append(&text, ".");
	return text;
}

/* The text is cut by bytes, which can split a character. */
static void report(struct query *query, const char *text)
{
	const char *safe = names_intern(query->names, text);

	json_set_text(query->answer, "unmatchable", safe);
	json_push_text(query->remarks, "%s", safe);
}

/* Returns 1 once one has been reported. One is enough, and keeps the reply small. */
static int examine_globs(struct query *query, const struct suspect *of_filter, const struct globs *globs,
			 size_t *walks_left)
{
	for (size_t i = 0; i < globs->count; i++) {
		struct suspect suspect = *of_filter;

		suspect.glob = globs->patterns[i];

		int r = examine(query, &suspect, walks_left);
		AUTO(string) text = r == 0 && suspect.reason ? describe(&suspect) : NULL;

		free(suspect.meant);
		if (text)
			report(query, text);
		if (r < 0 || text)
			return r ?: 1;
	}
	return 0;
}

int unmatchable_add_remark(struct query *query)
{
	const struct filter *filter = &query->request->filter;
	bool has_cause = filter->only[FIELD_CAUSE].count || filter->ignore[FIELD_CAUSE].count;
	AUTO(string) text = has_cause ? db_fact(query->db, "causes") : NULL;
	AUTO(json) catalogue = text ? json_tokener_parse(text) : NULL;
	struct suspect suspect = { .with_local = query->with_local,
				   .catalogue = json_object_is_type(catalogue, json_type_object) ? catalogue
												 : NULL };
	size_t walks_left = CASE_CHECKS_MAX;
	int r = 0;

	for (suspect.field = 0; r == 0 && suspect.field < N_FIELDS; suspect.field++) {
		suspect.is_ignore = false;
		r = examine_globs(query, &suspect, &filter->only[suspect.field], &walks_left);
		suspect.is_ignore = true;
		r = r ?: examine_globs(query, &suspect, &filter->ignore[suspect.field], &walks_left);
		if (r == 0 && filter_ignores_all(filter, suspect.field, query->with_local)) {
			AUTO(string) option = text_with_dashes(fields[suspect.field].key);
			AUTO(string) remark =
				xasprintf("--ignore-%s leaves out every hit that could match.", option);

			report(query, remark);
			break;
		}
	}
	return MIN(r, 0);
}

void unmatchable_mention_rules(struct query *query)
{
	AUTO(string) text = db_fact(query->db, "rules");
	AUTO(json) rules = json_tokener_parse(text ?: "[]");
	size_t left = RULES_MENTIONED_MAX;

	JSON_FOREACH (rule, rules)
		if (left && json_text(rule, "unmatchable") &&
		    request_wants_rule(query->request, json_text(rule, "rule"))) {
			json_push_text(query->remarks, "%s",
				       names_intern(query->names, json_text(rule, "unmatchable")));
			left--;
		}
}
