// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies all hits around a stall that was explained, or around an alert, from the flight recorder to a batch.
 */
#pragma once

#include "common/base/names.h"
#include "daemon/rollup/batch.h"
#include "daemon/rollup/flight_recorder.h"

/* On either side of what was asked for. */
#define NEIGHBOURHOOD_NS NSEC_PER_MSEC
#define NEIGHBOURHOODS_WAITING_MAX 4096
#define NEIGHBOURS_MAX 1024
#define NEIGHBOURS_PER_MINUTE 20000

struct neighbours;
struct neighbours *neighbours_new(struct flight_recorder *recorder, struct names *names);
void neighbours_free(struct neighbours *neighbours);

/* One that is past a limit is not stored, and later reads as not kept. */
void neighbours_want(struct neighbours *neighbours, const struct cpu_period *period);
/* Takes up to `most` of the periods that ended by `settled_ns`, before which every hit is recorded. */
void neighbours_store(struct neighbours *neighbours, struct batch *batch, uint64_t settled_ns, size_t most);
/* No hit follows: periods that end later are cut short. */
void neighbours_store_rest(struct neighbours *neighbours, struct batch *batch, uint64_t end_ns);
