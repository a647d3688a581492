// SPDX-License-Identifier: GPL-2.0-or-later
/* How a gate ends. */
#pragma once

/* Also the exit status, as for a monitoring plugin. */
enum verdict {
	VERDICT_OK = 0,
	VERDICT_OVER = 2,
	VERDICT_UNKNOWN = 3,
};

static const struct {
	const char *key, *label;
} verdicts[] = {
	[VERDICT_OK] = { "ok", "OK" },
	[VERDICT_OVER] = { "over", "CRITICAL" },
	[VERDICT_UNKNOWN] = { "unknown", "UNKNOWN" },
};
