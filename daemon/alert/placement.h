// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether a hit is part of placing a task on its CPU, or of ending it.
 * That a task is ending shows only afterwards, so the verdict can take PLACEMENT_NS.
 */
#pragma once

#include "daemon/core/hit.h"

enum placement {
	PLACEMENT_NO,
	PLACEMENT_YES,
	PLACEMENT_UNDECIDED,
};

/* Beside the scheduler's hits, the only ones that can be. */
bool placement_can_bring(const struct hit *hit);
/* For a hit of either sort, by what is known at `now_ns`. */
enum placement placement_judge(const struct hit *hit, const struct fates *fates, uint64_t now_ns);
