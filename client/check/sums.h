// SPDX-License-Identifier: GPL-2.0-or-later
/* What `ipictl check` judges: the sums of the hits in its window. */
#pragma once

#include "client/backend/watched_command.h"

struct budget_measure {
	/* Of a row and of the answer; of its budget in the answer. */
	const char *key, *budget_key;
	const char *one, *many;
	bool is_time;
	/* The first line has it even without a budget. */
	bool is_always_shown;
};

extern const struct budget_measure budget_measures[N_BUDGETS];

struct check {
	const struct cli_options *options;
	/* NULL without a command. */
	const struct watched_command *command;
	json_object *answer;
	uint64_t totals[N_BUDGETS];
	/* False where there are hits and none of them has this measure. */
	bool known[N_BUDGETS];
	uint64_t unmeasured;
	/* Hits while the command ran that are outside the answer's window. */
	uint64_t skipped_hits;
	/* The sums are over the budget only with a stored second that holds a skipped part too. */
	bool end_is_blurred;
	/* The filters name a virtual machine or a victim's pod that no hit on these CPUs has ever had. */
	bool victim_is_unseen;
};

/* Fills in all but `options` and `command`. The caller frees `answer`, also after a failure. */
int check_gather(struct check *check, struct backend *backend, struct error *error);
bool check_is_over(const struct check *check);
bool check_skips(const struct cli_options *options);
/* It is before the start of judging if the command was too short. */
uint64_t check_end_of_judging(const struct check *check);
