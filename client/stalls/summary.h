// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds up rows of Explain by cause. */
#pragma once

#include "common/base/json.h"

struct stall_summary;

struct stall_summary *stall_summary_new(void);
void stall_summary_free(struct stall_summary *summary);
DEFINE_AUTO(stall_summary, stall_summary_free);

void stall_summary_add(struct stall_summary *summary, json_object *row);
/*
 * Sets these keys of `answer`:
 *   causes        a row for each cause and culprit, by falling `stolen_ns`, the sum of its shares. `stalls`
 *                 counts those that have it as their `suspect`, and `max_ns` is its most in one stall.
 *   states        how many stalls have each state
 *   explained_ns  the sum of all shares
 */
void stall_summary_record(const struct stall_summary *summary, json_object *answer);
