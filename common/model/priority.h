// SPDX-License-Identifier: GPL-2.0-or-later
/* The journal's priorities, LOG_WARNING and its kin, by name. */
#pragma once

#include "common/base/util.h"

int priority_parse(const char *text, int *ret, struct error *error);
/* NULL for a number that is no priority. */
const char *priority_name(int priority);
