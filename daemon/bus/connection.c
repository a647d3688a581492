// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/connection.h"

#include <poll.h>

#include "common/base/times.h"
#include "daemon/core/log.h"
#include "daemon/core/loop.h"

#define RETRY_MS 1000
/* At boot the bus's socket can exist long before anything answers on it. */
#define SETTLE_MS 10000
/* Then the buffers get their turn, however many messages wait. */
#define TURN_NS (2 * NSEC_PER_MSEC)

struct bus_connection {
	sd_bus_vtable *vtable;
	void *userdata;
	void (*settled)(void *context);
	void *context;

	sd_bus *bus;
	struct callers *callers;
	bool has_name, was_refused, was_lost;
	/* Allocated for each connection, as libuv closes a handle only later. */
	uv_poll_t *poll;
	/* While connected, sd-bus's timeout; else the next try. */
	struct timer *timer;
	struct timer *patience;
	uv_prepare_t prepare;
	struct error logged;
};

static void settle(struct bus_connection *link)
{
	void (*settled)(void *context) = link->settled;

	link->settled = NULL;
	if (settled)
		settled(link->context);
}

static void on_patience(void *context)
{
	settle(context);
}

static void free_handle(uv_handle_t *handle)
{
	free(handle);
}

static void disconnect(struct bus_connection *link)
{
	if (link->poll)
		uv_close((uv_handle_t *)TAKE(link->poll), free_handle);
	if (link->has_name)
		log_line(LOG_WARNING,
			 "The system bus is gone. Counting goes on, and alerts go to the journal.");
	link->was_lost |= link->has_name;
	link->has_name = false;
	(void)callers_use_bus(link->callers, NULL);
	sd_bus_close_unref(TAKE(link->bus));
	timer_start(link->timer, RETRY_MS);
	settle(link);
}

static int on_name(sd_bus_message *reply, void *userdata, UNUSED sd_bus_error *unused)
{
	enum {
		PRIMARY_OWNER = 1
	};
	struct bus_connection *link = userdata;
	const sd_bus_error *refusal = sd_bus_message_get_error(reply);
	uint32_t outcome = 0;
	struct error error = { "" };

	if (refusal && sd_bus_error_has_name(refusal, SD_BUS_ERROR_ACCESS_DENIED))
		error_format(&error, "The bus refuses the name " BUS_NAME
				     "; install its policy and run: systemctl reload dbus");
	else if (!refusal && (sd_bus_message_read(reply, "u", &outcome) < 0 || outcome != PRIMARY_OWNER))
		error_format(&error,
			     "Another program holds the bus name " BUS_NAME "; see: busctl status " BUS_NAME);
	log_once(&link->logged, LOG_WARNING, error.text);
	link->has_name = outcome == PRIMARY_OWNER;
	link->was_refused = !link->has_name;
	if (link->has_name && link->was_lost)
		log_line(LOG_NOTICE, "The system bus is back.");
	settle(link);
	return 0;
}

static void process(struct bus_connection *link)
{
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + TURN_NS;
	int r;

	do
		r = sd_bus_process(link->bus, NULL);
	while (r > 0 && clock_ns(CLOCK_MONOTONIC) < end_ns);
	if (r < 0 || link->was_refused)
		disconnect(link);
}

static void on_poll(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
	process(poll->data);
}

static void try_to_connect(struct bus_connection *link)
{
	link->was_refused = false;
	if (sd_bus_open_system(&link->bus) < 0 || callers_use_bus(link->callers, link->bus) < 0 ||
	    sd_bus_add_object_vtable(link->bus, NULL, BUS_PATH, BUS_INTERFACE, link->vtable, link->userdata) <
		    0 ||
	    sd_bus_request_name_async(link->bus, NULL, BUS_NAME, 0, on_name, link) < 0) {
		disconnect(link);
		return;
	}
	link->poll = NEW(uv_poll_t, 1);
	uv_poll_init(link->prepare.loop, link->poll, sd_bus_get_fd(link->bus));
	link->poll->data = link;
}

static void on_timer(void *context)
{
	struct bus_connection *link = context;

	if (link->bus)
		process(link);
	else
		try_to_connect(link);
}

/* What sd-bus waits for changes with every message, so it is asked before every wait. */
static void before_wait(uv_prepare_t *prepare)
{
	struct bus_connection *link = prepare->data;
	uint64_t deadline_usec;

	if (!link->bus)
		return;

	int events = sd_bus_get_events(link->bus);

	if (events < 0 || sd_bus_get_timeout(link->bus, &deadline_usec) < 0) {
		disconnect(link);
		return;
	}
	uv_poll_start(link->poll, (events & POLLIN ? UV_READABLE : 0) | (events & POLLOUT ? UV_WRITABLE : 0),
		      on_poll);

	uint64_t now_usec = clock_ns(CLOCK_MONOTONIC) / NSEC_PER_USEC;

	if (deadline_usec == UINT64_MAX)
		timer_stop(link->timer);
	else
		timer_start(link->timer, (deadline_usec - MIN(deadline_usec, now_usec) + 999) / 1000);
}

struct bus_connection *bus_connection_new(uv_loop_t *loop, sd_bus_vtable *vtable, void *userdata,
					  void (*settled)(void *context), void *context)
{
	struct bus_connection *link = NEW(struct bus_connection, 1);

	*link = (struct bus_connection){
		.vtable = vtable, .userdata = userdata, .settled = settled, .context = context
	};
	link->callers = callers_new(loop);
	link->timer = timer_new(loop, on_timer, link);
	link->patience = timer_new(loop, on_patience, link);
	uv_prepare_init(loop, &link->prepare);
	link->prepare.data = link;
	timer_start(link->timer, 0);
	timer_start(link->patience, SETTLE_MS);
	uv_prepare_start(&link->prepare, before_wait);
	return link;
}

void bus_connection_free(struct bus_connection *link)
{
	if (!link)
		return;
	/* One turn writes what is queued, without waiting for a bus that may be stuck. */
	if (link->bus)
		(void)sd_bus_process(link->bus, NULL);
	callers_free(link->callers);
	if (link->poll)
		uv_close((uv_handle_t *)link->poll, free_handle);
	sd_bus_close_unref(link->bus);
	free(link->vtable);
	timer_free(link->timer);
	timer_free(link->patience);
	close_and_free(&link->prepare);
}

struct callers *bus_connection_callers(const struct bus_connection *link)
{
	return link->callers;
}

sd_bus *bus_connection_get(const struct bus_connection *link)
{
	return link && link->bus && sd_bus_is_ready(link->bus) > 0 ? link->bus : NULL;
}
