// SPDX-License-Identifier: GPL-2.0-or-later
/* The connections that are calling: whose they are, how much they ask at once, and whether they read. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "common/bus/wire.h"

struct callers;

/* A method call that has yet to be answered. */
struct call {
	sd_bus_message *message;
	/* Its a{sv}, if it has one. The call owns it. */
	json_object *keys;
	uint32_t uid;
	void (*handle)(struct call *call);
	void *context;

	struct caller *caller;
	sd_bus_slot *lookup;
	LIST_ENTRY(call) link;
};

struct callers *callers_new(uv_loop_t *loop);
/* Only after the loop and every handled call have ended. */
void callers_free(struct callers *callers);
/* Forgets the callers of the bus before, as names are given out again. `bus` may be NULL. */
int callers_use_bus(struct callers *callers, sd_bus *bus);

/*
 * Asks the bus, or without one the kernel, whose call it is, and then runs `handle`, which has to see to
 * call_end(). It copies `call`, with new references to its message and keys. Fails with -E2BIG if too many
 * are open.
 */
int callers_admit(struct callers *callers, const struct call *call, struct error *error);
/* The name of the connection that sent it, which lasts as long as the message. */
const char *client_of(sd_bus_message *message);
/* Fails with -E2BIG if the caller, or its user, has left too many answers unread to be given another. */
int call_check_backlog(const struct call *call, struct error *error);
/* After the reply was sent. */
void call_end(struct call *call);

/* Whether the bus has stopped taking messages, so that further ones are to be dropped. */
bool bus_is_clogged(sd_bus *bus);
