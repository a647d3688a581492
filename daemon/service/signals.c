// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/core/loop.h"

struct signals {
	uv_poll_t poll;
	int fd;
	void (*handle)(void *context, int number);
	void *context;
};

static sigset_t handled_signals(void)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGUSR1, SIGHUP };
	sigset_t set;

	sigemptyset(&set);
	FOREACH (number, numbers)
		sigaddset(&set, *number);
	return set;
}

void signals_hold(void)
{
	sigset_t set = handled_signals();

	(void)signal(SIGPIPE, SIG_IGN);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void on_readable(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
	const struct signals *signals = poll->data;
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info))
		signals->handle(signals->context, (int)info.ssi_signo);
}

struct signals *signals_new(uv_loop_t *loop, void (*handle)(void *context, int number), void *context)
{
	struct signals *signals = NEW(struct signals, 1);
	sigset_t set = handled_signals();

	signals->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signals->fd < 0 || uv_poll_init(loop, &signals->poll, signals->fd) < 0)
		must(NULL);
	signals->poll.data = signals;
	signals->handle = handle;
	signals->context = context;
	uv_poll_start(&signals->poll, UV_READABLE, on_readable);
	return signals;
}

void signals_free(struct signals *signals)
{
	if (!signals)
		return;
	close_and_free(&signals->poll);
	close(signals->fd);
}
