// SPDX-License-Identifier: GPL-2.0-or-later
/* Histogram: how the stolen times, delays or gaps of a window's hits are spread. */
#pragma once

#include "common/query/context.h"

int query_histogram(struct query *query);
