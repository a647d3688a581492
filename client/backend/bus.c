// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/bus.h"

#include <fcntl.h>

#include "common/base/times.h"
#include "common/db/db.h"

/* A query over a year of history on a slow disk can outlast sd-bus's 25 seconds. */
#define CALL_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

static int fail_no_socket(int code, struct error *error)
{
	if (code == -EACCES)
		return fail(error, code, "access to %s is denied; run as ipid's user, or in its group",
			    wire_socket_path());
	return fail(error, -ENOTCONN,
		    "cannot reach ipid at %s, which " SOCKET_VARIABLE " names: %s; see its log, or read the "
		    "history with --db " DB_DEFAULT_PATH,
		    wire_socket_path(), strerror(-code));
}

static int fail_no_bus(int code, struct error *error)
{
	if (wire_socket_path())
		return fail_no_socket(code, error);
	return fail(error, -ENOTCONN,
		    "cannot reach the system bus: %s; start it and ipid with 'systemctl start dbus ipid', "
		    "or read the history with --db " DB_DEFAULT_PATH,
		    strerror(-code));
}

static int fail_mismatch(const char *method, struct error *error)
{
	return fail(error, -EPROTO,
		    "the running ipid does not answer %s as this ipictl expects; after an upgrade, run "
		    "'systemctl restart ipid'",
		    method);
}

static int fail_call(const char *method, const sd_bus_error *cause, int code, struct error *error)
{
	const char *text = cause->message ?: strerror(-code);

	if (sd_bus_error_has_name(cause, SD_BUS_ERROR_INVALID_ARGS))
		return fail(error, -EINVAL, "%s", text);
	if (sd_bus_error_has_names(cause, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER))
		return fail(error, -ESRCH,
			    "ipid is not running; start it with 'systemctl start ipid', or read the history "
			    "with --db " DB_DEFAULT_PATH);
	if (sd_bus_error_has_name(cause, SD_BUS_ERROR_ACCESS_DENIED))
		return fail(error, -EACCES,
			    "access denied; run as root, or join the group ipid with "
			    "'sudo usermod -aG ipid $USER' and log in again");
	if (sd_bus_error_has_names(cause, SD_BUS_ERROR_NO_REPLY, SD_BUS_ERROR_TIMEOUT))
		return fail(error, -ETIMEDOUT, "ipid did not answer; see %s",
			    wire_socket_path() ? "its log" : "'systemctl status ipid'");
	if (sd_bus_error_has_name(cause, SD_BUS_ERROR_LIMITS_EXCEEDED))
		return fail(error, -E2BIG, "%s", text);
	if (sd_bus_error_has_name(cause, SD_BUS_ERROR_UNKNOWN_METHOD))
		return fail_mismatch(method, error);
	if (code == -ECONNRESET || code == -ENOTCONN || code == -EPIPE)
		return fail_no_bus(code, error);
	return fail(error, -EIO, "ipid could not answer: %s; see %s", text,
		    wire_socket_path() ? "its log" : "'journalctl -u ipid'");
}

static int open_socket(const char *path, sd_bus **ret)
{
	AUTO(string) address = xstrdup("unix:path=");
	AUTO(bus) bus = NULL;
	int r;

	for (; *path; path++)
		append(&address, "%%%02x", (unsigned char)*path);
	if ((r = sd_bus_new(&bus)) < 0 || (r = sd_bus_set_address(bus, address)) < 0 ||
	    (r = sd_bus_start(bus)) < 0)
		return r;
	*ret = TAKE(bus);
	return 0;
}

int bus_connect(sd_bus **ret, struct error *error)
{
	int r = wire_socket_path() ? open_socket(wire_socket_path(), ret) : sd_bus_open_system(ret);

	if (r >= 0)
		r = sd_bus_set_method_call_timeout(*ret, CALL_TIMEOUT_USEC);
	return r < 0 ? fail_no_bus(r, error) : 0;
}

/* The bus leaves unknown values out. `all` is there whenever these belong to the coverage. */
static void restore_nulls(json_object *coverage)
{
	static const char *const keys[] = { "other_interruptions", "untraced_interrupts" };

	FOREACH (key, keys)
		if (json_get(coverage, "all")) {
			json_object *value = json_object_get(json_get(coverage, *key));

			json_object_object_del(coverage, *key);
			json_set(coverage, *key, value);
		}
}

static int read_answer(sd_bus_message *reply, bool has_rows, json_object **ret)
{
	AUTO(json) rows = NULL;
	AUTO(json) answer = NULL;

	if (sd_bus_message_has_signature(reply, has_rows ? "aa{sv}a{sv}" : "a{sv}") <= 0 ||
	    (has_rows && wire_read(reply, &rows) <= 0) || wire_read(reply, &answer) <= 0)
		return -EBADMSG;
	if (has_rows)
		json_set(answer, "rows", TAKE(rows));
	restore_nulls(json_get(answer, "coverage"));
	*ret = TAKE(answer);
	return 0;
}

static int call_method(sd_bus *bus, const char *method, json_object *keys, sd_bus_message **ret,
		       struct error *error)
{
	__attribute__((cleanup(sd_bus_error_free))) sd_bus_error cause = SD_BUS_ERROR_NULL;
	AUTO(bus_message) call = NULL;
	int r = sd_bus_message_new_method_call(bus, &call, BUS_NAME, BUS_PATH, BUS_INTERFACE, method);

	if (r >= 0 && keys)
		r = wire_append_object(call, keys);
	if (r >= 0)
		r = sd_bus_call(bus, call, 0, &cause, ret);
	return r < 0 ? fail_call(method, &cause, r, error) : 0;
}

int bus_ask(sd_bus *bus, const char *method, json_object *request, json_object **ret, struct error *error)
{
	AUTO(bus_message) reply = NULL;
	int r = call_method(bus, method, request, &reply, error);

	if (r < 0)
		return r;
	return read_answer(reply, request, ret) < 0 ? fail_mismatch(method, error) : 0;
}

int bus_tell(sd_bus *bus, const char *method, json_object *keys, struct error *error)
{
	return call_method(bus, method, keys, NULL, error);
}

int bus_ask_file(sd_bus *bus, const char *method, struct error *error)
{
	__attribute__((cleanup(sd_bus_error_free))) sd_bus_error cause = SD_BUS_ERROR_NULL;
	AUTO(bus_message) reply = NULL;
	int fd, r = sd_bus_call_method(bus, BUS_NAME, BUS_PATH, BUS_INTERFACE, method, &cause, &reply, NULL);

	if (r < 0)
		return fail_call(method, &cause, r, error);
	if (sd_bus_message_read(reply, "h", &fd) <= 0)
		return fail_mismatch(method, error);
	/* The message owns the one that it brought. */
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? fail(error, -EIO, "cannot keep the file that ipid sent: %m") : fd;
}
