// SPDX-License-Identifier: GPL-2.0-or-later
/* Cpus: each CPU's state, and its IPIs as ipid and as the kernel counted them. */
#pragma once

#include "common/query/context.h"

int query_cpus(struct query *query);
