// SPDX-License-Identifier: GPL-2.0-or-later
/* Two answers of Top, side by side. */
#pragma once

#include "common/base/json.h"

/*
 * Gives an answer with a row for each group that either has, in a lazy list of common/base/rows.h. Both must
 * be grouped alike, and have some time that was watched. `sort` is a column's key, after an optional + or -,
 * or NULL. Among rows that tie, the largest change of rate comes first. `are_apart` says that they are
 * windows of one source, of which the second was asked to start after the first.
 */
int comparison_make(json_object *before, json_object *after, bool are_apart, const char *sort,
		    json_object **ret, struct error *error);
