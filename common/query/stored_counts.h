// SPDX-License-Identifier: GPL-2.0-or-later
/* Counters from a file: the series that the daemon keeps in memory, made from what is stored. */
#pragma once

#include "common/query/context.h"

int query_counters(struct query *query);
