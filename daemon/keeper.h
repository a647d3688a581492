// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the hits that are stored one by one. Counts never depend on it. */
#pragma once

#include "daemon/hit.h"

#define KEPT_PER_SENDER 200
#define KEPT_PER_MINUTE 20000

struct keeper;

struct keeper *keeper_new(void);
void keeper_free(struct keeper *keeper);

/* Hits come in time order; `usec` is on the stored clock. */
bool keeper_admits(struct keeper *keeper, const struct hit *hit, uint64_t usec);
