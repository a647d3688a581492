// SPDX-License-Identifier: GPL-2.0-or-later
/* The running machine as the analysis's host: symbols from kallsyms, tasks from /proc. */
#pragma once

#include "daemon/analysis/analysis.h"
#include "daemon/host/kallsyms.h"

struct machine;

int machine_new(struct machine **ret, struct error *error);
void machine_free(struct machine *machine);

struct host machine_host(struct machine *machine);
/* Valid until the first event is handled. */
const struct kallsyms *machine_symbols(const struct machine *machine);
/* Introduces every task that exists now. */
void machine_list_tasks(struct analysis *analysis);
