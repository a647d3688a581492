// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/connection.h"

#include "daemon/bus/pump.h"
#include "daemon/core/log.h"

#define RETRY_MS 1000
/* At boot the bus's socket can exist long before anything answers on it. */
#define SETTLE_MS 10000

struct bus_connection {
	sd_bus_vtable *vtable;
	void *userdata;
	void (*settled)(void *context);
	void *context;

	sd_bus *bus;
	struct callers *callers;
	bool has_name, was_refused, was_lost;
	uv_loop_t *loop;
	struct pump *pump;
	struct timer *retry, *patience;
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

static void disconnect(struct bus_connection *link)
{
	pump_free(TAKE(link->pump));
	if (link->has_name)
		log_line(LOG_WARNING,
			 "The system bus is gone. Counting goes on, and alerts go to the journal.");
	link->was_lost |= link->has_name;
	link->has_name = false;
	(void)callers_use_bus(link->callers, NULL);
	sd_bus_close_unref(TAKE(link->bus));
	timer_start(link->retry, RETRY_MS);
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

static void after_turn(void *context, bool is_broken)
{
	struct bus_connection *link = context;

	if (is_broken || link->was_refused)
		disconnect(link);
}

static void try_to_connect(void *context)
{
	struct bus_connection *link = context;

	link->was_refused = false;
	if (sd_bus_open_system(&link->bus) < 0 || callers_use_bus(link->callers, link->bus) < 0 ||
	    sd_bus_add_object_vtable(link->bus, NULL, BUS_PATH, BUS_INTERFACE, link->vtable, link->userdata) <
		    0 ||
	    sd_bus_request_name_async(link->bus, NULL, BUS_NAME, 0, on_name, link) < 0) {
		disconnect(link);
		return;
	}
	link->pump = pump_new(link->loop, link->bus, after_turn, link);
}

struct bus_connection *bus_connection_new(uv_loop_t *loop, sd_bus_vtable *vtable, void *userdata,
					  void (*settled)(void *context), void *context)
{
	struct bus_connection *link = NEW(struct bus_connection, 1);

	*link = (struct bus_connection){
		.vtable = vtable, .userdata = userdata, .settled = settled, .context = context, .loop = loop
	};
	link->callers = callers_new(loop);
	link->retry = timer_new(loop, try_to_connect, link);
	link->patience = timer_new(loop, on_patience, link);
	timer_start(link->retry, 0);
	timer_start(link->patience, SETTLE_MS);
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
	pump_free(link->pump);
	sd_bus_close_unref(link->bus);
	free(link->vtable);
	timer_free(link->retry);
	timer_free(link->patience);
	free(link);
}

struct callers *bus_connection_callers(const struct bus_connection *link)
{
	return link->callers;
}

sd_bus *bus_connection_get(const struct bus_connection *link)
{
	return link && link->bus && sd_bus_is_ready(link->bus) > 0 ? link->bus : NULL;
}
