// SPDX-License-Identifier: GPL-2.0-or-later
/* The names on D-Bus, and the mapping between JSON values and bus values. Null is an absent key. */
#pragma once

#include <systemd/sd-bus.h>

#include "common/base/json.h"

#define BUS_NAME "io.ipid1"
#define BUS_PATH "/io/ipid1"
#define BUS_INTERFACE "io.ipid1.Monitor"
/* In the environment of ipid and ipictl: the path of a socket that takes the place of the system bus. */
#define SOCKET_VARIABLE "IPID_SOCKET"
/* With no bus, the daemon's readiness notice has this key and a mark, for `ipictl check`. */
#define NOTIFY_MARK "X_IPID_MARK_USEC="
/* In the environment of that daemon. The IPIs of its stop come after the command, so it does not record them.
 */
#define PRIVATE_DAEMON_VARIABLE "IPID_PRIVATE"

DEFINE_AUTO_TYPE(bus_message, sd_bus_message, sd_bus_message_unref);

/* What SOCKET_VARIABLE names, or NULL. */
static inline const char *wire_socket_path(void)
{
	const char *path = getenv(SOCKET_VARIABLE);

	return path && *path ? path : NULL;
}

/* Appends an object as a{sv}. */
int wire_append_object(sd_bus_message *message, json_object *object);
/* Appends an array of objects as aa{sv}. */
int wire_append_rows(sd_bus_message *message, json_object *rows);
/* Reads the next value, of any type. Returns 0 at the end of a container, else 1. */
int wire_read(sd_bus_message *message, json_object **ret);
/* As wire_read(), and lowers `*room` by about the bytes read. Fails with -E2BIG once it is used up. */
int wire_read_within(sd_bus_message *message, size_t *room, json_object **ret);
