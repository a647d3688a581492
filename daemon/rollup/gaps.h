// SPDX-License-Identifier: GPL-2.0-or-later
/* The time between one hit on a CPU and the next, where no hit between them can have gone unseen. */
#pragma once

#include "common/base/cpuset.h"
#include "common/model/kind.h"

struct gaps;

struct gaps *gaps_new(enum hit_class class, unsigned int n_cpus);
void gaps_free(struct gaps *gaps);

/* Hits on these CPUs may have gone unseen up to `time_ns`. Earlier hits may still be reported after this. */
void gaps_break(struct gaps *gaps, const struct cpuset *cpus, uint64_t time_ns);
/* Takes every hit once, in the order of the reports. Returns whether its gap is known. */
bool gaps_measure(struct gaps *gaps, unsigned int cpu, uint64_t time_ns, uint64_t *ret_ns);
