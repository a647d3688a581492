// SPDX-License-Identifier: GPL-2.0-or-later
/* Before the daemon ends: a last look at the machine's CPUs and at the tracing, while it goes on working. */
#pragma once

#include "daemon/service/reconfigure.h"
#include "daemon/service/tamper_check.h"

struct last_look;

struct last_look *last_look_new(uv_loop_t *loop, struct reconfigure *reconfigure,
				struct tamper_check *tamper_check, void (*done)(void *context),
				void *context);
void last_look_free(struct last_look *look);

/*
 * While another tracer holds the kernel's lock, no daemon can end or start. With `waits_for_lock` this one
 * goes on recording and answering until it is free. A later call changes that.
 */
void last_look_start(struct last_look *look, bool waits_for_lock);
