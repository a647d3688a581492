// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether the records tell all that had a CPU during a stall, and if not, why. */
#pragma once

#include "common/query/stall_request.h"

struct stall_state {
	/* NULL if they do; else not-watched, lost or not-kept. */
	const char *defect;
	/* With a defect: a sentence. Interned. */
	const char *note;
};

/* It remembers what it has counted, so stalls that are close in time are cheap. */
struct stall_judge;

struct stall_judge *stall_judge_new(struct query *query);
void stall_judge_free(struct stall_judge *judge);
DEFINE_AUTO(stall_judge, stall_judge_free);
int stall_judge_state(struct stall_judge *judge, const struct asked_stall *stall, struct stall_state *ret);
