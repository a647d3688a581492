// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/filter.h"

#include <fnmatch.h>

#include "common/base/names.h"
#include "common/base/text.h"

void globs_add_one(struct globs *globs, const char *pattern)
{
	char escaped[NAME_MAX_BYTES];

	text_escape(escaped, sizeof(escaped), pattern, strlen(pattern));
	globs->patterns = grow(globs->patterns, globs->count, sizeof(*globs->patterns));
	globs->patterns[globs->count++] = xstrdup(escaped);
}

/* A slip in one of these would otherwise read as a clean zero. */
static int check_closed_set(enum field field, const char *pattern, struct error *error)
{
	AUTO(string) values = NULL;
	struct suggestion nearest = { .word = pattern };
	const char *value;

	if (streq(pattern, "-") || streq(pattern, NAME_OTHER))
		return 0;
	if (fields[field].is_number && !strpbrk(pattern, "*?[") && pattern[strspn(pattern, "0123456789")])
		return fail(error, -EINVAL, "'%.60s' is not a number; a name is matched by %s", pattern,
			    field == FIELD_VCPU ? "vm" : "function");
	if (!fields[field].value)
		return 0;
	for (size_t i = 0; (value = fields[field].value(i)); i++) {
		if (fnmatch(pattern, value, FNM_NOESCAPE) == 0)
			return 0;
		append(&values, "%s%s", i ? ", " : "", value);
		suggest(&nearest, value);
	}
	error_format(error, "'%.60s' matches none of %s", pattern, values ?: "");
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

int globs_add(struct globs *globs, enum field field, const char *list, struct error *error)
{
	AUTO(string) copy = xstrdup(list);
	char *rest = text_trim(copy);
	size_t before = globs->count;

	/* A task's name may itself hold a comma, or start with a blank. */
	if (fields[field].has_blanks && (strchr(list, ',') || !streq(list, rest)))
		globs_add_one(globs, list);
	while (rest) {
		const char *pattern = text_trim(strsep(&rest, fields[field].has_blanks ? "," : ", \t"));

		if (*pattern && check_closed_set(field, pattern, error) < 0)
			return -EINVAL;
		if (*pattern)
			globs_add_one(globs, pattern);
		if (globs->count > FILTER_GLOBS_MAX)
			return fail(error, -EINVAL, "more than %d globs for one field", FILTER_GLOBS_MAX);
	}
	if (globs->count == before)
		return fail(error, -EINVAL,
			    "the list is empty; write * for any known value, or - for unknown");
	return 0;
}

void globs_clear(struct globs *globs)
{
	for (size_t i = 0; i < globs->count; i++)
		free(globs->patterns[i]);
	free(globs->patterns);
	*globs = (struct globs){ 0 };
}

/* As a glob, [idle] would also match a task named i, d, l or e. */
static bool is_placeholder(const char *pattern)
{
	static const char *const placeholders[] = { "[idle]", "[softirq]", "[hardirq]", "[nmi]", NAME_OTHER };

	FOREACH (placeholder, placeholders)
		if (streq(pattern, *placeholder))
			return true;
	return false;
}

static bool is_special(char c)
{
	return c == '*' || c == '?' || c == '[';
}

/* The quick way out, for the many frames of a stack against the many of a catalogue. */
static bool ends_differ(const char *pattern, const char *value)
{
	for (; *pattern && *pattern == *value && !is_special(*pattern); pattern++)
		value++;
	if (!is_special(*pattern))
		return *pattern != *value;

	char last = pattern[strlen(pattern) - 1];

	return !is_special(last) && last != ']' && (!*value || last != value[strlen(value) - 1]);
}

bool globs_match(const struct globs *globs, const char *value)
{
	for (size_t i = 0; i < globs->count; i++) {
		const char *pattern = globs->patterns[i];

		if (value && ends_differ(pattern, value))
			continue;
		/* Names such as [hardirq] and qemu\x2d1.scope must match themselves. */
		if (streq(pattern, value ?: "-"))
			return true;
		if (value && !is_placeholder(pattern) && fnmatch(pattern, value, FNM_NOESCAPE) == 0)
			return true;
	}
	return false;
}

bool filter_takes(const struct filter *filter, enum field field, const char *value)
{
	return (!filter->only[field].count || globs_match(&filter->only[field], value)) &&
	       !globs_match(&filter->ignore[field], value);
}

bool filter_passes(const struct filter *filter, const struct sender *sender)
{
	for (enum field field = 0; field < N_FIELDS; field++)
		if (!filter_takes(filter, field, sender->field[field]))
			return false;
	return true;
}

bool filter_ignores_any(const struct filter *filter)
{
	FOREACH (globs, filter->ignore)
		if (globs->count)
			return true;
	return false;
}

static bool globs_name(const struct globs *globs, const char *value)
{
	for (size_t i = 0; i < globs->count; i++)
		if (streq(globs->patterns[i], value))
			return true;
	return false;
}

/* As for an arrival whose send has no event. */
static bool is_untold(const struct sender *sender, enum field field)
{
	const char *const *value = sender->field;

	return !value[field] && !value[FIELD_COMM] && !value[FIELD_CONTEXT] && value[FIELD_KIND] &&
	       !kind_is_local(value[FIELD_KIND]) && !fields[field].is_of_target;
}

enum filter_verdict filter_judge(const struct filter *filter, const struct sender *sender)
{
	bool is_ignored = false, is_undecided = false, lacks_sender = false;

	for (size_t i = 0; i < N_FIELDS; i++) {
		const struct globs *only = &filter->only[i], *ignore = &filter->ignore[i];
		const char *value = sender->field[i];
		bool is_wanted = !only->count || globs_match(only, value);

		if (streq(value, NAME_OTHER)) {
			/* A glob that happens to fit [other] says nothing of the values behind it. */
			is_ignored |= globs_name(ignore, NAME_OTHER);
			is_undecided |= !is_wanted || ignore->count;
		} else if (is_wanted) {
			is_ignored |= globs_match(ignore, value);
		} else if (is_untold(sender, (enum field)i)) {
			lacks_sender = true;
		} else {
			return FILTER_REFUSES;
		}
	}
	if (lacks_sender)
		return is_ignored ? FILTER_REFUSES : FILTER_LACKS_SENDER;
	if (is_ignored)
		return FILTER_IGNORES;
	return is_undecided ? FILTER_UNDECIDED : FILTER_PASSES;
}

bool filter_names_local_kind(const struct filter *filter)
{
	const struct globs *globs = &filter->only[FIELD_KIND];

	for (size_t i = 0; i < globs->count; i++)
		if (kind_is_local(globs->patterns[i]))
			return true;
	return false;
}

void filter_clear(struct filter *filter)
{
	for (size_t i = 0; i < N_FIELDS; i++) {
		globs_clear(&filter->only[i]);
		globs_clear(&filter->ignore[i]);
	}
}
