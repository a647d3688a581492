// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/trial.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/backend/private_daemon.h"
#include "client/backend/request.h"
#include "common/base/times.h"

/* While the service restarts, its instance waits for it, and a private daemon must not take that away. */
#define INSTANCE_PATH "/sys/kernel/tracing/instances/ipid"
#define RESTART_WAIT_SECONDS 10

/* The terminal sends the first two to the command as well; the others are passed on. */
static const int ending_signals[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };

static int await_command(pid_t child, const sigset_t *awaited)
{
	int status = 0;

	while (waitpid(child, &status, WNOHANG) == 0) {
		siginfo_t info;

		if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
			kill(child, info.si_signo);
	}
	return status;
}

static int run_command(const struct options *options, int *ret_status, struct error *error)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t awaited, original;
	pid_t child = 0;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	FOREACH (number, ending_signals)
		sigaddset(&awaited, *number);
	sigprocmask(SIG_BLOCK, &awaited, &original);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &original);
	posix_spawn_file_actions_init(&actions);
	/* A program reads the answer, and must find nothing else there. */
	if (options->json || options->csv)
		posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

	int code =
		posix_spawnp(&child, options->command[0], &actions, &attributes, options->command, environ);

	if (code == 0)
		*ret_status = await_command(child, &awaited);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	sigprocmask(SIG_SETMASK, &original, NULL);
	return code ? fail(error, -ENOEXEC, "cannot run %.200s: %s", options->command[0], strerror(code)) : 0;
}

/* A first question finds wrong options before the command's time is spent, and its end is a mark. */
static int ask_for_mark(struct backend *backend, const struct options *options, uint64_t *ret_usec,
			struct error *error)
{
	AUTO(json) request = NULL;
	AUTO(json) answer = NULL;
	int r = request_build(options, wall_clock_usec(), &request, error);

	if (r < 0)
		return r;
	json_set_number(request, "limit", 1);
	for (int tries = 0; (r = backend_ask(backend, "Top", request, &answer, error)) == -ESRCH &&
			    tries < RESTART_WAIT_SECONDS && access(INSTANCE_PATH, F_OK) == 0;
	     tries++)
		sleep(1);
	*ret_usec = json_number(answer, "until_usec");
	return r;
}

int trial_run(const struct options *options, struct trial *ret, struct error *error)
{
	AUTO(backend) backend = NULL;
	AUTO(private_daemon) daemon = NULL;
	struct trial trial = { 0 };
	int r = backend_open(options, &backend, error)
			?: ask_for_mark(backend, options, &trial.since_usec, error);

	/* An inherited SIG_IGN would discard the children's status. */
	(void)signal(SIGCHLD, SIG_DFL);
	if ((r == -ESRCH || r == -ENOTCONN) && geteuid() != 0)
		return fail(error, r,
			    "ipid is not running; start it with 'systemctl start ipid', or run this as root, "
			    "which starts one for the command");
	if (r == -ESRCH || r == -ENOTCONN)
		r = private_daemon_start(options->cpu, &daemon, &trial.since_usec, error);

	int64_t clock_offset_ns = wall_clock_offset_ns();

	if (r < 0 || (r = run_command(options, &trial.status, error)) < 0)
		return r;
	trial.clock_stepped = llabs(wall_clock_offset_ns() - clock_offset_ns) >= CLOCK_STEP_NS;
	if (daemon) {
		sqlite3 *db = NULL;

		if ((r = private_daemon_finish(daemon, &db, error)) < 0)
			return r;
		backend_take_database(backend, db);
	}
	trial.backend = TAKE(backend);
	*ret = trial;
	return 0;
}
