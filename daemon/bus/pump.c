// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/pump.h"

#include <poll.h>

#include "common/base/times.h"

/* Then the buffers get their turn, however many messages wait. */
#define TURN_NS (2 * NSEC_PER_MSEC)

struct pump {
	sd_bus *bus;
	void (*after_turn)(void *context, bool is_broken);
	void *context;
	/* Allocated apart, as libuv closes each handle only later. */
	uv_poll_t *poll;
	uv_prepare_t prepare;
	struct timer *timeout;
};

static void take_turn(void *context)
{
	struct pump *pump = context;
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + TURN_NS;
	int r;

	do
		r = sd_bus_process(pump->bus, NULL);
	while (r > 0 && clock_ns(CLOCK_MONOTONIC) < end_ns);
	pump->after_turn(pump->context, r < 0);
}

static void on_poll(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
	take_turn(poll->data);
}

/* What sd-bus waits for changes with every message, so it is asked before every wait. */
static void before_wait(uv_prepare_t *prepare)
{
	struct pump *pump = prepare->data;
	int events = sd_bus_get_events(pump->bus);
	uint64_t deadline_usec;

	if (events < 0 || sd_bus_get_timeout(pump->bus, &deadline_usec) < 0) {
		pump->after_turn(pump->context, true);
		return;
	}
	uv_poll_start(pump->poll, (events & POLLIN ? UV_READABLE : 0) | (events & POLLOUT ? UV_WRITABLE : 0),
		      on_poll);

	uint64_t now_usec = clock_ns(CLOCK_MONOTONIC) / NSEC_PER_USEC;

	if (deadline_usec == UINT64_MAX)
		timer_stop(pump->timeout);
	else
		timer_start(pump->timeout, (deadline_usec - MIN(deadline_usec, now_usec) + 999) / 1000);
}

struct pump *pump_new(uv_loop_t *loop, sd_bus *bus, void (*after_turn)(void *context, bool is_broken),
		      void *context)
{
	struct pump *pump = NEW(struct pump, 1);

	*pump = (struct pump){ .bus = bus, .after_turn = after_turn, .context = context };
	pump->timeout = timer_new(loop, take_turn, pump);
	pump->poll = NEW(uv_poll_t, 1);
	uv_poll_init(loop, pump->poll, sd_bus_get_fd(bus));
	uv_prepare_init(loop, &pump->prepare);
	pump->poll->data = pump->prepare.data = pump;
	uv_prepare_start(&pump->prepare, before_wait);
	return pump;
}

void pump_free(struct pump *pump)
{
	if (!pump)
		return;
	pump->poll->data = pump->poll;
	close_and_free(pump->poll);
	timer_free(pump->timeout);
	close_and_free(&pump->prepare);
}
