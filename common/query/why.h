// SPDX-License-Identifier: GPL-2.0-or-later
/* Why: hits by cause, each with who is behind it, a typical stack, and what to change. */
#pragma once

#include "common/query/context.h"

int query_why(struct query *query);
