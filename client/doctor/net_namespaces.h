// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The receive queues of other network namespaces. A sysfs shows the devices of the namespace that mounted
 * it, and unmounting one sends IPIs. So only a sysfs that some process has already is read, as a container's.
 */
#pragma once

#include "common/base/cpuset.h"

/* `queue` is such as "eth0/queues/rx-0", and `pid` is a process of its namespace. */
typedef void queue_visitor(void *context, unsigned int pid, const char *queue, const struct cpuset *rps_cpus);

/* `root` is as in host_state.h. Returns false if there are, or may be, namespaces that it cannot see into. */
bool net_namespaces_visit(const char *root, queue_visitor *visit, void *context);
