// SPDX-License-Identifier: GPL-2.0-or-later
/* Filling in {tid}, {cpu} and the like, so that a remedy's commands can be pasted. */
#pragma once

#include "common/query/context.h"

/* The largest sender of a cause. */
struct culprit {
	const struct sender *sender;
	/* 0 is unknown. */
	uint32_t tid;
	/* The CPUs that it hit, and those of housekeeping_read(). */
	const struct cpuset *cpus, *housekeeping;
	/*
	 * Its commonest user stack, or NULL: frames, innermost first, joined by semicolons. Each is
	 * "FUNCTION in OBJECT", perhaps with " at FILE:LINE".
	 */
	const char *user_stack;
	/* For {tracing}: an array of the folders of trace instances, or NULL. advice_for() fills it in. */
	json_object *tracers;
};

/* The online CPUs that are not isolated. None for a capture that was not told which are. */
int housekeeping_read(const struct query *query, struct cpuset *ret);

/* A value that is unknown becomes a word such as TID. Other braces stay. To be freed. */
char *placeholders_fill(const char *text, const struct culprit *culprit);
/*
 * For a glob of files that the daemon reads: an array with one for each value of its {irq}, {cpu} or
 * {tracing}. NULL if the value is unknown.
 */
json_object *placeholders_fill_path(const char *path, const struct culprit *culprit);
