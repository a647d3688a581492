// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a remedy asks of the machine, as in "/proc/sys/kernel/timer_migration is 0". A condition is tests
 * joined by "or", each of them "[not] FILE VERB [GLOB]". docs/causes.md has the verbs.
 */
#pragma once

#include "common/query/placeholders.h"

/* In this order, "and" is the minimum and "or" the maximum. */
enum truth {
	TRUTH_NO,
	TRUTH_UNKNOWN,
	TRUTH_YES,
};

/* Reads no file. */
int condition_check(const char *condition, struct error *error);
/* Whether each condition of an array holds on this machine now. */
enum truth conditions_hold(json_object *conditions, const struct culprit *culprit);
