// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Times for which root has silenced rules. They go by the wall clock, so that they outlast a restart. Those
 * that are over stay on record while there is room, for answers to tell why they have no alerts.
 */
#pragma once

#include "daemon/config/rule.h"

#define MUTES_MAX 64

struct mutes;

struct mutes *mutes_new(unsigned int n_cpus);
void mutes_free(struct mutes *mutes);

/*
 * `keys` are those of the bus's Mute, and `rules` the ones in force. It takes the place of a mute of the same
 * rules and CPUs. A duration of 0 only ends that; or, with neither rules nor CPUs, all mutes.
 */
int mutes_change(struct mutes *mutes, json_object *keys, const struct rule *rules, size_t n_rules,
		 uint64_t now_usec, struct error *error);
bool mutes_cover(const struct mutes *mutes, const char *rule, unsigned int cpu, uint64_t usec);

/* A list with `rule`, `cpus`, `since_usec` and `until_usec` for each. The first two are absent for all. */
json_object *mutes_describe(const struct mutes *mutes);
/* From such a list, or NULL. */
void mutes_restore(struct mutes *mutes, json_object *list);
