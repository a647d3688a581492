// SPDX-License-Identifier: GPL-2.0-or-later
/* The running machine as the analysis's host: symbols from kallsyms, tasks from /proc, and the names of pods.
 * None makes it wait.
 */
#pragma once

#include <uv.h>

#include "daemon/core/host.h"
#include "daemon/host/kallsyms.h"

struct machine;

/* It reads the symbols for the first time, on this thread. */
int machine_new(uv_loop_t *loop, struct machine **ret, struct error *error);
void machine_free(struct machine *machine);
struct host machine_host(struct machine *machine);
/* Valid until the loop runs. */
const struct kallsyms *machine_symbols(const struct machine *machine);
