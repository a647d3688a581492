// SPDX-License-Identifier: GPL-2.0-or-later
/* An ipid of this program's own, with no bus and a temporary database, for a machine without the service. */
#pragma once

#include "common/db/db.h"

struct private_daemon;

/*
 * Returns once it is tracing, with a mark from which on no hit is of its own start. `cpus` is a list and
 * `noise` a value of Noise=; either can be NULL for what the config says. No one can read its flight
 * recorder, so it takes `keeps_all` for stalls to be explained later.
 */
int private_daemon_start(const char *cpus, const char *noise, bool keeps_all, struct private_daemon **ret,
			 uint64_t *ret_mark_usec, struct error *error);
/* Stops it, and opens what it recorded. */
int private_daemon_finish(struct private_daemon *daemon, sqlite3 **ret, struct error *error);
/* Stops it if need be, and removes its files. An open database stays usable. */
void private_daemon_free(struct private_daemon *daemon);
DEFINE_AUTO(private_daemon, private_daemon_free);
