// SPDX-License-Identifier: GPL-2.0-or-later
/* A connection to the system bus on the libuv loop. It is made when the bus appears, and again if it is lost.
 */
#pragma once

#include <uv.h>

#include "daemon/bus/callers.h"

struct bus_connection;

/* It takes over `vtable`. `settled` is called once: when the name is held, or when it is clear that it will
 * not be held soon. */
struct bus_connection *bus_connection_new(uv_loop_t *loop, sd_bus_vtable *vtable, void *userdata,
					  void (*settled)(void *context), void *context);
/* After the loop has stopped. */
void bus_connection_free(struct bus_connection *link);
struct callers *bus_connection_callers(const struct bus_connection *link);
/* NULL unless connected. */
sd_bus *bus_connection_get(const struct bus_connection *link);
