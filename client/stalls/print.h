// SPDX-License-Identifier: GPL-2.0-or-later
/* Rows of Explain, and their summary, for people. */
#pragma once

#include "common/base/json.h"
#include "common/base/times.h"

#define NOT_EXPLAINED_MEANS "interrupt entry and exit, cache misses, firmware, or the task's own work"

/* A heading, a line for each interruption, and what is left. `with_time` is for one stall among many. */
void stall_print(json_object *row, bool with_time);
/* The table of the `causes` that stall_summary_record() gave. `heading` is for their `stalls`. */
void stall_print_causes(json_object *answer, const char *heading);
/* Its `states`: "3 interrupted, 1 quiet". To be freed. */
char *stall_states_text(json_object *answer);
/* "quiet", "not kept" and so on. */
struct label stall_state_label(const char *state);
/* "68%". Only nothing is 0%, and only all is 100%. */
struct label format_share(uint64_t part, uint64_t whole);
