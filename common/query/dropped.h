// SPDX-License-Identifier: GPL-2.0-or-later
/* What was dropped to save room must not read as a zero that can be trusted. */
#pragma once

#include "common/query/context.h"

/* After coverage_add(): marks an answer that may lack rows because detail was dropped to save room. */
void dropped_add_notes(struct query *query, const char *method);
