// SPDX-License-Identifier: GPL-2.0-or-later
/* The interface io.ipid1.Monitor, as dbus/io.ipid1.xml documents it. */
#pragma once

#include "daemon/bus/connection.h"
#include "daemon/bus/query_queue.h"

/* What the methods act on. `queries` is NULL once the daemon has stopped serving. */
struct monitor {
	struct query_queue *queries;
	struct pipeline *pipeline;
	/* Set by bus_serve(). */
	struct callers *callers;
};

/* `settled` is as for bus_connection_new(). */
struct bus_connection *bus_serve(uv_loop_t *loop, struct monitor *monitor, void (*settled)(void *context),
				 void *context);

/* Without a connection the signal is dropped; the journal and the database still have the alert. */
void bus_emit_alert(const struct bus_connection *link, const struct alert *alert);
