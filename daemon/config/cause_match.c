// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/cause_match.h"

#include "daemon/config/cause.h"

/* The frames of a stack that can stand in for the callsite. Further out may be what an interrupt cut into. */
#define SENDING_FRAMES 5

/*
 * The function counts as a frame, so one cause can hold functions that need no stack and some that do.
 * `stack` is the evidence's, with a NUL after each frame and an empty frame at its end.
 */
static bool shows_frame(const struct evidence *evidence, const char *stack, const struct globs *frames)
{
	const char *names[] = { evidence->function, evidence->callsite, evidence->via };

	FOREACH (name, names)
		if (*name && globs_match(frames, *name))
			return true;
	for (const char *frame = stack; *frame; frame += strlen(frame) + 1)
		if (globs_match(frames, frame))
			return true;
	return false;
}

static char *split_stack(const char *stack)
{
	char *frames = NEW(char, strlen(stack) + 2), *end = frames;

	for (const char *at = stack; *(at += strspn(at, ";"));) {
		size_t length = strcspn(at, ";");

		end = (char *)mempcpy(end, at, length) + 1;
		at += length;
	}
	return frames;
}

static bool passes(const struct globs *globs, const char *value)
{
	return !globs->count || globs_match(globs, value);
}

static bool fits(const struct cause *cause, const struct evidence *evidence, const char *stack)
{
	bool is_for_kind = class_of_kind(evidence->kind) == CLASS_LOCAL ? cause->kinds & 1U << evidence->kind
									: !cause->kinds;

	return is_for_kind && !cause->disabled && (!cause->own || evidence->own) &&
	       passes(&cause->functions, evidence->function) && passes(&cause->comms, evidence->comm) &&
	       passes(&cause->reasons, evidence->reason) &&
	       (!cause->frames.count || shows_frame(evidence, stack, &cause->frames));
}

static const char *first_fit(const struct causes *causes, const struct evidence *evidence, const char *stack)
{
	for (size_t i = 0; i < causes->count; i++)
		if (fits(&causes->all[i], evidence, stack))
			return causes->all[i].id;
	return NULL;
}

/* What a hit from this callsite runs, by the catalogue; or NULL. */
static const char *function_sent_from(const struct causes *causes, const char *callsite)
{
	for (size_t i = 0; callsite && i < causes->count; i++) {
		const struct cause *cause = &causes->all[i];

		if (!cause->disabled && cause->functions.count && cause->callsites.count &&
		    globs_match(&cause->callsites, callsite))
			return cause->functions.patterns[0];
	}
	return NULL;
}

const char *causes_match(const struct causes *causes, const struct evidence *evidence)
{
	AUTO(string) stack = split_stack(evidence->stack ?: "");
	const char *id = first_fit(causes, evidence, stack), *frame = stack;

	if (id || evidence->function || class_of_kind(evidence->kind) == CLASS_LOCAL)
		return id ?: CAUSE_UNKNOWN;

	struct evidence implied = *evidence;

	implied.function = function_sent_from(causes, evidence->callsite);
	for (size_t depth = 0; !implied.function && *frame && depth < SENDING_FRAMES; depth++) {
		implied.function = function_sent_from(causes, frame);
		frame += strlen(frame) + 1;
	}
	return first_fit(causes, &implied, stack) ?: CAUSE_UNKNOWN;
}
