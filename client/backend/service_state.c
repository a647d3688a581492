// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/service_state.h"

#include <unistd.h>

#include "client/backend/bus.h"
#include "common/base/times.h"

#define SERVICE_WAIT_SECONDS 30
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

/*
 * Whether the service runs or is about to: it is starting, restarting, or waiting to be restarted after a
 * crash. Also true while it stops, which may be the first half of a restart. False without systemd.
 */
static bool service_is_expected(void)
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

/* A service that restarts finds its tracing as it left it, and a private daemon must not take that away. */
int service_ask(struct backend *backend, const char *method, json_object *request, json_object **ret,
		struct error *error)
{
	for (int seconds = 0; seconds < SERVICE_WAIT_SECONDS; seconds++) {
		int r = backend_ask(backend, method, request, ret, error);

		if (r != -ESRCH && r != -ENOTCONN)
			return r;
		if (r == -ENOTCONN || !service_is_expected())
			return fail(error, -ESRCH,
				    "ipid is not running; start it with 'systemctl start ipid', or run this "
				    "as root, "
				    "which starts one for the command");
		sleep(1);
	}
	return fail(error, -ETIMEDOUT,
		    "the service has not come onto the bus in %d s; see 'systemctl status ipid'",
		    SERVICE_WAIT_SECONDS);
}
