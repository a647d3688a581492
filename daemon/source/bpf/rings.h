// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the rings in place. How far it has got is kept in the shared memory, so the next daemon goes on from
 * there. A full ring drops what is new, and counts the hits that it drops.
 */
#pragma once

#include "daemon/source/bpf/layout.h"
#include "daemon/source/source.h"

struct rings;

/* The memory stays the caller's. */
struct rings *rings_new(struct shared *shared);
void rings_free(struct rings *rings);

/* As in struct source_ops. */
struct drained rings_drain(struct rings *rings, uint64_t watermark_ns, size_t budget, struct event_sink sink);
void rings_stop_reading(struct rings *rings);
uint64_t rings_count_lost(const struct rings *rings, enum hit_class class, unsigned int cpu);
uint64_t rings_count_settled_loss(const struct rings *rings, enum hit_class class, unsigned int cpu);
/* Passes over all that is unread, and all hits that were only counted. */
void rings_drop_unread(struct rings *rings);

/* Has this CPU ring the bell once its ring has taken a little more. */
void rings_set_bell(struct rings *rings, unsigned int cpu);
/* On any thread. */
void rings_clear_bell(struct rings *rings, unsigned int cpu);

/*
 * The kernel has skipped the program for this type of record so many times, and does not say where. It counts
 * as loss on each CPU that has lately run that program where an interrupt could come.
 */
void rings_note_skipped(struct rings *rings, enum record_type type, uint64_t count);
/* After each round of the above. */
void rings_age_exposure(struct rings *rings);
