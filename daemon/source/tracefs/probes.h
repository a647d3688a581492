// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kprobes that stand in for send events on an unpatched x86-64 kernel. Their definitions are global
 * and outlive the instance, so they have to be removed one by one.
 */
#pragma once

#include "common/base/util.h"

/* Keeps those that an earlier ipid left. Defining a probe does not arm it, so it sends no IPI. */
int probes_define(const char *tracefs, unsigned int n_cpus, struct error *error);
/* Fails while an instance has one enabled. */
int probes_remove(const char *tracefs, struct error *error);
