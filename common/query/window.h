// SPDX-License-Identifier: GPL-2.0-or-later
/* Which buckets answer a window. */
#pragma once

#include "common/query/context.h"

/* Turns the times that were asked for into the window that the stored buckets can answer. */
int window_resolve(struct query *query);
/* The same for other times, as they are. */
int window_resolve_period(struct query *query, struct period asked);
/* Chooses the buckets of one class for the window as it is, whether or not a row straddles an edge. */
int window_choose_pieces(struct query *query, enum hit_class class);
/*
 * Most windows end now, and then today's bucket is as exact as its hours. Only for a scan of buckets: they
 * know their first and last hit, and the counts of /proc/interrupts do not.
 */
int window_coarsen_end(struct query *query);
/*
 * Chooses the window's buckets anew, so that none crosses a multiple of the interval. That has to be a
 * multiple of every tier's span up to its own size, and is raised if only coarser tiers are left.
 */
int window_slice(struct query *query, uint64_t *interval_usec);
