// SPDX-License-Identifier: GPL-2.0-or-later
/* The live source that reads a private tracefs instance. */
#pragma once

#include "daemon/source/source.h"

/* Finds tracefs, locks out a second daemon and chooses the dialect. It sends no IPI. */
int source_open_tracefs(unsigned int n_cpus, struct source **ret, struct error *error);
/* Removes what a killed ipid left. */
int source_clean_up_tracefs(struct error *error);
