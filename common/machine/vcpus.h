// SPDX-License-Identifier: GPL-2.0-or-later
/* The threads that run virtual CPUs, by the names that their monitors give them. */
#pragma once

#include "common/base/cpuset.h"

/* The 3 of "CPU 3/KVM", "fc_vcpu 3" and the like; or -1 for any other name. */
int vcpu_number_in_name(const char *comm);
/* The CPUs that are the only one of such a thread. It can wait. */
struct cpuset vcpus_find_pinned(void);
