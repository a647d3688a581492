// SPDX-License-Identifier: GPL-2.0-or-later
/* The clocks on which a stall's time can be given. Each has a column NAME_ns in the table `clocks`. */
#pragma once

#include <time.h>

#include "common/base/util.h"

enum stall_clock_id {
	STALL_REALTIME,
	STALL_MONOTONIC,
	STALL_BOOTTIME,
	STALL_TAI,
	N_STALL_CLOCKS,
};

static const struct {
	const char *name;
	clockid_t id;
	/* Its times mean something else in each boot. */
	bool starts_at_boot;
} stall_clocks[N_STALL_CLOCKS] = {
	[STALL_REALTIME] = { "realtime", CLOCK_REALTIME, false },
	[STALL_MONOTONIC] = { "monotonic", CLOCK_MONOTONIC, true },
	[STALL_BOOTTIME] = { "boottime", CLOCK_BOOTTIME, true },
	[STALL_TAI] = { "tai", CLOCK_TAI, false },
};
