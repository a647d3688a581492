// SPDX-License-Identifier: GPL-2.0-or-later
/* A connection to the system bus on the libuv loop. It is made when the bus appears, and again if it is lost.
 */
#pragma once

#include <uv.h>

#include "daemon/callers.h"

struct bus_link;

/* `settled` is called once: when the name is held, or when it is clear that it will not be held soon. */
struct bus_link *bus_link_new(uv_loop_t *loop, const sd_bus_vtable *vtable, void *userdata,
			      void (*settled)(void *context), void *context);
/* Only after the loop has ended. */
void bus_link_free(struct bus_link *link);
struct callers *bus_link_callers(const struct bus_link *link);
/* NULL unless connected. */
sd_bus *bus_link_get(const struct bus_link *link);
