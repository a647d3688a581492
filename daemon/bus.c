// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus.h"

#include "common/text.h"

/* Signals that a stalled bus has not taken. Further ones are dropped. */
#define UNSENT_MESSAGES_MAX 1024

static void reply_with_error(sd_bus_message *call, int code, const char *text)
{
	const char *name = code == -EINVAL  ? SD_BUS_ERROR_INVALID_ARGS
			   : code == -E2BIG ? SD_BUS_ERROR_LIMITS_EXCEEDED
					    : SD_BUS_ERROR_FAILED;
	char escaped[sizeof(struct error)];

	text_escape(escaped, sizeof(escaped), text, strlen(text));
	(void)sd_bus_reply_method_errorf(call, name, "%s", escaped);
}

static int append_answer(sd_bus_message *reply, const char *method, json_object *answer)
{
	AUTO(json) rows = json_object_get(json_get(answer, "rows"));

	if (streq(method, "Mark"))
		return sd_bus_message_append(reply, "t", json_number(answer, "until_usec"));
	json_object_object_del(answer, "rows");

	int r = rows ? wire_append_rows(reply, rows) : 0;

	return r < 0 ? r : wire_append_object(reply, answer);
}

static void send_answer(void *context, json_object *answer, int code, const struct error *error)
{
	AUTO(bus_message) call = context;
	AUTO(bus_message) reply = NULL;
	int r;

	if (!answer)
		reply_with_error(call, code, error->text);
	else if ((r = sd_bus_message_new_method_return(call, &reply)) < 0 ||
		 (r = append_answer(reply, sd_bus_message_get_member(call), answer)) < 0 ||
		 (r = sd_bus_send(NULL, reply, NULL)) < 0)
		reply_with_error(call, -EIO, strerror(-r));
}

static int on_query(sd_bus_message *call, void *queries, sd_bus_error *error)
{
	const char *method = sd_bus_message_get_member(call);
	json_object *request = NULL;

	if (wire_read(call, &request) < 0)
		return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
					"a query's values have the types b, i, u, x, t, s or as");
	queries_submit(queries, sd_bus_message_get_sender(call), streq(method, "Mark") ? NULL : method,
		       request, send_answer, sd_bus_message_ref(call));
	return 1;
}

/* Who may call is for the bus policy to say. */
#define QUERY(name)                                                                                          \
	SD_BUS_METHOD_WITH_ARGS(name, SD_BUS_ARGS("a{sv}", query),                                           \
				SD_BUS_RESULT("aa{sv}", rows, "a{sv}", meta), on_query,                      \
				SD_BUS_VTABLE_UNPRIVILEGED)

const sd_bus_vtable monitor_vtable[] = {
	SD_BUS_VTABLE_START(0),
	QUERY("Top"),
	QUERY("Events"),
	QUERY("Why"),
	QUERY("Histogram"),
	QUERY("Cpus"),
	SD_BUS_METHOD_WITH_ARGS("Status", SD_BUS_NO_ARGS, SD_BUS_RESULT("a{sv}", status), on_query,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("Mark", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", time_usec), on_query,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_SIGNAL_WITH_ARGS("Alert", SD_BUS_ARGS("a{sv}", alert), 0),
	SD_BUS_VTABLE_END,
};

void bus_emit_alert(const struct bus_link *link, const struct alert *alert)
{
	sd_bus *bus = bus_link_get(link);
	AUTO(bus_message) signal = NULL;
	AUTO(json) row = alert_to_json(alert);
	uint64_t unsent;

	if (bus && sd_bus_get_n_queued_write(bus, &unsent) >= 0 && unsent < UNSENT_MESSAGES_MAX &&
	    sd_bus_message_new_signal(bus, &signal, BUS_PATH, BUS_INTERFACE, "Alert") >= 0 &&
	    wire_append_object(signal, row) >= 0)
		(void)sd_bus_send(bus, signal, NULL);
}
