// SPDX-License-Identifier: GPL-2.0-or-later
/* Status: what the daemon last recorded about itself, and the database's size. */
#pragma once

#include "common/query/context.h"

int query_status(struct query *query);
