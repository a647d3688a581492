// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens a process's files for the parser, as that process sees them. Each returns a descriptor or -1. */
#pragma once

#include "unwinder/messages.h"
#include "unwinder/processes.h"

/* The very file that is mapped, even if it has been deleted or replaced. */
int files_open_mapped(const struct process *process, const struct mapping *mapping);
int files_open_debug(const struct process *process, const struct mapping *mapping,
		     const struct question *question);
/* /tmp/perf-PID.map, if it is the process's own. */
int files_open_jit_map(const struct process *process);
/* The last part of the mapping's path. To be freed. */
char *files_name(const struct mapping *mapping);
