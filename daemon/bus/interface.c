// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/interface.h"

#include "common/base/text.h"
#include "common/query/query.h"
#include "daemon/core/log.h"

#define REQUEST_MAX_BYTES (64 << 10)

static const char *error_name(int code)
{
	switch (code) {
	case -EINVAL:
		return SD_BUS_ERROR_INVALID_ARGS;
	case -E2BIG:
		return SD_BUS_ERROR_LIMITS_EXCEEDED;
	case -EACCES:
		return SD_BUS_ERROR_ACCESS_DENIED;
	default:
		return SD_BUS_ERROR_FAILED;
	}
}

static void reply_with_error(sd_bus_message *call, int code, const char *text)
{
	char escaped[sizeof(struct error)];

	text_escape(escaped, sizeof(escaped), text, strlen(text));
	(void)sd_bus_reply_method_errorf(call, error_name(code), "%s", escaped);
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

static int reply_with_answer(sd_bus_message *call, json_object *answer, struct error *error)
{
	AUTO(bus_message) reply = NULL;
	int r;

	if ((r = sd_bus_message_new_method_return(call, &reply)) < 0 ||
	    (r = append_answer(reply, sd_bus_message_get_member(call), answer)) < 0 ||
	    (r = sd_bus_send(NULL, reply, NULL)) < 0)
		return fail(error, -EIO, "%s", strerror(-r));
	return 0;
}

static void send_answer(void *context, json_object *answer, int code, const struct error *error)
{
	struct call *call = context;
	struct error failure;
	int r;

	/* A file that the daemon may not open is not the caller's lack of rights. */
	if (!answer)
		reply_with_error(call->message, code == -EACCES ? -EIO : code, error->text);
	else if ((r = call_check_backlog(call, &failure)
			      ?: reply_with_answer(call->message, answer, &failure)) < 0)
		reply_with_error(call->message, r, failure.text);
	call_end(call);
}

static void submit_query(struct call *call)
{
	const struct monitor *monitor = call->context;
	const char *method = sd_bus_message_get_member(call->message);
	struct error error;
	int r = monitor->queries ? call_check_backlog(call, &error) : fail(&error, -ECANCELED, STOPPING);

	if (r < 0)
		send_answer(call, NULL, r, &error);
	else
		query_queue_submit(monitor->queries, call->uid, client_of(call->message),
				   streq(method, "Mark") ? NULL : method, call->keys, send_answer, call);
}

static void send_backup(void *context, int fd, const struct error *error)
{
	struct call *call = context;

	if (fd < 0) {
		send_answer(call, NULL, fd, error);
		return;
	}
	if (sd_bus_reply_method_return(call->message, "h", fd) < 0)
		reply_with_error(call->message, -EIO, "the bus does not take the copy's descriptor");
	call_end(call);
}

static void submit_backup(struct call *call)
{
	const struct monitor *monitor = call->context;
	struct error error;
	int r = monitor->queries ? call_check_backlog(call, &error) : fail(&error, -ECANCELED, STOPPING);

	if (r < 0)
		send_backup(call, r, &error);
	else
		backups_submit(monitor->backups, call->uid, client_of(call->message), send_backup, call);
}

static int change_rule(struct pipeline *pipeline, const struct call *call, struct error *error)
{
	const char *name;

	if (sd_bus_message_rewind(call->message, true) < 0 ||
	    sd_bus_message_read(call->message, "s", &name) < 0)
		return fail(error, -EINVAL, "the rule has no name");

	int r = pipeline_change_rule(pipeline, name, call->keys, error);

	if (r == 0)
		log_line(LOG_INFO, "The rule %s was %s over the bus.", name, call->keys ? "set" : "removed");
	return r;
}

static int change_mute(struct pipeline *pipeline, const struct call *call, struct error *error)
{
	uint64_t ns = json_number(call->keys, "duration_ns");
	int r = pipeline_mute(pipeline, call->keys, clock_ns(CLOCK_MONOTONIC), error);

	if (r == 0 && ns)
		log_line(LOG_INFO, "Alerts were muted for %s. See: ipictl mute", format_duration(ns).text);
	else if (r == 0)
		log_line(LOG_INFO, "A mute was ended early. See: ipictl mute");
	return r;
}

static void submit_change(struct call *call)
{
	const struct monitor *monitor = call->context;
	struct error error;
	int r;

	/* A looser policy must not let others silence alerts. */
	if (call->uid != 0)
		r = fail(&error, -EACCES, "only root may change or mute rules");
	else if (!monitor->queries)
		r = fail(&error, -ECANCELED, STOPPING);
	else if (streq(sd_bus_message_get_member(call->message), "Mute"))
		r = change_mute(monitor->pipeline, call, &error);
	else
		r = change_rule(monitor->pipeline, call, &error);
	if (r < 0)
		reply_with_error(call->message, r, error.text);
	else
		(void)sd_bus_reply_method_return(call->message, NULL);
	call_end(call);
}

/* The keys are the last argument. */
static int read_keys(sd_bus_message *message, json_object **ret, struct error *error)
{
	size_t room = REQUEST_MAX_BYTES;
	json_object *argument;
	int r;

	while ((r = wire_read_within(message, &room, &argument)) > 0)
		if (json_object_is_type(argument, json_type_object))
			*ret = argument;
		else
			json_object_put(argument);
	if (r == -E2BIG)
		return fail(error, r, "the call's arguments are larger than %d KiB", REQUEST_MAX_BYTES >> 10);
	return r < 0 ? fail(error, -EINVAL, "values are text, numbers, booleans or lists of text") : 0;
}

static int admit(sd_bus_message *message, struct monitor *monitor, void (*handle)(struct call *call))
{
	AUTO(json) keys = NULL;
	struct error error;
	int r = read_keys(message, &keys, &error);
	struct call call = { .message = message, .keys = keys, .handle = handle, .context = monitor };

	if (r < 0 || (r = callers_admit(monitor->callers, &call, &error)) < 0)
		reply_with_error(message, r, error.text);
	return 1;
}

static int on_query(sd_bus_message *message, void *monitor, UNUSED sd_bus_error *unused)
{
	return sd_bus_message_get_expect_reply(message) ? admit(message, monitor, submit_query) : 1;
}

static int on_backup(sd_bus_message *message, void *monitor, UNUSED sd_bus_error *unused)
{
	return sd_bus_message_get_expect_reply(message) ? admit(message, monitor, submit_backup) : 1;
}

static int on_rule_change(sd_bus_message *message, void *monitor, UNUSED sd_bus_error *unused)
{
	return admit(message, monitor, submit_change);
}

/* Who may query is for the bus policy to say. */
static const sd_bus_vtable other_members[] = {
	SD_BUS_METHOD_WITH_ARGS("Status", SD_BUS_NO_ARGS, SD_BUS_RESULT("a{sv}", status), on_query,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("Mark", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", time_usec), on_query,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("Backup", SD_BUS_NO_ARGS, SD_BUS_RESULT("h", database), on_backup,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("SetRule", SD_BUS_ARGS("s", name, "a{sv}", rule), SD_BUS_NO_RESULT,
				on_rule_change, SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("RemoveRule", SD_BUS_ARGS("s", name), SD_BUS_NO_RESULT, on_rule_change,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("Mute", SD_BUS_ARGS("a{sv}", mute), SD_BUS_NO_RESULT, on_rule_change,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_SIGNAL_WITH_ARGS("Alert", SD_BUS_ARGS("a{sv}", alert), 0),
	SD_BUS_VTABLE_END,
};

/* Each row of the query table is a method, with the same arguments. */
static sd_bus_vtable *make_vtable(void)
{
	static const sd_bus_vtable start = SD_BUS_VTABLE_START(0);
	static const sd_bus_vtable query = SD_BUS_METHOD_WITH_ARGS(
		NULL, SD_BUS_ARGS("a{sv}", query), SD_BUS_RESULT("aa{sv}", rows, "a{sv}", meta), on_query,
		SD_BUS_VTABLE_UNPRIVILEGED);
	size_t n_queries = 0;

	while (query_method_name(n_queries))
		n_queries++;

	sd_bus_vtable *vtable = NEW(sd_bus_vtable, 1 + n_queries + ARRAY_SIZE(other_members));

	vtable[0] = start;
	for (size_t i = 0; i < n_queries; i++) {
		vtable[1 + i] = query;
		vtable[1 + i].x.method.member = query_method_name(i);
	}
	memcpy(vtable + 1 + n_queries, other_members, sizeof(other_members));
	return vtable;
}

void monitor_init(struct monitor *monitor, uv_loop_t *loop, const char *database, struct commit_loop *beat,
		  struct pipeline *pipeline)
{
	*monitor = (struct monitor){ .queries = query_queue_new(loop, database, beat), .pipeline = pipeline };
	monitor->backups = backups_new(loop, database, monitor->queries);
}

void monitor_stop(struct monitor *monitor)
{
	query_queue_stop(monitor->queries);
	backups_stop(monitor->backups);
}

void monitor_clear(struct monitor *monitor)
{
	query_queue_free(TAKE(monitor->queries));
	backups_free(TAKE(monitor->backups));
}

struct bus_connection *bus_serve(uv_loop_t *loop, struct monitor *monitor, void (*settled)(void *context),
				 void *context)
{
	struct bus_connection *link = bus_connection_new(loop, make_vtable(), monitor, settled, context);

	monitor->callers = bus_connection_callers(link);
	return link;
}

void bus_serve_socket(uv_loop_t *loop, struct monitor *monitor, struct bus_socket *server)
{
	bus_socket_serve(server, loop, make_vtable(), monitor);
	monitor->callers = bus_socket_callers(server);
}

void bus_emit_alert(const struct bus_connection *link, const struct alert *alert)
{
	sd_bus *bus = bus_connection_get(link);
	AUTO(bus_message) signal = NULL;
	AUTO(json) row = alert_to_json(alert);

	if (bus && !bus_is_clogged(bus) &&
	    sd_bus_message_new_signal(bus, &signal, BUS_PATH, BUS_INTERFACE, "Alert") >= 0 &&
	    wire_append_object(signal, row) >= 0)
		(void)sd_bus_send(bus, signal, NULL);
}
