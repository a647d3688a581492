// SPDX-License-Identifier: GPL-2.0-or-later
/* When each task came to the watched CPU that it is on, and whether it sleeps there. */
#pragma once

#include "daemon/analysis/tasks.h"
#include "daemon/core/hit.h"

/* Returns the state in which the task that gets the CPU had left it, or STAY_NONE if it is new there. */
enum stay_state stays_switch(struct tasks *tasks, const struct event *event);
void stays_migrate(struct tasks *tasks, const struct event *event);

/* For both, the hit has its CPU already. */
void hit_set_resident(struct hit *hit, const struct tasks *tasks, const struct task *task);
void hit_set_victim(struct hit *hit, struct tasks *tasks, uint32_t tid);
