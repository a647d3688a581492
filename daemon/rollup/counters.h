// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Totals since the daemon started. They stay in memory, so nothing that happens to the database lowers them.
 * All but the durations are summed from whole batches, and cost a hit nothing more.
 */
#pragma once

#include "common/query/counts.h"
#include "daemon/rollup/batch.h"

struct counters;

struct counters *counters_new(uint64_t start_ns, uint64_t start_usec, unsigned int n_cpus);
void counters_free(struct counters *counters);

/* Once for each batch, when it is closed. */
void counters_add(struct counters *counters, const struct batch *batch);
/* Once for each hit that was timed. A batch's histograms lack the edges that these are counted by. */
void counters_add_duration(struct counters *counters, unsigned int cpu, uint64_t stolen_ns);
/* Interrupts that the kernel counted on a CPU whose local hits are not recorded. */
void counters_add_unrecorded(struct counters *counters, unsigned int cpu, uint64_t interrupts);
void counters_set_topology(struct counters *counters, const struct topology *topology);
/* `since_usec` is `since_ns` on the stored clock. */
void counters_pause(struct counters *counters, uint64_t since_ns, uint64_t since_usec);
void counters_resume(struct counters *counters, uint64_t now_ns);

/*
 * A copy that includes the batch that is still open, and takes over `status`. Its names last as long as the
 * counters do.
 */
struct counts *counters_read(struct counters *counters, const struct batch *open, json_object *status,
			     uint64_t now_ns, uint64_t now_usec);
