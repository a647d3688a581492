// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the hits that are stored one by one. Counts never depend on it. */
#pragma once

#include "daemon/core/hit.h"

#define KEPT_PER_SENDER 200
#define KEPT_PER_MINUTE 20000

struct sampler;

struct sampler *sampler_new(void);
void sampler_free(struct sampler *sampler);

/* Hits come in time order; `usec` is on the stored clock. */
bool sampler_admits(struct sampler *sampler, const struct hit *hit, uint64_t usec);
