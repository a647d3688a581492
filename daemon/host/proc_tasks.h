// SPDX-License-Identifier: GPL-2.0-or-later
/* What /proc says of tasks. Reading it can wait for a lock of the kernel's, so it is not for the loop. */
#pragma once

#include "daemon/core/host.h"

/* Comes first. Fails in a container from which the host's tasks cannot be named rightly. */
int proc_check_namespaces(struct error *error);
/* False if the task is gone. */
bool proc_describe_task(uint32_t tid, struct task_facts *facts);
/* Visits every task that exists now. */
void proc_list_tasks(task_visitor *visit, void *context);
/* As `cgroup_hierarchy` in struct host. */
uint32_t proc_cgroup_hierarchy(void);
