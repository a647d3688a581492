// SPDX-License-Identifier: GPL-2.0-or-later
/* The times of the week at which a rule is active, as in "Mon-Fri 09:00-17:30". */
#pragma once

#include "common/base/util.h"

#define MINUTES_PER_DAY (24 * 60)
#define MINUTES_PER_WEEK (7 * MINUTES_PER_DAY)
#define SCHEDULE_TEXT_MAX 1024

/* Zeroed, it is always. */
struct schedule {
	/* As it was written. */
	char *text;
	uint8_t minutes[MINUTES_PER_WEEK / 8];
};

/* Adds to the earlier times. An empty text, or "always", clears them. A failure changes nothing. */
int schedule_add(struct schedule *schedule, const char *text, struct error *error);
void schedule_clear(struct schedule *schedule);

/* Counted from the start of Monday, in local time. */
unsigned int minute_of_week(uint64_t usec);
bool schedule_has(const struct schedule *schedule, unsigned int minute);
