// SPDX-License-Identifier: GPL-2.0-or-later
/* The interface io.ipid1.Monitor, as dbus/io.ipid1.xml documents it. */
#pragma once

#include "daemon/bus/backup.h"
#include "daemon/bus/connection.h"
#include "daemon/bus/socket.h"

/* What the methods act on. `queries` is NULL once the daemon has stopped serving. */
struct monitor {
	struct query_queue *queries;
	struct backups *backups;
	struct pipeline *pipeline;
	/* Set once it is served. */
	struct callers *callers;
};

void monitor_init(struct monitor *monitor, uv_loop_t *loop, const char *database, struct commit_loop *beat,
		  struct pipeline *pipeline);
/* Starts no more queries or copies, and cuts short those that run. */
void monitor_stop(struct monitor *monitor);
/* After the loop has stopped: refuses the calls that are left. */
void monitor_clear(struct monitor *monitor);

/* `settled` is as for bus_connection_new(). */
struct bus_connection *bus_serve(uv_loop_t *loop, struct monitor *monitor, void (*settled)(void *context),
				 void *context);

/* In place of bus_serve(). Its clients get no signals. */
void bus_serve_socket(uv_loop_t *loop, struct monitor *monitor, struct bus_socket *server);
/* Without a connection the signal is dropped; the journal and the database still have the alert. */
void bus_emit_alert(const struct bus_connection *link, const struct alert *alert);
