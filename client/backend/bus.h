// SPDX-License-Identifier: GPL-2.0-or-later
/* One call to the daemon, and what to tell the user when it fails. */
#pragma once

#include "common/bus/wire.h"

DEFINE_AUTO_TYPE(bus, sd_bus, sd_bus_close_unref);

int bus_connect(sd_bus **ret, struct error *error);
/* Gives one page, shaped as query_run() gives it. A NULL `request` calls a method of type () -> a{sv}. */
int bus_ask(sd_bus *bus, const char *method, json_object *request, json_object **ret, struct error *error);
/* Calls a method of type (a{sv}) -> (). */
int bus_tell(sd_bus *bus, const char *method, json_object *keys, struct error *error);
/* Calls a method of type () -> h, and returns the descriptor, to be closed. */
int bus_ask_file(sd_bus *bus, const char *method, struct error *error);
