// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps one event's filter and stack trigger fit for the watched CPUs, without interrupting any CPU.
 *
 * Nothing is written that the kernel has already. Where a change would send IPIs (grace_period.h), a filter
 * that lets enough through stays, and a new one lets every CPU through, so that it never has to change. The
 * analysis drops the rest.
 */
#pragma once

#include "daemon/source/tracefs/filters.h"
#include "daemon/source/tracefs/instance.h"

struct aimed_event {
	struct instance *instance;
	char *filter_file, *trigger_file;
	struct event_use *uses;
	size_t n_uses;
	/* The filter that it should have, or NULL. */
	char *filter;
};

/* What the kernel has, or NULL for none. */
char *aiming_read_filter(const struct aimed_event *event);
/* Returns 1 if it had to replace a filter although that is not silent. */
int aiming_set_filter(struct aimed_event *event, const struct filter_cpus *cpus, bool changes_are_silent,
		      struct error *error);
/* After someone else has changed it. */
int aiming_restore_filter(const struct aimed_event *event, struct error *error);
/* NULL is for no stacks. Returns 1 if a trigger stays that leaves out some of the CPUs. */
int aiming_set_trigger(const struct aimed_event *event, const struct cpuset *watched, uint64_t queue_handler,
		       bool changes_are_silent, struct error *error);
