// SPDX-License-Identifier: GPL-2.0-or-later
/* What the gaps of a run add up to. */
#pragma once

#include "client/qualify/spinner.h"
#include "common/base/json.h"

struct gap_tally;

struct gap_tally *gap_tally_new(const struct cpuset *cpus);
void gap_tally_free(struct gap_tally *tally);
DEFINE_AUTO(gap_tally, gap_tally_free);

/* Rows of Explain, for some of the gaps. */
void gap_tally_add_rows(struct gap_tally *tally, json_object *rows);
/* What the CPU's spinner counted, which is all of them. */
void gap_tally_set_counts(struct gap_tally *tally, unsigned int cpu, const struct gap_counts *counts);
/*
 * Sets the keys that docs/qualify.md lists for the gaps. Invariant, for the answer and for each row:
 * gaps_ns == explained_ns + unexplained_ns + unknown_ns. Only a complete explanation adds to
 * `unexplained_ns`, as that says that the kernel did not take the time.
 */
void gap_tally_record(const struct gap_tally *tally, json_object *answer);
