// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/core/loop.h"

struct timer {
	uv_timer_t handle;
	void (*expire)(void *context);
	void *context;
};

struct timer *timer_new(uv_loop_t *loop, void (*expire)(void *context), void *context)
{
	struct timer *timer = NEW(struct timer, 1);

	uv_timer_init(loop, &timer->handle);
	timer->handle.data = timer;
	timer->expire = expire;
	timer->context = context;
	return timer;
}

void timer_free(struct timer *timer)
{
	if (timer)
		close_and_free(&timer->handle);
}

static void on_timer(uv_timer_t *handle)
{
	const struct timer *timer = handle->data;

	timer->expire(timer->context);
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	/* The loop's idea of the time is that of its turn's start, which a drain can be long after. */
	uv_update_time(timer->handle.loop);
	uv_timer_start(&timer->handle, on_timer, delay_ms, 0);
}

void timer_stop(struct timer *timer)
{
	uv_timer_stop(&timer->handle);
}

bool timer_is_running(const struct timer *timer)
{
	return uv_is_active((const uv_handle_t *)&timer->handle);
}

static void free_data(uv_handle_t *handle)
{
	free(handle->data);
}

void close_and_free(void *handle)
{
	uv_close(handle, free_data);
}

int loop_init(uv_loop_t *loop)
{
	/* libuv 1.45 to 1.48 would make an io_uring, and the machine's first one flips a static key on every
	 * CPU. */
	return setenv("UV_USE_IO_URING", "0", true) < 0 ? negative_errno() : uv_loop_init(loop);
}

int loop_close(uv_loop_t *loop)
{
	(void)uv_run(loop, UV_RUN_NOWAIT);
	return uv_loop_close(loop);
}
