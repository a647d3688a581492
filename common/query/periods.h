// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether the hits of a cause come at regular times, on the CPU that it hit most. */
#pragma once

#include "common/model/totals.h"

struct periods;

struct periods *periods_new(void);
void periods_free(struct periods *periods);
DEFINE_AUTO(periods, periods_free);

/* Causes are interned. All totals come first, and then the single hits in the order of their times. */
void periods_add_totals(struct periods *periods, const char *cause, unsigned int cpu,
			const struct totals *totals);
void periods_add_hit(struct periods *periods, const char *cause, unsigned int cpu, uint64_t time_ns);
/* In nanoseconds; 0 if they are not regular, or too few to tell. */
uint64_t periods_find(struct periods *periods, const char *cause);
