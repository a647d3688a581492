// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/kvm_events.h"

#include <tracefs.h>

#include "daemon/source/tracefs/events.h"

bool kvm_events_exist(void)
{
	EVENT_SPEC_FOREACH (spec)
		if (spec->scope == SCOPE_GUESTS &&
		    !tracefs_event_file_exists(NULL, spec->system, spec->name, "enable"))
			return false;
	return true;
}

bool kvm_events_are_on(const struct instance *instance)
{
	EVENT_SPEC_FOREACH (spec)
		if (spec->scope == SCOPE_GUESTS && !traced_event_is_on(instance, spec))
			return false;
	return true;
}

int kvm_events_switch_on(struct instance *instance, struct error *error)
{
	int r = 0;

	EVENT_SPEC_FOREACH (spec) {
		AUTO(string) file = xasprintf("events/%s/%s/enable", spec->system, spec->name);

		if (r == 0 && spec->scope == SCOPE_GUESTS && !traced_event_is_on(instance, spec))
			r = instance_write(instance, file, "1", error);
	}
	return r;
}
