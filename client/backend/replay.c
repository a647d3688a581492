// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Invariant: the temporary folder exists only while the signals that end a program are blocked. It is
 * removed as soon as the database is open, and the descriptor keeps the data. So no handler is needed,
 * and no later way out, a crash included, can leave anything behind.
 */
#include "client/backend/replay.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/backend/sibling.h"

struct signals {
	sigset_t awaited;
	sigset_t original_mask;
};

static void signals_block(struct signals *signals)
{
	static const int fatal[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
				     SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU };

	sigemptyset(&signals->awaited);
	FOREACH (number, fatal) {
		struct sigaction action;

		/* A blocked signal is queued even if it is ignored, which would defeat nohup. */
		if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals->awaited, *number);
	}
	/* An inherited SIG_IGN would discard the child's status. */
	(void)signal(SIGCHLD, SIG_DFL);
	sigaddset(&signals->awaited, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals->awaited, &signals->original_mask);
}

/* Standard input is the child's, for `--from -`. So is standard error, for its one line. */
static int spawn(char *const *argv, const struct signals *signals, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &signals->original_mask);
	posix_spawn_file_actions_init(&actions);

	int code = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

	if (code == 0)
		code = posix_spawn(ret, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -code;
}

/* A fatal signal ends the child and is left pending, to take effect once the folder is gone. */
static int await(pid_t child, const struct signals *signals, struct error *error)
{
	int status = 0;
	pid_t ended;

	while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
		int number = sigwaitinfo(&signals->awaited, NULL);

		if (number > 0 && number != SIGCHLD) {
			kill(child, SIGKILL);
			waitpid(child, NULL, 0);
			(void)raise(number);
			return fail(error, -EINTR, "interrupted");
		}
	}
	if (ended < 0)
		return fail(error, -ECHILD, "cannot wait for ipid: %m");
	if (WIFSIGNALED(status))
		return fail(error, -EIO, "ipid died while reading the capture: %s",
			    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) > 2)
		return fail(error, -EIO, "ipid ended with status %d while reading the capture",
			    WEXITSTATUS(status));
	error->text[0] = '\0';
	return WEXITSTATUS(status) == 2 ? -EINVAL : WEXITSTATUS(status) == 1 ? -EIO : 0;
}

static int replay_into(const char *folder, const char *capture, const char *config,
		       const struct signals *signals, sqlite3 **ret, struct error *error)
{
	AUTO(string) ipid = NULL;
	int r = sibling_find(&ipid, error);

	if (r < 0)
		return r;

	AUTO(string) path = xasprintf("%s/capture.db", folder);
	const char *argv[] = {
		ipid, "--from", capture, "--db", path, config ? "--config" : NULL, config, NULL
	};
	pid_t child = 0;

	if ((r = spawn((char *const *)argv, signals, &child)) < 0)
		return fail(error, -ENOEXEC, "cannot run %s: %s; --from needs ipid installed beside ipictl",
			    ipid, strerror(-r));
	if ((r = await(child, signals, error)) < 0)
		return r;
	return db_open_reader(path, ret, error) < 0 ? -EIO : 0;
}

int replay_capture(const char *capture, const char *config, sqlite3 **ret, struct error *error)
{
	AUTO(string) folder = NULL;
	struct signals signals;
	int r;

	signals_block(&signals);
	if ((r = sibling_make_folder(&folder, error)) == 0) {
		r = replay_into(folder, capture, config, &signals, ret, error);
		sibling_remove_folder(folder);
	}
	sigprocmask(SIG_SETMASK, &signals.original_mask, NULL);
	return r;
}
