// SPDX-License-Identifier: GPL-2.0-or-later
/* Events: single hits. */
#pragma once

#include "common/query/context.h"

int query_events(struct query *query);
