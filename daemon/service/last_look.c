// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/last_look.h"

#include "daemon/core/loop.h"
#include "daemon/service/wait_notice.h"

#define POLL_MS 5

struct last_look {
	struct reconfigure *reconfigure;
	struct tamper_check *tamper_check;
	void (*done)(void *context);
	void *context;
	struct timer *timer;
	uint64_t asked_ns;
	bool waits_for_lock;
	struct wait_notice *notice;
};

static void poll_progress(void *context)
{
	struct last_look *look = context;
	enum lookup cpus = reconfigure_read_after(look->reconfigure, look->asked_ns);
	enum lookup tracing = tamper_check_after(look->tamper_check, look->asked_ns);

	if (look->waits_for_lock && tracing == LOOKUP_OVERDUE && !look->notice)
		look->notice = wait_notice_begin(WAITING_FOR_TRACER
						 " Until then ipid goes on recording and answering.");
	if (cpus == LOOKUP_RUNNING || (look->waits_for_lock && tracing != LOOKUP_DONE)) {
		timer_start(look->timer, POLL_MS);
		return;
	}
	if (look->notice)
		wait_notice_end(TAKE(look->notice));
	look->done(look->context);
}

struct last_look *last_look_new(uv_loop_t *loop, struct reconfigure *reconfigure,
				struct tamper_check *tamper_check, void (*done)(void *context), void *context)
{
	struct last_look *look = NEW(struct last_look, 1);

	*look = (struct last_look){ reconfigure, tamper_check, done, context,
				    .timer = timer_new(loop, poll_progress, look) };
	return look;
}

void last_look_free(struct last_look *look)
{
	if (look)
		timer_free(look->timer);
	free(look);
}

void last_look_start(struct last_look *look, bool waits_for_lock)
{
	look->waits_for_lock = waits_for_lock;
	if (look->asked_ns)
		return;
	look->asked_ns = clock_ns(CLOCK_MONOTONIC);
	timer_start(look->timer, 0);
}
