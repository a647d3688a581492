// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/wait_notice.h"

#include <systemd/sd-daemon.h>
#include <uv.h>

#include "common/base/times.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define PATIENCE_NS (5 * NSEC_PER_SEC)

struct wait_notice {
	const char *message;
	pthread_t thread;
	uv_mutex_t mutex;
	uv_cond_t changed;
	bool ended;
};

static void *watch(void *context)
{
	struct wait_notice *notice = context;
	struct error logged = { "" };

	uv_mutex_lock(&notice->mutex);
	while (!notice->ended)
		if (uv_cond_timedwait(&notice->changed, &notice->mutex, PATIENCE_NS) != 0) {
			log_once(&logged, LOG_WARNING, notice->message);
			(void)sd_notifyf(false, "STATUS=%s\nEXTEND_TIMEOUT_USEC=%" PRIu64, notice->message,
					 4 * PATIENCE_NS / NSEC_PER_USEC);
		}
	uv_mutex_unlock(&notice->mutex);
	return NULL;
}

struct wait_notice *wait_notice_begin(const char *message)
{
	struct wait_notice *notice = NEW(struct wait_notice, 1);

	notice->message = message;
	if (uv_mutex_init(&notice->mutex) < 0 || uv_cond_init(&notice->changed) < 0)
		must(NULL);
	notice->thread = thread_start("ipid-notice", watch, notice);
	return notice;
}

void wait_notice_end(struct wait_notice *notice)
{
	uv_mutex_lock(&notice->mutex);
	notice->ended = true;
	uv_cond_signal(&notice->changed);
	uv_mutex_unlock(&notice->mutex);
	pthread_join(notice->thread, NULL);
	uv_cond_destroy(&notice->changed);
	uv_mutex_destroy(&notice->mutex);
	free(notice);
}
