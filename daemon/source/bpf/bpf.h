// SPDX-License-Identifier: GPL-2.0-or-later
/* The live source whose programs decide in the kernel what is worth a record. */
#pragma once

#include "daemon/source/source.h"

/*
 * Locks out a second daemon, and makes the checks that send no IPI. Its start() can still fail, and then
 * leaves nothing behind.
 */
int source_open_bpf(unsigned int n_cpus, struct source **ret, struct error *error);

/* Fails if the programs that run have a layout that this version does not know. */
int source_check_bpf_layout(unsigned int n_cpus, struct error *error);

/* Whether an earlier ipid has left its programs; and removes them. The caller holds the lock. */
bool source_left_bpf(void);
int source_clean_up_bpf(struct error *error);
