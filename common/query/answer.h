// SPDX-License-Identifier: GPL-2.0-or-later
/* What those who make an answer and those who show it both need. */
#pragma once

#include "common/base/json.h"

/* Joins the links of a `chain`. */
#define CHAIN_ARROW " \u2192 "

/* The letters of a timeline's `states`: how well one CPU was watched in one interval. */
enum interval_state {
	INTERVAL_COMPLETE = 'c',
	INTERVAL_INCOMPLETE = 'i',
	INTERVAL_UNWATCHED = 'u',
};

/* Whether it takes in local hits. */
static inline bool answer_has_local(json_object *answer)
{
	return json_flag(json_get(answer, "coverage"), "all");
}

/* Whether local hits were recorded on any of its CPUs, at any time in its window. */
static inline bool answer_could_see_local(json_object *answer)
{
	return *(json_text(json_get(answer, "coverage"), "noise_cpus") ?: "");
}

/* Whether ipictl merged it from the databases of hosts. Its coverage then has a lazy list of them. */
static inline bool answer_is_of_fleet(json_object *answer)
{
	return json_get(json_get(answer, "coverage"), "hosts");
}

static inline bool answer_has_column(json_object *answer, const char *key)
{
	return json_has_text(json_get(answer, "columns"), key);
}

/* Makes an answer's coverage incomplete, for the reason given. */
void answer_mark_incomplete(json_object *answer, const char *note);
