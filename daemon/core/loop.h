// SPDX-License-Identifier: GPL-2.0-or-later
/* Timers on the libuv loop, and the end of its handles. */
#pragma once

#include <uv.h>

#include "common/base/util.h"

/* libuv needs a handle's memory until the loop's next turn, so a timer is not part of its owner. */
struct timer;

struct timer *timer_new(uv_loop_t *loop, void (*expire)(void *context), void *context);
void timer_free(struct timer *timer);
/* Once, this long from now. It replaces an earlier time. */
void timer_start(struct timer *timer, uint64_t delay_ms);
void timer_stop(struct timer *timer);
bool timer_is_running(const struct timer *timer);

int loop_init(uv_loop_t *loop);
/* Closes a libuv handle, and then frees what its `data` points to. */
void close_and_free(void *handle);
/* After every handle was closed: lets libuv finish with them. Fails if one is still open. */
int loop_close(uv_loop_t *loop);
