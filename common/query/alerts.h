// SPDX-License-Identifier: GPL-2.0-or-later
/* Alerts: what the rules raised. */
#pragma once

#include "common/query/context.h"

int query_alerts(struct query *query);
