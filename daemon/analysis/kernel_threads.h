// SPDX-License-Identifier: GPL-2.0-or-later
/* Which tasks are the kernel's own. */
#pragma once

#include "daemon/analysis/tasks.h"

bool is_kernel_thread(const struct host *host, const struct task *task);
/* One that runs on a CPU for that CPU's own sake, as a kworker does. */
bool is_kernel_helper(const struct host *host, const struct task *task);
