// SPDX-License-Identifier: GPL-2.0-or-later
/* Other programs' tracing, for a remedy that has to name it. It is only ever read. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/json.h"

/* The folders of the instances that record on one of these CPUs. `root` is "" for this machine. */
json_object *trace_instances_on(const char *root, const struct cpuset *cpus);
