// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus.h"

#include "common/text.h"
#include "daemon/log.h"

/* Signals that a stalled bus has not taken. Further ones are dropped. */
#define UNSENT_MESSAGES_MAX 1024
#define STOPPING "ipid is stopping; ask again"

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

static int on_query(sd_bus_message *call, void *userdata, sd_bus_error *error)
{
	const struct monitor *monitor = userdata;
	const char *method = sd_bus_message_get_member(call);
	json_object *request = NULL;

	if (!monitor->queries)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, STOPPING);
	if (wire_read(call, &request) < 0)
		return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
					"a query's values are text, numbers, booleans or lists of text");
	queries_submit(monitor->queries, sd_bus_message_get_sender(call),
		       streq(method, "Mark") ? NULL : method, request, send_answer, sd_bus_message_ref(call));
	return 1;
}

struct rule_change {
	const struct monitor *monitor;
	sd_bus_message *call;
};

static int change_rule(const struct monitor *monitor, sd_bus_message *call, struct error *error)
{
	AUTO(json) keys = NULL;
	const char *name;

	if (!monitor->queries)
		return fail(error, -ECANCELED, STOPPING);
	if (sd_bus_message_rewind(call, true) < 0 || sd_bus_message_read(call, "s", &name) < 0 ||
	    wire_read(call, &keys) < 0)
		return fail(error, -EINVAL, "a rule's values are text, numbers, booleans or lists of text");

	int r = pipeline_change_rule(monitor->pipeline, name, keys, error);

	if (r == 0)
		log_line(LOG_INFO, "The rule %s was %s over the bus.", name, keys ? "set" : "removed");
	return r;
}

static int on_caller_known(sd_bus_message *reply, void *userdata, UNUSED sd_bus_error *unused)
{
	AUTO(memory) owned = userdata;
	const struct rule_change *change = owned;
	AUTO(bus_message) call = change->call;
	struct error error;
	uint32_t uid;
	int r;

	if (sd_bus_message_read(reply, "u", &uid) <= 0 || uid != 0)
		(void)sd_bus_reply_method_errorf(call, SD_BUS_ERROR_ACCESS_DENIED,
						 "only root may change rules");
	else if ((r = change_rule(change->monitor, call, &error)) < 0)
		reply_with_error(call, r, error.text);
	else
		(void)sd_bus_reply_method_return(call, NULL);
	return 0;
}

/* A looser policy must not let others silence alerts. sd-bus's own check would make the loop wait. */
static int on_rule_change(sd_bus_message *call, void *monitor, UNUSED sd_bus_error *unused)
{
	struct rule_change *change = NEW(struct rule_change, 1);
	int r = sd_bus_call_method_async(sd_bus_message_get_bus(call), NULL, "org.freedesktop.DBus",
					 "/org/freedesktop/DBus", "org.freedesktop.DBus",
					 "GetConnectionUnixUser", on_caller_known, change, "s",
					 sd_bus_message_get_sender(call));

	if (r < 0) {
		free(change);
		return r;
	}
	*change = (struct rule_change){ monitor, sd_bus_message_ref(call) };
	return 1;
}

/* Who may query is for the bus policy to say. */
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
	QUERY("Alerts"),
	QUERY("Rules"),
	SD_BUS_METHOD_WITH_ARGS("Status", SD_BUS_NO_ARGS, SD_BUS_RESULT("a{sv}", status), on_query,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("Mark", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", time_usec), on_query,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("SetRule", SD_BUS_ARGS("s", name, "a{sv}", rule), SD_BUS_NO_RESULT,
				on_rule_change, SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("RemoveRule", SD_BUS_ARGS("s", name), SD_BUS_NO_RESULT, on_rule_change,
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
