// SPDX-License-Identifier: GPL-2.0-or-later
/* A line for each CPU with its hits over the window, from a timeline by CPU. All lines share one scale. */
#pragma once

#include "common/base/json.h"

/*
 * In the lines from `y` to before `end`. Sums up the quietest CPUs if not all fit. Returns the line after
 * its last.
 */
int sparklines_draw(json_object *timeline, int y, int end);
/* Leaves out the first `skipped` CPUs instead. */
void sparklines_draw_from(json_object *timeline, size_t skipped, int y, int end);
/* To be freed. */
char *sparklines_legend(void);
