// SPDX-License-Identifier: GPL-2.0-or-later
/* Fits the compiled-in programs to the running kernel, and loads them. */
#pragma once

#include "daemon/host/kallsyms.h"
#include "daemon/source/bpf/objects.h"

/* Fills in all but the links. The memory is zeroed, and has `memory_bytes`. It sends IPIs. */
int loader_load(const struct kallsyms *symbols, unsigned int n_cpus, size_t memory_bytes,
		struct objects *objects, struct error *error);
