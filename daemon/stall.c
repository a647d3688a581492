// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/stall.h"

#include <systemd/sd-daemon.h>
#include <uv.h>

#include "common/times.h"
#include "daemon/log.h"

#define PATIENCE_NS (5 * NSEC_PER_SEC)

struct stall {
	const char *message;
	uv_thread_t thread;
	uv_mutex_t mutex;
	uv_cond_t changed;
	bool has_thread, ended;
};

static void watch(void *context)
{
	struct stall *stall = context;
	struct error logged = { "" };

	uv_mutex_lock(&stall->mutex);
	while (!stall->ended)
		if (uv_cond_timedwait(&stall->changed, &stall->mutex, PATIENCE_NS) != 0) {
			log_once(&logged, LOG_WARNING, stall->message);
			(void)sd_notifyf(false, "STATUS=%s\nEXTEND_TIMEOUT_USEC=%" PRIu64, stall->message,
					 4 * PATIENCE_NS / NSEC_PER_USEC);
		}
	uv_mutex_unlock(&stall->mutex);
}

struct stall *stall_begin(const char *message)
{
	struct stall *stall = NEW(struct stall, 1);

	stall->message = message;
	if (uv_mutex_init(&stall->mutex) < 0 || uv_cond_init(&stall->changed) < 0)
		must(NULL);
	stall->has_thread = uv_thread_create(&stall->thread, watch, stall) == 0;
	return stall;
}

void stall_end(struct stall *stall)
{
	uv_mutex_lock(&stall->mutex);
	stall->ended = true;
	uv_cond_signal(&stall->changed);
	uv_mutex_unlock(&stall->mutex);
	if (stall->has_thread)
		uv_thread_join(&stall->thread);
	uv_cond_destroy(&stall->changed);
	uv_mutex_destroy(&stall->mutex);
	free(stall);
}
