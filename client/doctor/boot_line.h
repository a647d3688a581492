// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's parameters that matter to isolation: as they are, and as fixes would have them. */
#pragma once

#include "client/doctor/host_state.h"

/* An object with the value of each parameter that the machine has, or null for one without a value. */
json_object *boot_line_read(const struct host_state *host, struct finding *finding);
/* The CPUs in a parameter's value, without the flags that isolcpus= puts first. */
struct cpuset boot_line_cpus(const struct host_state *host, json_object *line, const char *name);
/* Takes in NAME=VALUE. The lists and flags of isolation are added to, and any other value is replaced. */
void boot_line_merge(const struct host_state *host, json_object *line, const char *parameter);
/* The parameters with blanks between them. To be freed. */
char *boot_line_format(json_object *line);
