// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/wait_notice.h"

#include <systemd/sd-daemon.h>
#include <uv.h>

#include "common/base/times.h"
#include "daemon/core/log.h"

#define PATIENCE_NS (5 * NSEC_PER_SEC)

struct wait_notice {
	const char *message;
	uv_thread_t thread;
	uv_mutex_t mutex;
	uv_cond_t changed;
	bool has_thread, ended;
};

static void watch(void *context)
{
	struct wait_notice *wait_notice = context;
	struct error logged = { "" };

	uv_mutex_lock(&wait_notice->mutex);
	while (!wait_notice->ended)
		if (uv_cond_timedwait(&wait_notice->changed, &wait_notice->mutex, PATIENCE_NS) != 0) {
			log_once(&logged, LOG_WARNING, wait_notice->message);
			(void)sd_notifyf(false, "STATUS=%s\nEXTEND_TIMEOUT_USEC=%" PRIu64,
					 wait_notice->message, 4 * PATIENCE_NS / NSEC_PER_USEC);
		}
	uv_mutex_unlock(&wait_notice->mutex);
}

struct wait_notice *wait_notice_begin(const char *message)
{
	struct wait_notice *wait_notice = NEW(struct wait_notice, 1);

	wait_notice->message = message;
	if (uv_mutex_init(&wait_notice->mutex) < 0 || uv_cond_init(&wait_notice->changed) < 0)
		must(NULL);
	wait_notice->has_thread = uv_thread_create(&wait_notice->thread, watch, wait_notice) == 0;
	return wait_notice;
}

void wait_notice_end(struct wait_notice *wait_notice)
{
	uv_mutex_lock(&wait_notice->mutex);
	wait_notice->ended = true;
	uv_cond_signal(&wait_notice->changed);
	uv_mutex_unlock(&wait_notice->mutex);
	if (wait_notice->has_thread)
		uv_thread_join(&wait_notice->thread);
	uv_cond_destroy(&wait_notice->changed);
	uv_mutex_destroy(&wait_notice->mutex);
	free(wait_notice);
}
