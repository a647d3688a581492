// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds hits to a batch: to their buckets and histograms, the sample of single hits, and the seen senders. */
#pragma once

#include "common/base/names.h"
#include "daemon/rollup/batch.h"
#include "daemon/rollup/seen_senders.h"
#include "daemon/rollup/stored_clock.h"

struct rollup;

struct rollup *rollup_new(struct names *names, const struct stored_clock *clock, unsigned int n_cpus);
void rollup_free(struct rollup *rollup);
/* Every hit is stored singly from now on, and not a sample. */
void rollup_keep_all(struct rollup *rollup);
struct seen_senders *rollup_seen_senders(struct rollup *rollup);

/* Returns whether this is the first hit ever of its sender on its CPU. */
bool rollup_add(struct rollup *rollup, struct batch *batch, const struct hit *hit, unsigned int news);
/* IPIs like this one that only /proc/interrupts told of. They have no times, and none is kept singly. */
/* Hits like this one that have no events, and so no times. */
void rollup_add_counted(struct rollup *rollup, struct batch *batch, const struct hit *hit, uint64_t hits,
			uint64_t interrupts);
/*
 * Hits on these CPUs may have gone unseen up to `time_ns`, so no gap between hits is measured across it.
 * Local hits need the events of sent ones too, so CLASS_SENT breaks every gap, and CLASS_LOCAL only its own.
 */
void rollup_note_unseen(struct rollup *rollup, enum hit_class class, const struct cpuset *cpus,
			uint64_t time_ns);
