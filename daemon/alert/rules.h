// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs hits past the rules, and decides which of them are worth an alert. */
#pragma once

#include "daemon/alert/alert.h"
#include "daemon/alert/mutes.h"
#include "daemon/core/hit.h"

struct rules;

struct rules *rules_new(unsigned int n_cpus, struct fates fates, struct alert_sink sink);
void rules_free(struct rules *rules);

/* The definitions stay the caller's, until the next call. A rule that keeps its name keeps its cooldowns. */
void rules_configure(struct rules *rules, const struct rule *definitions, size_t count);
/* Where no CPU is isolated, a user's rule for the isolated CPUs covers all that are watched. */
void rules_set_any_isolated(struct rules *rules, bool any_isolated);
/* What to add to a hit's time to get the wall clock's. */
void rules_set_clock_offset(struct rules *rules, int64_t offset_ns);
struct mutes *rules_mutes(struct rules *rules);

void rules_handle(struct rules *rules, const struct hit *hit, unsigned int news);
/* Judges the hits that waited for their task's fate, and reports what ended cooldowns held back. */
void rules_advance(struct rules *rules, uint64_t now_ns);
/* The same for all of both, as the daemon stops or the capture ends. */
void rules_flush(struct rules *rules, uint64_t now_ns);
/* Also forgets what it had worked out about names that may now be swept. */
void rules_mark_names(struct rules *rules);
