// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of Why about work that still waits for its CPU. */
#pragma once

#include "common/query/context.h"

/* Sets `waiting` in the answer. It is empty for a window that ends before the records do. */
void waiting_add(struct query *query);
