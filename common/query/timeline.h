// SPDX-License-Identifier: GPL-2.0-or-later
/* Histogram of time: the hits in each interval of a window, and how much of that interval was watched. */
#pragma once

#include "common/query/context.h"

int query_timeline(struct query *query);
