// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

/* A pod's name without what its controller adds: node-agent-7d9c5b6f48-x2k4p is node-agent. To be freed. */
char *workload_of_pod(const char *pod_name);
