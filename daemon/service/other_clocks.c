// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/other_clocks.h"

#include <stdio.h>
#include <string.h>

void other_clocks_init(struct other_clocks *clocks)
{
	AUTO(string) boot_id = read_file("/proc/sys/kernel/random/boot_id", 64);

	(void)snprintf(clocks->boot_id, sizeof(clocks->boot_id), "%s", boot_id ?: "");
}

static bool was_set(struct clock_difference before, struct clock_difference now)
{
	return (uint64_t)llabs(now.ns - before.ns) > before.error_ns + now.error_ns + NSEC_PER_USEC;
}

void other_clocks_follow(struct other_clocks *clocks, struct pipeline *pipeline, int64_t stored_offset_ns,
			 uint64_t since_ns)
{
	struct clock_offsets row = { .start_ns = since_ns + (uint64_t)stored_offset_ns };
	bool has_news = !clocks->has_recorded || clocks->stored_offset_ns != stored_offset_ns;

	for (enum stall_clock_id which = 0; which < N_STALL_CLOCKS; which++) {
		struct clock_difference now = clock_less_monotonic(stall_clocks[which].id);

		if (!clocks->has_recorded || was_set(clocks->differences[which], now)) {
			/* Two readings of one offset differ a little, which would move the time that was
			 * asked. */
			if (which == STALL_REALTIME &&
			    !was_set((struct clock_difference){ .ns = stored_offset_ns,
								.error_ns = now.error_ns },
				     now))
				now.ns = stored_offset_ns;
			clocks->differences[which] = now;
			has_news = true;
		}
		row.to_stored_ns[which] = stored_offset_ns - clocks->differences[which].ns;
	}
	clocks->has_recorded = true;
	clocks->stored_offset_ns = stored_offset_ns;
	memcpy(row.boot_id, clocks->boot_id, sizeof(row.boot_id));
	if (has_news)
		batch_add_clock_offsets(pipeline_batch(pipeline), &row);
}
