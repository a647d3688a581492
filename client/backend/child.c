// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void signals_hold(struct held_signals *signals, const int *numbers, size_t n_numbers)
{
	sigemptyset(&signals->held);
	for (size_t i = 0; i < n_numbers; i++) {
		struct sigaction action;

		/* A blocked signal is queued even if it is ignored, which would defeat nohup. */
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals->held, numbers[i]);
	}
	/* An inherited SIG_IGN would discard the child's status. */
	(void)signal(SIGCHLD, SIG_DFL);
	sigaddset(&signals->held, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals->held, &signals->original_mask);
}

void signals_release(const struct held_signals *signals)
{
	sigprocmask(SIG_SETMASK, &signals->original_mask, NULL);
}

int child_spawn(char *const *argv, enum child_output output, const struct held_signals *signals, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int code = 0;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &signals->original_mask);
	posix_spawn_file_actions_init(&actions);
	if (output == CHILD_OUTPUT_TO_STDERR)
		code = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	else if (output == CHILD_OUTPUT_DISCARDED)
		code = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	if (code == 0)
		code = posix_spawnp(ret, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -code;
}

int child_wait(pid_t child, const struct held_signals *signals, int *ret_status, siginfo_t *ret_signal)
{
	pid_t ended;

	while ((ended = waitpid(child, ret_status, WNOHANG)) == 0)
		if (sigwaitinfo(&signals->held, ret_signal) > 0 && ret_signal->si_signo != SIGCHLD)
			return 1;
	return ended < 0 ? negative_errno() : 0;
}
