// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/silence.h"

static uint64_t wall_usec(const struct silence *silence, uint64_t time_ns)
{
	return (time_ns + (uint64_t)silence->clock_offset_ns) / NSEC_PER_USEC;
}

/* A capture whose clock starts at boot does not tell the time of day, so there a rule is always active. */
static bool is_active(struct silence *silence, const struct rule *rule, uint64_t usec)
{
	if (!rule->active.text || usec < WALL_CLOCK_MIN_USEC)
		return true;
	if (silence->minute != usec / USEC_PER_MINUTE) {
		silence->minute = usec / USEC_PER_MINUTE;
		silence->minute_of_week = minute_of_week(usec);
	}
	return schedule_has(&rule->active, silence->minute_of_week);
}

bool silence_is_muted(const struct silence *silence, const struct rule *rule, unsigned int cpu,
		      uint64_t time_ns)
{
	return mutes_cover(silence->mutes, rule->name, cpu, wall_usec(silence, time_ns));
}

bool silence_covers(struct silence *silence, const struct rule *rule, const struct hit *hit, uint64_t time_ns)
{
	if (rule->grace_ns && hit->resident.arrived_ns && time_ns < hit->resident.arrived_ns + rule->grace_ns)
		return true;
	return !is_active(silence, rule, wall_usec(silence, time_ns)) ||
	       silence_is_muted(silence, rule, hit->cpu, time_ns);
}
