// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs one sd-bus connection on the libuv loop. */
#pragma once

#include "common/bus/wire.h"
#include "daemon/core/loop.h"

struct pump;

/* `after_turn` is called whenever the connection was served. It may free the pump, and must if `is_broken`.
 */
struct pump *pump_new(uv_loop_t *loop, sd_bus *bus, void (*after_turn)(void *context, bool is_broken),
		      void *context);
/* Before the connection is closed. */
void pump_free(struct pump *pump);
