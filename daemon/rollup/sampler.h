// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the hits that are stored one by one. Counts never depend on it. */
#pragma once

#include "daemon/core/hit.h"

#define KEPT_PER_SENDER 200
/* Sent hits share the first. Each local kind has the second to itself. */
#define KEPT_PER_MINUTE 20000
#define KEPT_PER_LOCAL_KIND 3000

struct sampler;

struct sampler *sampler_new(enum hit_class class);
void sampler_free(struct sampler *sampler);

/* Takes hits in the order of their reports; `usec` is the hit's time on the stored clock. */
bool sampler_admits(struct sampler *sampler, const struct hit *hit, uint64_t usec);
