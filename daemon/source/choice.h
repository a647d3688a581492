// SPDX-License-Identifier: GPL-2.0-or-later
/* Which live source runs: the one that an earlier daemon left, or else the best that Source= allows. */
#pragma once

#include "daemon/source/source.h"

/* Locks out a second daemon. It sends no IPI. */
int source_open(enum source_choice choice, unsigned int n_cpus, struct source **ret, struct error *error);
/*
 * Starts a source that found nothing to adopt. If that fails and Source= allows another, it takes the place
 * of `*source`, which is NULL if that one cannot even be opened.
 */
int source_start_afresh(const struct source_setup *setup, unsigned int n_cpus, struct source **source,
			struct error *error);
/* Fails if this program could not take over the running tracing without loading its own. */
int source_check_adoptable(unsigned int n_cpus, struct error *error);
/* Removes what a killed ipid left, of either source. */
int source_clean_up(struct error *error);
