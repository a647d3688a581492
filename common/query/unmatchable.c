// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A glob is judged by its form and by the cause catalogue. The history has the last word: a glob that matches
 * a recorded value can match, whatever it looks like.
 */
#include "common/query/unmatchable.h"

#include <ctype.h>
#include <fnmatch.h>

#include "common/base/text.h"

/* Each look for a value in another letter case walks all senders. */
#define CASE_CHECKS_MAX 16
#define TASK_NAME_BYTES 15
#define POD_UID_MIN 32
#define CONTAINER_ID_MIN 12
#define HEX "0123456789abcdef"
#define WILDCARDS "*?["

/* One glob of a filter, and what is found about it. */
struct suspect {
	struct query *query;
	json_object *catalogue;
	enum field field;
	bool is_ignore;
	char *glob;

	/* Why it can match nothing, or NULL; and what was probably meant, or NULL. */
	const char *reason;
	char *meant;
};

static bool matches(const struct suspect *suspect, const char *value)
{
	return globs_match(&(struct globs){ (char *[]){ suspect->glob }, 1 }, value);
}

static bool is_literal(const struct suspect *suspect)
{
	return !strpbrk(suspect->glob, WILDCARDS);
}

/* Takes over `meant`. */
static bool accuse(struct suspect *suspect, const char *reason, char *meant)
{
	suspect->reason = reason;
	free(suspect->meant);
	suspect->meant = meant;
	return true;
}

/* Curly quotes, a no-break space and a zero-width space. */
static size_t typographic_length(const char *text)
{
	static const char *const marks[] = { "\u2018", "\u2019", "\u201c", "\u201d",         "\u201e",
					     "\u00a0", "\u202f", "\u200b", "\\xe2\\x80\\x8b" };

	FOREACH (mark, marks)
		if (after_prefix(text, *mark))
			return strlen(*mark);
	return 0;
}

static bool has_typography(struct suspect *suspect)
{
	AUTO(string) plain = xstrdup("");

	for (const char *c = suspect->glob; *c; c += typographic_length(c) ?: 1)
		if (!typographic_length(c))
			append(&plain, "%c", *c);
	return !streq(plain, suspect->glob) &&
	       accuse(suspect, "it has a curly quote or a special blank", *plain ? TAKE(plain) : NULL);
}

/* How much of the glob stands for one byte of a name: an escaped byte, a set in brackets, or a character. */
static size_t token_length(const char *glob)
{
	const char *end = *glob == '[' && glob[1] ? strchr(glob + 2, ']') : NULL;

	if (end)
		return (size_t)(end - glob) + 1;
	return after_prefix(glob, "\\x") && isxdigit((unsigned char)glob[2]) &&
			       isxdigit((unsigned char)glob[3])
		       ? 4
		       : 1;
}

static bool is_no_task_name(struct suspect *suspect)
{
	const char *glob = suspect->glob, *end = glob;

	if (streq(glob, "<idle>") || streq(glob, "swapper") || after_prefix(glob, "swapper/"))
		return accuse(suspect, "the idle task has another name here", xstrdup("[idle]"));
	for (size_t bytes = 0; *end && bytes < TASK_NAME_BYTES; end += token_length(end))
		bytes += *end != '*';
	return end[strspn(end, "*")] && accuse(suspect, "the kernel cuts a task's name to 15 bytes",
					       xasprintf("%.*s", (int)(end - glob), glob));
}

static bool is_no_symbol(struct suspect *suspect)
{
	static const char *const endings[] = {
		"+0x", ".isra", ".constprop", ".part", ".cold", ".llvm", "()"
	};
	size_t length = strlen(suspect->glob);

	FOREACH (ending, endings)
		if (strstr(suspect->glob, *ending))
			length = MIN(length, (size_t)(strstr(suspect->glob, *ending) - suspect->glob));
	return length && suspect->glob[length] &&
	       accuse(suspect, "functions are named without an offset or a suffix",
		      xasprintf("%.*s", (int)length, suspect->glob));
}

static bool is_no_unit(struct suspect *suspect)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	const char *type = strrchr(suspect->glob, '.');

	FOREACH (known, types)
		if (streq(type, *known))
			return false;
	if (streq(type, ".slice"))
		return is_literal(suspect) && accuse(suspect, "a slice is matched by --cgroup", NULL);
	return is_literal(suspect) &&
	       accuse(suspect, "a unit's name ends in its type", xasprintf("%s.service", suspect->glob));
}

static bool is_no_id(struct suspect *suspect, const char *characters, size_t min_length)
{
	size_t length = strlen(suspect->glob);

	if (!is_literal(suspect))
		return false;
	if (strspn(suspect->glob, characters) < length)
		return accuse(suspect, "it takes an ID, not a name", NULL);
	return length < min_length &&
	       accuse(suspect, "it takes the whole ID", xasprintf("%s*", suspect->glob));
}

static bool has_impossible_form(struct suspect *suspect)
{
	enum field field = suspect->field;

	if (has_typography(suspect))
		return true;
	if (field == FIELD_FUNCTION || field == FIELD_CALLSITE || field == FIELD_VIA)
		return is_no_symbol(suspect);
	if (field == FIELD_UNIT || field == FIELD_VICTIM_UNIT)
		return is_no_unit(suspect);
	if (field == FIELD_POD)
		return is_no_id(suspect, HEX "-", POD_UID_MIN);
	if (field == FIELD_CONTAINER)
		return is_no_id(suspect, HEX, CONTAINER_ID_MIN);
	if (field == FIELD_CGROUP)
		return !strchr("/" WILDCARDS, *suspect->glob) &&
		       accuse(suspect, "a cgroup's path starts with a slash",
			      xasprintf("/%s", suspect->glob));
	return (field == FIELD_COMM || field == FIELD_VICTIM || field == FIELD_WOKEN) &&
	       is_no_task_name(suspect);
}

/* To leave out local hits from an answer that has none does no harm. */
static bool is_only_local(struct suspect *suspect)
{
	bool is_local = suspect->field == FIELD_IRQ;

	if (suspect->is_ignore || suspect->query->with_local)
		return false;
	if (suspect->field == FIELD_FUNCTION)
		is_local = streq(suspect->glob, kinds[KIND_TICK].name) ||
			   streq(suspect->glob, kinds[KIND_PREEMPT].name);
	if (suspect->field == FIELD_CAUSE && suspect->catalogue && !matches(suspect, CAUSE_UNKNOWN)) {
		json_object_object_foreach (suspect->catalogue, id, cause) {
			if (matches(suspect, id) && !json_flag(cause, "local"))
				return false;
			is_local |= matches(suspect, id);
		}
	}
	return is_local && accuse(suspect, "only local hits have it, and they need --all", NULL);
}

static bool is_no_cause(struct suspect *suspect)
{
	struct suggestion nearest = { .word = suspect->glob };

	if (suspect->field != FIELD_CAUSE || !suspect->catalogue || matches(suspect, CAUSE_UNKNOWN))
		return false;
	json_object_object_foreach (suspect->catalogue, id, cause) {
		(void)cause;
		if (matches(suspect, id))
			return false;
		suggest(&nearest, names_intern(suspect->query->names, id));
	}
	suggest(&nearest, CAUSE_UNKNOWN);
	return accuse(suspect, "there is no such cause",
		      suggestion_is_near(&nearest) ? xstrdup(nearest.best) : NULL);
}

/* Far cheaper than a walk over the field's values, and it clears nearly every glob that is right. */
static int is_stored_name(const struct suspect *suspect)
{
	struct query *query = suspect->query;
	AUTO(statement) name = db_prepare(query->db, "SELECT 1 FROM names WHERE text = ?");

	return db_step(query->db, db_bind(name, "s", suspect->glob), query->error);
}

static void compare_with_value(struct suspect *suspect, const char *value)
{
	if (is_literal(suspect) ? strcasecmp(suspect->glob, value) == 0
				: !strchr(suspect->glob, '[') &&
					  fnmatch(suspect->glob, value, FNM_NOESCAPE | FNM_CASEFOLD) == 0)
		accuse(suspect, "letter case matters", xstrdup(value));
	else if (suspect->field == FIELD_CONTAINER && after_prefix(value, suspect->glob))
		accuse(suspect, "it takes the whole ID", xstrdup(value));
}

static int ask_history(struct suspect *suspect)
{
	struct query *query = suspect->query;
	AUTO(string) sql = xasprintf("SELECT text FROM names WHERE id IN (SELECT \"%s\" FROM senders)",
				     fields[suspect->field].key);
	AUTO(statement) values = db_prepare(query->db, sql);
	int r;

	while ((r = db_step(query->db, values, query->error)) > 0) {
		const char *value = db_text(values, 0) ?: "";

		if (matches(suspect, value)) {
			suspect->reason = NULL;
			return 0;
		}
		compare_with_value(suspect, value);
	}
	return r;
}

static int examine(struct suspect *suspect, size_t *walks_left)
{
	const char *glob = suspect->glob;

	/* A list with commas or outer blanks is also tried whole, as a task's name. Its parts are judged. */
	if (streq(glob, "-") || streq(glob, NAME_OTHER) || strchr(glob, ',') || *glob == ' ' || !*glob ||
	    glob[strlen(glob) - 1] == ' ')
		return 0;
	if (is_only_local(suspect) || fields[suspect->field].value || fields[suspect->field].is_number)
		return 0;
	if (is_no_cause(suspect) || has_impossible_form(suspect))
		return ask_history(suspect);

	int r = suspect->field == FIELD_CAUSE || *walks_left == 0 ? 1 : is_stored_name(suspect);

	if (r != 0)
		return MIN(r, 0);
	--*walks_left;
	return ask_history(suspect);
}

static char *describe(const struct suspect *suspect)
{
	AUTO(string) option = text_with_dashes(fields[suspect->field].key);
	char *text = NULL;

	if (suspect->field == FIELD_CAUSE && is_literal(suspect))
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
static int examine_globs(const struct suspect *of_filter, const struct globs *globs, size_t *walks_left)
{
	for (size_t i = 0; i < globs->count; i++) {
		struct suspect suspect = *of_filter;

		suspect.glob = globs->patterns[i];

		int r = examine(&suspect, walks_left);
		AUTO(string) text = r == 0 && suspect.reason ? describe(&suspect) : NULL;

		free(suspect.meant);
		if (text)
			report(suspect.query, text);
		if (r < 0 || text)
			return r ?: 1;
	}
	return 0;
}

/* Whether the globs match all that this one does. Only a star is sure to stand for another wildcard. */
static bool covers(const struct globs *globs, const char *glob)
{
	for (size_t i = 0; i < globs->count; i++) {
		const struct globs one = { &globs->patterns[i], 1 };

		if (strpbrk(glob, WILDCARDS) && strpbrk(*one.patterns, "?[") && !streq(*one.patterns, glob))
			continue;
		if (globs_match(&one, streq(glob, "-") ? NULL : glob))
			return true;
	}
	return false;
}

/* Whether the opposite filter takes away all that the filter on this field lets through. */
static bool is_all_ignored(const struct query *query, enum field field)
{
	const struct filter *filter = &query->request->filter;
	const struct globs *only = &filter->only[field];
	const char *value;

	if (field == FIELD_KIND) {
		for (size_t i = 0; (value = fields[field].value(i)); i++)
			if ((query->with_local || !kind_is_local(value)) &&
			    filter_takes(filter, field, value))
				return false;
		return true;
	}
	/* Every hit has a cause. */
	if (!only->count)
		return globs_match(&filter->ignore[field], "*") &&
		       (field == FIELD_CAUSE || globs_match(&filter->ignore[field], NULL));
	for (size_t i = 0; i < only->count; i++)
		if (!covers(&filter->ignore[field], only->patterns[i]))
			return false;
	return true;
}

int unmatchable_add_remark(struct query *query)
{
	const struct filter *filter = &query->request->filter;
	bool has_cause = filter->only[FIELD_CAUSE].count || filter->ignore[FIELD_CAUSE].count;
	AUTO(string) text = has_cause ? db_fact(query->db, "causes") : NULL;
	AUTO(json) catalogue = text ? json_tokener_parse(text) : NULL;
	struct suspect suspect = { .query = query,
				   .catalogue = json_object_is_type(catalogue, json_type_object) ? catalogue
												 : NULL };
	size_t walks_left = CASE_CHECKS_MAX;
	int r = 0;

	for (suspect.field = 0; r == 0 && suspect.field < N_FIELDS; suspect.field++) {
		suspect.is_ignore = false;
		r = examine_globs(&suspect, &filter->only[suspect.field], &walks_left);
		suspect.is_ignore = true;
		r = r ?: examine_globs(&suspect, &filter->ignore[suspect.field], &walks_left);
		if (r == 0 && filter->ignore[suspect.field].count && is_all_ignored(query, suspect.field)) {
			AUTO(string) option = text_with_dashes(fields[suspect.field].key);
			AUTO(string) remark =
				xasprintf("--ignore-%s leaves out every hit that could match.", option);

			report(query, remark);
			break;
		}
	}
	return MIN(r, 0);
}
