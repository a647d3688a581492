// SPDX-License-Identifier: GPL-2.0-or-later
/* SIGTERM, SIGINT, SIGUSR1 and SIGHUP, as calls on the loop. */
#pragma once

#include <uv.h>

#include "common/base/util.h"

/*
 * Before any other thread starts. From then on they only ever wait for the loop, so none can end the daemon
 * halfway through its start or its clean-up.
 */
void signals_hold(void);

struct signals;

struct signals *signals_new(uv_loop_t *loop, void (*handle)(void *context, int number), void *context);
void signals_free(struct signals *signals);
