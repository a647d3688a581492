// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * dbus-daemon charges a message to its sender until the receiver has read it, and stops reading from a
 * sender that has 127 MiB out. So one client that never reads could cut ipid off from all. Hence the bus is
 * asked for a client's backlog after each answer. dbus-broker does not tell, and need not: it disconnects
 * such a client.
 *
 * A caller is kept while it has an open call, a check under way or a backlog.
 */
#include "daemon/bus/callers.h"

#include <sys/socket.h>

#include "daemon/core/loop.h"

#define CALLERS_MAX 4096
#define CALLS_PER_CALLER_MAX 16
/* Past it a connection may have only one open call. */
#define UNIDENTIFIED_MAX 256
/* Past these a call is refused. Refusals pile up too, so past twice these it gets no reply. */
#define UNREAD_MAX_BYTES (UINT64_C(4) << 20)
#define UNREAD_PER_USER_MAX_BYTES (UINT64_C(16) << 20)
#define UNSENT_MESSAGES_MAX 65536
#define RECHECK_MS 1000
#define UNKNOWN_UID UINT32_MAX
#define DRIVER "org.freedesktop.DBus"
#define DRIVER_PATH "/org/freedesktop/DBus"

struct caller {
	LIST_ENTRY(caller) link;
	struct callers *callers;
	/* NULL once its bus is gone. */
	char *name;
	uint32_t uid;
	size_t n_calls;
	uint64_t unread_bytes;
	sd_bus_slot *check;
	/* An answer went out behind the check that is under way. */
	bool check_is_stale;
};

struct callers {
	sd_bus *bus;
	LIST_HEAD(, caller) all;
	LIST_HEAD(, call) unidentified;
	size_t count, n_unidentified;
	struct timer *recheck;
};

bool bus_is_clogged(sd_bus *bus)
{
	uint64_t unsent;

	return sd_bus_get_n_queued_write(bus, &unsent) < 0 || unsent >= UNSENT_MESSAGES_MAX;
}

const char *client_of(sd_bus_message *message)
{
	sd_bus *bus = sd_bus_message_get_bus(message);
	const char *name = sd_bus_message_get_sender(message);

	/* With no bus between them, the sender in a message is the client's own word. */
	if (sd_bus_is_server(bus) > 0)
		(void)sd_bus_get_description(bus, &name);
	return name ?: "";
}

static struct caller *find_or_add(struct callers *callers, const char *name)
{
	struct caller *caller;

	LIST_FOREACH (caller, &callers->all, link)
		if (streq(caller->name, name))
			return caller;
	if (callers->count == CALLERS_MAX)
		return NULL;
	caller = NEW(struct caller, 1);
	*caller = (struct caller){ .callers = callers, .name = xstrdup(name), .uid = UNKNOWN_UID };
	LIST_INSERT_HEAD(&callers->all, caller, link);
	callers->count++;
	return caller;
}

static void drop_if_idle(struct caller *caller)
{
	if (caller->n_calls || caller->check || caller->unread_bytes)
		return;
	LIST_REMOVE(caller, link);
	caller->callers->count--;
	free(caller->name);
	free(caller);
}

static int on_backlog(sd_bus_message *reply, void *userdata, sd_bus_error *unused);

static void check_backlog(struct caller *caller)
{
	caller->check_is_stale = caller->check;
	if (caller->callers->bus && caller->name && !caller->check &&
	    sd_bus_call_method_async(caller->callers->bus, &caller->check, DRIVER, DRIVER_PATH,
				     DRIVER ".Debug.Stats", "GetConnectionStats", on_backlog, caller, "s",
				     caller->name) < 0)
		caller->unread_bytes = 0;
}

static void on_recheck(void *context)
{
	struct callers *callers = context;

	for (struct caller *caller = LIST_FIRST(&callers->all), *next; caller; caller = next) {
		next = LIST_NEXT(caller, link);
		if (caller->unread_bytes)
			check_backlog(caller);
		drop_if_idle(caller);
	}
}

static int on_backlog(sd_bus_message *reply, void *userdata, UNUSED sd_bus_error *unused)
{
	struct caller *caller = userdata;
	struct timer *recheck = caller->callers->recheck;
	AUTO(json) stats = NULL;

	sd_bus_slot_unref(TAKE(caller->check));
	if (!sd_bus_message_is_method_error(reply, NULL))
		(void)wire_read(reply, &stats);
	caller->unread_bytes = json_number(stats, "OutgoingBytes");
	if (caller->check_is_stale)
		check_backlog(caller);
	if (caller->unread_bytes && !timer_is_running(recheck))
		timer_start(recheck, RECHECK_MS);
	drop_if_idle(caller);
	return 0;
}

static bool is_behind(const struct caller *caller, uint64_t times)
{
	const struct caller *other;
	uint64_t of_user = 0;

	LIST_FOREACH (other, &caller->callers->all, link)
		of_user += other->uid == caller->uid ? other->unread_bytes : 0;
	return caller->unread_bytes > times * UNREAD_MAX_BYTES || of_user > times * UNREAD_PER_USER_MAX_BYTES;
}

int call_check_backlog(const struct call *call, struct error *error)
{
	if (!is_behind(call->caller, 1))
		return 0;
	return fail(error, -E2BIG,
		    "earlier answers are still unread (over %" PRIu64 " MiB for a connection, or %" PRIu64
		    " MiB for a user); read them, or end the client that is stuck",
		    UNREAD_MAX_BYTES >> 20, UNREAD_PER_USER_MAX_BYTES >> 20);
}

/* It also sees the calls that sd-bus answers by itself, such as Introspect. 1 drops the message. */
static int on_message(sd_bus_message *message, void *userdata, UNUSED sd_bus_error *unused)
{
	struct callers *callers = userdata;

	if (!sd_bus_message_is_method_call(message, NULL, NULL))
		return 0;
	if (bus_is_clogged(callers->bus))
		return 1;

	struct caller *caller = find_or_add(callers, client_of(message));

	if (!caller)
		return 0;

	bool is_ignored = caller->unread_bytes && is_behind(caller, 2);

	check_backlog(caller);
	drop_if_idle(caller);
	return is_ignored;
}

static void end_lookup(struct call *call)
{
	sd_bus_slot_unref(TAKE(call->lookup));
	LIST_REMOVE(call, link);
	call->caller->callers->n_unidentified--;
}

void call_end(struct call *call)
{
	struct caller *caller = call->caller;

	sd_bus_message_unref(call->message);
	json_object_put(call->keys);
	free(call);
	caller->n_calls--;
	check_backlog(caller);
	drop_if_idle(caller);
}

static int on_uid(sd_bus_message *reply, void *userdata, UNUSED sd_bus_error *unused)
{
	struct call *call = userdata;

	end_lookup(call);
	if (sd_bus_message_is_method_error(reply, NULL) || sd_bus_message_read(reply, "u", &call->uid) <= 0) {
		(void)sd_bus_reply_method_errorf(call->message, SD_BUS_ERROR_FAILED,
						 "the bus does not say who is calling");
		call_end(call);
		return 0;
	}
	call->caller->uid = call->uid;
	call->handle(call);
	return 0;
}

static struct call *copy_call(const struct call *call, struct caller *caller)
{
	struct call *copy = NEW(struct call, 1);

	*copy = *call;
	sd_bus_message_ref(copy->message);
	json_object_get(copy->keys);
	copy->caller = caller;
	caller->n_calls++;
	return copy;
}

static void handle_direct_call(struct call *call)
{
	int fd = sd_bus_get_fd(sd_bus_message_get_bus(call->message));
	struct ucred peer;
	socklen_t size = sizeof(peer);

	call->uid = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.uid : UNKNOWN_UID;
	call->handle(call);
}

int callers_admit(struct callers *callers, const struct call *call, struct error *error)
{
	struct caller *caller = find_or_add(callers, client_of(call->message));

	if (!caller || (caller->n_calls && callers->n_unidentified >= UNIDENTIFIED_MAX))
		return fail(error, -E2BIG, "too many calls are arriving at once; ask again later");
	if (caller->n_calls == CALLS_PER_CALLER_MAX)
		return fail(error, -E2BIG,
			    "too many calls are waiting (%d for a connection); ask again later",
			    CALLS_PER_CALLER_MAX);

	struct call *copy = copy_call(call, caller);

	if (!callers->bus) {
		handle_direct_call(copy);
		return 0;
	}

	/* sd-bus's own look-up would make the loop wait. */
	int r = sd_bus_call_method_async(callers->bus, &copy->lookup, DRIVER, DRIVER_PATH, DRIVER,
					 "GetConnectionUnixUser", on_uid, copy, "s", caller->name);

	if (r < 0) {
		call_end(copy);
		return fail(error, -EIO, "cannot ask the bus who is calling: %s", strerror(-r));
	}
	LIST_INSERT_HEAD(&callers->unidentified, copy, link);
	callers->n_unidentified++;
	return 0;
}

int callers_use_bus(struct callers *callers, sd_bus *bus)
{
	for (struct call *call = LIST_FIRST(&callers->unidentified), *next; call; call = next) {
		next = LIST_NEXT(call, link);
		end_lookup(call);
		call_end(call);
	}
	for (struct caller *caller = LIST_FIRST(&callers->all), *next; caller; caller = next) {
		next = LIST_NEXT(caller, link);
		sd_bus_slot_unref(TAKE(caller->check));
		free(TAKE(caller->name));
		caller->unread_bytes = 0;
		drop_if_idle(caller);
	}
	callers->bus = bus;
	return bus ? sd_bus_add_filter(bus, NULL, on_message, callers) : 0;
}

struct callers *callers_new(uv_loop_t *loop)
{
	struct callers *callers = NEW(struct callers, 1);

	callers->recheck = timer_new(loop, on_recheck, callers);
	return callers;
}

void callers_free(struct callers *callers)
{
	(void)callers_use_bus(callers, NULL);
	timer_free(callers->recheck);
	free(callers);
}
