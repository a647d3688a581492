// SPDX-License-Identifier: GPL-2.0-or-later
/* One hit as queries see it, from the database or from the flight recorder. Times are on the stored clock. */
#pragma once

#include "common/model/measure.h"
#include "common/model/sender.h"

/* Stored hits have the id of their row, which rises in the order of storing. */
struct place {
	uint64_t time_ns, id;
};

/* The id of a stored stack, or the text of a recorded one. All zeroes if there is none. */
struct stack_ref {
	uint64_t id;
	const char *text;
};

struct single_hit {
	struct place place;
	unsigned int cpu, sender_cpu;
	/* 0 is unknown. */
	uint32_t pid, tid;
	struct stack_ref stack, user_stack;
	struct sender sender;
	/* The measures that are known, by MEASURE_BIT(). Any other is 0. */
	unsigned int measured;
	uint64_t ns[N_MEASURES];
	bool ipi, interrupt;
};

/* How much a stored hit is worth. The size cap takes the lowest first. */
enum single_worth {
	WORTH_ORDINARY,
	/* The slowest of its sender in a minute, or the neighbour of a stall or an alert. */
	WORTH_NOTABLE,
	/* The slowest of a bucket that is still stored. */
	WORTH_MAXIMUM,
};

static inline bool stack_is_known(struct stack_ref stack)
{
	return stack.id || stack.text;
}

static inline bool single_hit_has(const struct single_hit *hit, enum measure measure)
{
	return hit->measured & MEASURE_BIT(measure);
}

/* A sent hit's time is that of its send. It has the CPU only after its delay. */
static inline uint64_t single_hit_start_ns(const struct single_hit *hit)
{
	return hit->place.time_ns + hit->ns[MEASURE_DELAY];
}

static inline uint64_t single_hit_end_ns(const struct single_hit *hit)
{
	return single_hit_start_ns(hit) + MAX(hit->ns[MEASURE_ELAPSED], hit->ns[MEASURE_STOLEN]);
}

/* The same, of a row of `events`. */
#define SQL_HIT_END "(time_ns + ifnull(delay_ns, 0) + max(ifnull(elapsed_ns, 0), ifnull(stolen_ns, 0)))"
