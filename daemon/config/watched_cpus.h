// SPDX-License-Identifier: GPL-2.0-or-later
/* Which CPUs ipid watches, given the machine and the config. */
#pragma once

#include "common/machine/topology.h"
#include "daemon/config/config.h"

/* Fills in what topology_read() leaves out. */
void topology_apply_config(struct topology *topology, const struct config *config);
