// SPDX-License-Identifier: GPL-2.0-or-later
/* A socket on which clients call the daemon directly, for where there is no system bus. */
#pragma once

#include "daemon/bus/callers.h"

struct bus_socket;

/* Clients can connect from now on, and wait. Only the daemon's user and group may. */
int bus_socket_open(const char *path, struct bus_socket **ret, struct error *error);
/* It takes over `vtable`. */
void bus_socket_serve(struct bus_socket *server, uv_loop_t *loop, sd_bus_vtable *vtable, void *userdata);
/* After the loop has stopped. */
void bus_socket_free(struct bus_socket *server);

/* NULL until it serves. */
struct callers *bus_socket_callers(const struct bus_socket *server);
