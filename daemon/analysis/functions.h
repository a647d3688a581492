// SPDX-License-Identifier: GPL-2.0-or-later
/* Kernel addresses to function names, looked up once each. */
#pragma once

#include "common/base/names.h"
#include "daemon/core/host.h"

/* The names of hits whose events have no address for them. */
#define FUNCTION_RESCHEDULE "reschedule"
/* Whatever the kernel calls its callback. */
#define FUNCTION_TICK "tick"

/* The few functions whose identity changes how an event is read. */
enum role {
	ROLE_NONE,
	/* Runs whatever is on the CPU's call queue. */
	ROLE_QUEUE_HANDLER,
	/* Serves all queued wake-ups in one run. */
	ROLE_WAKEUP_HANDLER,
	/* As a callsite: what it queues is an irq_work. */
	ROLE_IRQ_WORK_SENDER,
	/* Handles an IPI of its own: a timer broadcast, a stop or a wake-up from parking. */
	ROLE_OTHER_HANDLER,
	/* The timer of a delayed work item. */
	ROLE_DELAYED_WORK_TIMER,
	ROLE_TICK,
	/* Wakes whoever waits for a trace buffer. */
	ROLE_READER_WAKEUP,
};

enum role function_role(const char *name);

struct function {
	/* Pinned; NULL if the address has no symbol. An address is never a name, as only root may see it. */
	const char *name;
	enum role role;
};

struct functions;

struct functions *functions_new(struct names *names, const struct host *host);
void functions_free(struct functions *functions);

/*
 * Addresses may have changed their meaning. `unread_module_ns` is when a module came that the host's symbols
 * may lack, or 0. While there is one, no address in a module has a name.
 */
void functions_start_afresh(struct functions *functions, uint64_t unread_module_ns);
uint64_t functions_unread_module_ns(const struct functions *functions);
struct function functions_find(struct functions *functions, uint64_t address);
/* A return address can lie just past the end of the function that made the call. */
struct function functions_find_caller(struct functions *functions, uint64_t return_address);
