// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/service_state.h"

#include "client/backend/bus.h"
#include "common/base/times.h"

#define SYSTEMD_TIMEOUT_USEC (25 * USEC_PER_SEC)

/* One call gives the state and the job of the same moment; two properties could fall around a change. */
static int ask_systemd(sd_bus *bus, sd_bus_message **ret)
{
	AUTO(bus_message) call = NULL;
	int r = sd_bus_message_new_method_call(bus, &call, "org.freedesktop.systemd1",
					       "/org/freedesktop/systemd1",
					       "org.freedesktop.systemd1.Manager", "ListUnitsByNames");

	if (r < 0 || (r = sd_bus_message_set_auto_start(call, false)) < 0 ||
	    (r = sd_bus_message_append(call, "as", 1, "ipid.service")) < 0)
		return r;
	return sd_bus_call(bus, call, SYSTEMD_TIMEOUT_USEC, NULL, ret);
}

bool service_is_expected(void)
{
	AUTO(bus) bus = NULL;
	AUTO(bus_message) reply = NULL;
	struct error ignored;
	const char *state;
	uint32_t job;

	if (bus_connect(&bus, &ignored) < 0 || ask_systemd(bus, &reply) < 0 ||
	    sd_bus_message_enter_container(reply, 'a', "(ssssssouso)") <= 0 ||
	    sd_bus_message_read(reply, "(ssssssouso)", NULL, NULL, NULL, &state, NULL, NULL, NULL, &job, NULL,
				NULL) <= 0)
		return false;
	/* Between the halves of a restart the unit is inactive, and has a job. */
	return job != 0 || !(streq(state, "inactive") || streq(state, "failed"));
}
