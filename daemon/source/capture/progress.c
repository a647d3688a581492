// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/progress.h"

#include <unistd.h>

#include "common/base/times.h"

#define QUIET_NS (500 * NSEC_PER_MSEC)
#define REDRAW_NS (100 * NSEC_PER_MSEC)
#define WIPE "\r\033[K"

static uint64_t next_draw_ns;
static bool is_drawn;

/* A job in the background must not write over the user's prompt. */
static bool has_terminal(void)
{
	return isatty(STDERR_FILENO) && !streq(getenv("TERM"), "dumb") &&
	       (tcgetpgrp(STDERR_FILENO) < 0 || tcgetpgrp(STDERR_FILENO) == getpgrp());
}

void progress_show(const char *doing, uint64_t done, uint64_t total)
{
	static const char full[] = "####################";
	const int width = sizeof(full) - 1;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!next_draw_ns)
		next_draw_ns = now_ns + QUIET_NS;
	if (now_ns < next_draw_ns)
		return;
	next_draw_ns = now_ns + REDRAW_NS;
	if (!has_terminal())
		return;

	int percent = total ? (int)(100.0 * (double)MIN(done, total) / (double)total) : 0;

	if (total)
		(void)fprintf(stderr, WIPE "%-9s [%-*.*s] %3d%%", doing, width, width * percent / 100, full,
			      percent);
	else
		(void)fprintf(stderr, WIPE "%-9s %" PRIu64 " MiB", doing, done >> 20);
	is_drawn = true;
}

void progress_end(void)
{
	if (is_drawn)
		(void)fputs(WIPE, stderr);
	is_drawn = false;
	next_draw_ns = 0;
}
