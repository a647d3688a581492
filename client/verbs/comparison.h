// SPDX-License-Identifier: GPL-2.0-or-later
/* Two answers of Top, side by side. */
#pragma once

#include "common/base/json.h"

/*
 * Gives an answer with a row for each group that either has, the largest change of rate first. Both must be
 * grouped alike, and have some time that was watched.
 */
json_object *comparison_make(json_object *before, json_object *after);
/* `sort` is a column's key, after an optional + or -. */
int comparison_sort(json_object *answer, const char *sort, struct error *error);
