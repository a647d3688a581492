// SPDX-License-Identifier: GPL-2.0-or-later
/* The live source that reads a private tracefs instance. */
#pragma once

#include "daemon/source/source.h"
#include "daemon/source/tracefs/instance.h"

/* Finds tracefs, locks out a second daemon and chooses the dialect. It sends no IPI. */
int source_open_tracefs(unsigned int n_cpus, struct source **ret, struct error *error);
/* Whether an earlier ipid has left its instance; and removes that, under the lock. */
bool source_left_tracefs(void);
int source_clean_up_tracefs(struct instance *instance, struct error *error);
