// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Invariant: the temporary folder exists only while the signals that end a program are blocked. It is
 * removed as soon as the database is open, and the descriptor keeps the data. So no handler is needed,
 * and no later way out, a crash included, can leave anything behind.
 */
#include "client/backend/replay.h"

#include <sys/wait.h>

#include "client/backend/child.h"
#include "client/backend/ipid_path.h"
#include "client/backend/temp_folder.h"

static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
				     SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU };

/* A fatal signal ends the child and is left pending, to take effect once the folder is gone. */
static int await(pid_t child, const struct held_signals *signals, struct error *error)
{
	siginfo_t received;
	int status = 0;
	int r = child_wait(child, signals, &status, &received);

	if (r > 0) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
		(void)raise(received.si_signo);
		return fail(error, -EINTR, "interrupted");
	}
	if (r < 0)
		return fail(error, -ECHILD, "cannot wait for ipid: %s", strerror(-r));
	if (WIFSIGNALED(status))
		return fail(error, -EIO, "ipid died while reading the capture: %s",
			    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) > 2)
		return fail(error, -EIO, "ipid ended with status %d while reading the capture",
			    WEXITSTATUS(status));
	if (WEXITSTATUS(status) == 0)
		return 0;
	/* ipid has printed why. */
	error->text[0] = '\0';
	return WEXITSTATUS(status) == 2 ? -EINVAL : -EIO;
}

static int replay_into(const char *folder, const char *capture, const char *config, bool keeps_all,
		       const struct held_signals *signals, sqlite3 **ret, struct error *error)
{
	AUTO(string) ipid = NULL;
	int r = ipid_path_find(&ipid, error);

	if (r < 0)
		return r;

	AUTO(string) path = xasprintf("%s/capture.db", folder);
	const char *argv[9] = { ipid, "--from", capture, "--db", path }, **next = argv + 5;
	pid_t child = 0;

	if (keeps_all)
		*next++ = "--keep-all";
	*next++ = config ? "--config" : NULL;
	*next = config;
	if ((r = child_spawn((char *const *)argv, CHILD_OUTPUT_DISCARDED, signals, &child)) < 0)
		return fail(error, -ENOEXEC, "cannot run %s: %s; --from needs ipid installed beside ipictl",
			    ipid, strerror(-r));
	if ((r = await(child, signals, error)) < 0)
		return r;
	return db_open_reader(path, ret, error) < 0 ? -EIO : 0;
}

int replay_capture(const char *capture, const char *config, bool keeps_all, sqlite3 **ret,
		   struct error *error)
{
	AUTO(string) folder = NULL;
	struct held_signals signals;
	int r;

	signals_hold(&signals, fatal_signals, ARRAY_SIZE(fatal_signals));
	if ((r = temp_folder_make(&folder, error)) == 0) {
		r = replay_into(folder, capture, config, keeps_all, &signals, ret, error);
		temp_folder_remove(folder);
	}
	signals_release(&signals);
	return r;
}
