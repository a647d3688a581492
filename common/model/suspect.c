// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/suspect.h"

#include <ctype.h>

#include "common/base/names.h"
#include "common/base/text.h"

#define TASK_NAME_BYTES 15
#define POD_UID_MIN 32
#define CONTAINER_ID_MIN 12
#define HEX "0123456789abcdef"
#define CGROUP_MOUNT "/sys/fs/cgroup"
#define WILDCARDS "*?["

bool suspect_matches(const struct suspect *suspect, const char *value)
{
	return globs_match(&(struct globs){ (char *[]){ suspect->glob }, 1 }, value);
}

bool suspect_is_literal(const struct suspect *suspect)
{
	return !strpbrk(suspect->glob, WILDCARDS);
}

bool suspect_accuse(struct suspect *suspect, const char *reason, char *meant)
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
	       suspect_accuse(suspect, "it has a curly quote or a special blank",
			      *plain ? TAKE(plain) : NULL);
}

static char *with_commas(const char *glob, const char *separators)
{
	char *list = xstrdup(glob);

	for (char *c = list; (c = strpbrk(c, separators));)
		*c = ',';
	return list;
}

static bool has_other_syntax(struct suspect *suspect)
{
	const char *glob = suspect->glob;

	if (*glob == '^' || glob[strlen(glob) - 1] == '$')
		return suspect_accuse(suspect, "it takes globs, not regular expressions", NULL);
	/* C++ has operator|. */
	return suspect->field != FIELD_CALLER && strpbrk(glob, "|;") &&
	       suspect_accuse(suspect, "a list has commas", with_commas(glob, "|;"));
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
		return suspect_accuse(suspect, "the idle task has another name here", xstrdup("[idle]"));
	for (size_t bytes = 0; *end && bytes < TASK_NAME_BYTES; end += token_length(end))
		bytes += *end != '*';
	if (end[strspn(end, "*")] && strchr(glob, ' '))
		return suspect_accuse(suspect, "it is too long for one name; a list has commas",
				      with_commas(glob, " "));
	return end[strspn(end, "*")] && suspect_accuse(suspect, "the kernel cuts a task's name to 15 bytes",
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
	       suspect_accuse(suspect, "functions are named without an offset or a suffix",
			      xasprintf("%.*s", (int)length, suspect->glob));
}

static bool is_no_unit(struct suspect *suspect)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	const char *type = strrchr(suspect->glob, '.');
	struct suggestion nearest = { .word = type ?: "" };

	if (strchr(suspect->glob, '/'))
		return suspect_accuse(suspect,
				      suspect->is_of_rule ? "a pod is matched by Namespace= and PodName="
							  : "a pod is matched by --namespace and --pod-name",
				      NULL);
	FOREACH (known, types) {
		if (streq(type, *known))
			return false;
		suggest(&nearest, *known);
	}
	if (streq(type, ".slice"))
		return suspect_is_literal(suspect) &&
		       suspect_accuse(suspect,
				      suspect->is_of_rule ? "a slice is matched by Cgroup="
							  : "a slice is matched by --cgroup",
				      NULL);
	if (!suspect_is_literal(suspect))
		return false;
	return suspect_accuse(
		suspect, "a unit's name ends in its type",
		type && suggestion_is_near(&nearest)
			? xasprintf("%.*s%s", (int)(type - suspect->glob), suspect->glob, nearest.best)
			: xasprintf("%s.service", suspect->glob));
}

static bool is_no_id(struct suspect *suspect, const char *characters, size_t min_length)
{
	size_t length = strlen(suspect->glob);

	if (!suspect_is_literal(suspect))
		return false;
	if (strspn(suspect->glob, characters) < length)
		return suspect_accuse(suspect,
				      suspect->is_of_rule
					      ? "it takes an ID; for a name, add Name to the key"
					      : "it takes an ID; for a name, add -name to the option",
				      NULL);
	return length < min_length &&
	       suspect_accuse(suspect, "it takes the whole ID", xasprintf("%s*", suspect->glob));
}

static bool has_impossible_form(struct suspect *suspect)
{
	enum field field = suspect->field;

	if (has_typography(suspect) || has_other_syntax(suspect))
		return true;
	if (field == FIELD_FUNCTION || field == FIELD_CALLSITE || field == FIELD_VIA)
		return is_no_symbol(suspect);
	if (field == FIELD_UNIT || field == FIELD_VICTIM_UNIT)
		return is_no_unit(suspect);
	if ((field == FIELD_POD_NAME || field == FIELD_VICTIM_POD_NAME) && strchr(suspect->glob, '/'))
		return suspect_accuse(suspect, "a pod's namespace has a filter of its own",
				      xstrdup(strrchr(suspect->glob, '/') + 1));
	if (field == FIELD_POD || field == FIELD_VICTIM_POD)
		return is_no_id(suspect, HEX "-", POD_UID_MIN);
	if (field == FIELD_CONTAINER)
		return is_no_id(suspect, HEX, CONTAINER_ID_MIN);
	if (field == FIELD_CGROUP && after_prefix(suspect->glob, CGROUP_MOUNT "/"))
		return suspect_accuse(suspect, "a cgroup's path is without its mount point",
				      xstrdup(suspect->glob + strlen(CGROUP_MOUNT)));
	if (field == FIELD_CGROUP)
		return !strchr("/" WILDCARDS, *suspect->glob) &&
		       suspect_accuse(suspect, "a cgroup's path starts with a slash",
				      xasprintf("/%s", suspect->glob));
	return field_is_task_name(field) && is_no_task_name(suspect);
}

/* To leave out local hits from an answer that has none does no harm. */
static bool is_only_local(struct suspect *suspect)
{
	bool is_local = suspect->field == FIELD_IRQ;

	if (suspect->is_ignore || suspect->with_local)
		return false;
	if (suspect->field == FIELD_FUNCTION)
		is_local = streq(suspect->glob, kinds[KIND_TICK].name) ||
			   streq(suspect->glob, kinds[KIND_PREEMPT].name);
	if (suspect->field == FIELD_CAUSE && suspect->catalogue && !suspect_matches(suspect, CAUSE_UNKNOWN)) {
		json_object_object_foreach (suspect->catalogue, id, cause) {
			if (suspect_matches(suspect, id) && !json_flag(cause, "local"))
				return false;
			is_local |= suspect_matches(suspect, id);
		}
	}
	return is_local &&
	       suspect_accuse(suspect,
			      suspect->is_of_rule ? "only local hits have it, and they need All=yes"
						  : "only local hits have it, and they need --all",
			      NULL);
}

static bool is_no_cause(struct suspect *suspect)
{
	struct suggestion nearest = { .word = suspect->glob };

	if (suspect->field != FIELD_CAUSE || !suspect->catalogue || suspect_matches(suspect, CAUSE_UNKNOWN))
		return false;
	json_object_object_foreach (suspect->catalogue, id, cause) {
		(void)cause;
		if (suspect_matches(suspect, id))
			return false;
		suggest(&nearest, id);
	}
	suggest(&nearest, CAUSE_UNKNOWN);
	return suspect_accuse(suspect, "there is no such cause",
			      suggestion_is_near(&nearest) ? xstrdup(nearest.best) : NULL);
}

enum suspicion suspect_judge(struct suspect *suspect)
{
	const char *glob = suspect->glob;

	/* A list with commas or outer blanks is also tried whole, as a task's name. Its parts are judged. */
	if (streq(glob, "-") || streq(glob, NAME_OTHER) || strchr(glob, ',') || *glob == ' ' || !*glob ||
	    glob[strlen(glob) - 1] == ' ')
		return SUSPECT_IS_SETTLED;
	if (is_only_local(suspect) || fields[suspect->field].value || fields[suspect->field].is_number)
		return SUSPECT_IS_SETTLED;
	return is_no_cause(suspect) || has_impossible_form(suspect) ? SUSPECT_LOOKS_WRONG
								    : SUSPECT_LOOKS_RIGHT;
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

bool filter_ignores_all(const struct filter *filter, enum field field, bool with_local)
{
	const struct globs *only = &filter->only[field];
	const char *value;

	if (!filter->ignore[field].count)
		return false;
	if (field == FIELD_KIND) {
		for (size_t i = 0; (value = fields[field].value(i)); i++)
			if ((with_local || !kind_is_local(value)) && filter_takes(filter, field, value))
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
