// SPDX-License-Identifier: GPL-2.0-or-later
/* Noise: for each CPU, all that interrupted it, by kind. */
#pragma once

#include "common/query/context.h"

int query_noise(struct query *query);
