// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/remedies.h"

#include <fnmatch.h>

#include "common/model/user_stack.h"
#include "common/query/conditions.h"

/* In `user_frames`: the program made the system call itself. */
#define FRAME_OF_PROGRAM "-"

struct choice {
	json_object *offered;
	/* Names of remedies, joined by commas. */
	char *in_force, *undecided;
};

static bool has_user_frame(json_object *remedy, const char *frame)
{
	JSON_FOREACH (glob, json_get(remedy, "user_frames"))
		if (fnmatch(json_object_get_string(glob) ?: "", frame, 0) == 0)
			return true;
	return false;
}

static bool is_in_libc(const char *frame)
{
	return fnmatch("* in libc[.-]*", frame, 0) == 0 || fnmatch("* in ld-musl-*", frame, 0) == 0;
}

/*
 * The frame that decides, or NULL if the stack does not tell. It is the innermost one that a remedy names:
 * memory that a JVM gives to free() is glibc's to keep. If none is named, the program made the call itself,
 * unless more of libc than the call's wrapper lies in between, whose functions often have no names, or an
 * allocator that is linked in and could be any.
 */
static char *find_deciding_frame(json_object *remedies, const char *user_stack)
{
	AUTO(string) copy = xstrdup(user_stack ?: "");
	size_t depth = 0;
	bool called_directly = false, has_allocator = false;

	for (char *rest = *copy ? copy : NULL; rest; depth++) {
		char *frame = strsep(&rest, ";");
		char *place = strstr(strstr(frame, " in ") ?: "", " at ");

		if (frame_ends_calls(frame))
			break;
		if (place)
			*place = '\0';
		JSON_FOREACH (remedy, remedies)
			if (has_user_frame(remedy, frame))
				return xstrdup(frame);
		called_directly |= depth < 2 && !is_in_libc(frame);
		has_allocator |=
			after_prefix(frame, "free" FRAME_IN) || after_prefix(frame, "realloc" FRAME_IN);
	}
	return called_directly && !has_allocator ? xstrdup(FRAME_OF_PROGRAM) : NULL;
}

static enum truth judge(json_object *conditions, enum truth if_none, const struct culprit *culprit,
			bool is_live)
{
	if (!json_length(conditions))
		return if_none;
	return is_live ? conditions_hold(conditions, culprit) : TRUTH_UNKNOWN;
}

static void add_name(char **names, const char *name)
{
	append(names, "%s%s", *names ? ", " : "", name);
}

static void consider(struct choice *choice, json_object *remedy, const struct culprit *culprit, bool is_live)
{
	const char *name = json_text(remedy, "name") ?: "-", *text = json_text(remedy, "text") ?: "";
	enum truth applies = judge(json_get(remedy, "if"), TRUTH_YES, culprit, is_live);

	if (applies == TRUTH_NO)
		return;

	enum truth in_force = judge(json_get(remedy, "in_force"), TRUTH_NO, culprit, is_live);

	if (in_force == TRUTH_YES) {
		add_name(&choice->in_force, name);
		return;
	}
	if (applies == TRUTH_UNKNOWN || in_force == TRUTH_UNKNOWN)
		add_name(&choice->undecided, name);
	if (json_length(json_get(remedy, "user_frames")))
		json_push_text(choice->offered, "For %s: %s", name, text);
	else
		json_push_text(choice->offered, "%s", text);
}

static char *put_into_words(const struct choice *choice, bool is_live)
{
	size_t n_offered = json_length(choice->offered), number = 0;
	char *text = NULL;

	JSON_FOREACH (item, choice->offered) {
		if (n_offered > 1)
			append(&text, "%s(%zu) ", text ? " " : "", ++number);
		append(&text, "%s", json_object_get_string(item));
	}
	if (!text && choice->in_force)
		return xasprintf(
			"Already in force: %s. These hits may be from before that. No other remedy is known.",
			choice->in_force);
	if (!text)
		return xstrdup("None is known for this machine's set-up.");
	if (choice->in_force)
		append(&text, " Already in force: %s.", choice->in_force);
	if (choice->undecided && is_live)
		append(&text, " Whether this applies, or is in force already, is unknown for: %s.",
		       choice->undecided);
	else if (choice->undecided)
		append(&text, " What is in force already is unknown, as this answer is from a file.");
	return text;
}

char *remedies_choose(json_object *entry, const struct culprit *culprit, bool is_live)
{
	json_object *remedies = json_get(entry, "remedies");
	const char *general = json_text(entry, "remedy");

	if (!json_length(remedies))
		return general ? xstrdup(general) : NULL;

	AUTO(string) frame = find_deciding_frame(remedies, culprit->user_stack);
	AUTO(json) offered = json_new_array();
	struct choice choice = { .offered = offered };

	JSON_FOREACH (remedy, remedies)
		if (!frame || !json_length(json_get(remedy, "user_frames")) || has_user_frame(remedy, frame))
			consider(&choice, remedy, culprit, is_live);
	if (general)
		json_push_text(offered, "%s", general);

	char *text = put_into_words(&choice, is_live);

	free(choice.in_force);
	free(choice.undecided);
	return text;
}
